/* A rank for `cti gdb` to look at.
 *
 *   debuggee              works once, and exits
 *   debuggee loop         works until the file "stop" exists, with every signal blocked
 *   debuggee undumpable   the same, but rank 1 cannot be traced
 *   debuggee mixed        rank 1 crashes, rank 2 exits with 3, and the others stay in `linger`
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "rank_number.h"

static int rank;
static int *volatile nowhere;
static char greeting[32];

static int work(int round, const char *mode)
{
    int parity = rank % 2; /* work */
    return round + parity + (int)strlen(mode);
}

static void *linger(void *unused)
{
    for (;;)
        pause(); /* linger */
    return unused;
}

static void loop(const char *mode)
{
    pthread_t thread;
    sigset_t all;

    sigfillset(&all);
    sigdelset(&all, SIGTERM);
    sigdelset(&all, SIGTRAP);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    pthread_create(&thread, NULL, linger, NULL);
    if (strcmp(mode, "undumpable") == 0 && rank == 1)
        prctl(PR_SET_DUMPABLE, 0);
    puts("ready");
    for (int round = 0; access("stop", F_OK) != 0; round++) {
        work(round, mode);
        usleep(10000);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : ""; /* main */

    setlinebuf(stdout);
    rank = (int)strtol(rank_number(), NULL, 10);
    snprintf(greeting, sizeof greeting, "from process %d\033[2J", rank);
    if (strcmp(mode, "mixed") == 0) {
        if (rank == 1)
            *nowhere = 1; /* crash */
        if (rank == 2)
            exit(3);
        linger(NULL);
    }
    if (*mode)
        loop(mode);
    work(0, mode);
    puts("finished");
    return 0;
}
