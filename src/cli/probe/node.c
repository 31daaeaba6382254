#include "cli/probe/node.h"

#include <string.h>

#include "cli/shared/procfs.h"
#include "cli/shared/protocol.h"

struct rank *node_ranks;
size_t node_rank_count;

int node_load(void)
{
    cti_pidList_t *list = cti_be_findAppPids();

    if (!list)
        return -1;
    node_rank_count = (size_t)list->numPids;
    node_ranks = xcalloc(node_rank_count, sizeof *node_ranks);
    for (size_t i = 0; i < node_rank_count; i++) {
        pid_t pid = list->pids[i].pid;
        node_ranks[i] = (struct rank){
            .number = list->pids[i].rank, .pid = pid, .pidfd = pid > 0 ? proc_open(pid) : -1};
    }
    cti_be_destroyPidList(list);
    return 0;
}

bool rank_has_ended(const struct rank *rank)
{
    return rank->pidfd < 0 || proc_ended(rank->pidfd);
}

bool question_is_for(const struct question *question, const struct rank *rank)
{
    return rangeset_contains(&question->ranks, (uint32_t)rank->number);
}

static void send_message(const cti_question_t *question, int rank, json_t *message)
{
    AUTO_FREE char *ranks = xformat("%d", rank);
    AUTO_FREE char *bytes = json_bytes(message);

    /* A failure means that the channel has closed, which the main loop sees. */
    if (question)
        cti_be_reply(question, ranks, bytes, strlen(bytes));
    else
        cti_be_sendNotice(ranks, bytes, strlen(bytes));
    json_decref(message);
}

void send_reply(const struct question *question, int rank, json_t *message)
{
    send_message(question->raw, rank, message);
}

void send_notice(int rank, json_t *message)
{
    send_message(NULL, rank, message);
}

json_t *missing_event(const char *reason)
{
    return json_pack("{s:s, s:o}", "event", EVENT_MISSING, "reason", json_text(reason));
}
