/* The tool that hold.c starts on each node. Asked anything, it says what each rank there is. */
#include <cti.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void describe(const cti_question_t *question, cti_rankPidPair_t process)
{
    char link[32], program[256] = "", rank[16], reply[320];
    snprintf(link, sizeof link, "/proc/%d/exe", process.pid);
    if (readlink(link, program, sizeof program - 1) < 0)
        return;
    snprintf(rank, sizeof rank, "%d", process.rank);
    snprintf(reply, sizeof reply, "pid %d, %s", process.pid, program);
    cti_be_reply(question, rank, reply, strlen(reply));
}

int main(void)
{
    cti_pidList_t *ranks = cti_be_findAppPids();
    for (cti_question_t *question; ranks && (question = cti_be_readQuestion()); free(question)) {
        for (int i = 0; i < ranks->numPids; i++)
            describe(question, ranks->pids[i]);
        cti_be_finishAnswer(question);
    }
    cti_be_destroyPidList(ranks);
    return 0;
}
