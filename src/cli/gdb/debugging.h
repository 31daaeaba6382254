/* A job under `cti gdb`: what each rank is doing, and waiting for that to change. */
#ifndef CTI_GDB_DEBUGGING_H
#define CTI_GDB_DEBUGGING_H

#include "cli/job.h"
#include "common/fold.h"

/* Starts zeroed, save for the descriptors. */
struct debugging {
    struct job job;
    cti_tool_id_t tool;
    int notices, signals;
    bool records; /* gdb's MI, in place of its console's text */
    bool launched, held;
    double patience; /* for ranks that run on while others have stopped */

    /* A live rank, one that has a gdb, is stopped unless it is busy or running. */
    struct rangeset live, busy, running;
    struct rangeset ended, detached, lost;
    struct rangeset focus;
    double changed_at; /* when a rank last stopped or went */

    struct rangeset unread; /* their gdbs have output for us */
    struct fold farewells;  /* what went with each last notice, to be printed */
    double news_at;         /* when the oldest of either came */

    int breakpoints, aligned; /* the highest number on any rank, and as the nodes know it */
    bool refused;             /* some command has failed */
    bool interrupted;         /* by a Ctrl-C that has yet to be acted on */
    int fatal_signal;
    bool quitting;
};

/* What the set of a farewell is. */
enum farewell {
    FAREWELL_OUTPUT,
    FAREWELL_LOSS
};

/* Asks the nodes of RANKS; see protocol.h. Ranks whose node does not answer are lost. */
cti_replyList_t *debugging_ask(struct debugging *debugging, const struct rangeset *ranks,
                               const char *word, const char *operand);

/* The same, for a question that has no replies. */
void debugging_tell(struct debugging *debugging, const struct rangeset *ranks, const char *word,
                    const char *operand);

/* Takes in one round of notices and signals, waiting up to the deadline for any. Returns whether
 * INPUT, which may be -1, is readable. */
bool debugging_listen(struct debugging *debugging, int input, double deadline);

/* Gives TEXT to the gdbs of RANKS, which are stopped. */
void debugging_send(struct debugging *debugging, const struct rangeset *ranks, const char *text);

/* Waits until RANKS have stopped, or may be waiting for ranks that have. Ctrl-C stops them. */
void debugging_await(struct debugging *debugging, const struct rangeset *ranks);

/* Waits only until the gdbs of RANKS have finished their command, or set the rank going. */
void debugging_await_gdbs(struct debugging *debugging, const struct rangeset *ranks);

/* Stops those of RANKS that run. */
void debugging_interrupt(struct debugging *debugging, const struct rangeset *ranks);

/* Gives up on RANKS, and has REASON printed. */
void debugging_lose(struct debugging *debugging, const struct rangeset *ranks, const char *reason);

void debugging_release(struct debugging *debugging);

struct rangeset debugging_stopped(const struct debugging *debugging);
bool debugging_has_news(const struct debugging *debugging);

/* Ends a job that was launched, and leaves any other running. */
void debugging_close(struct debugging *debugging);

/* The members of both. */
struct rangeset ranks_common(const struct rangeset *a, const struct rangeset *b);

#endif
