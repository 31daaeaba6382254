/* The state of a watched job, and bringing what its nodes send into it. */
#ifndef CTI_CLI_RUN_GATHER_H
#define CTI_CLI_RUN_GATHER_H

#include "cli/run/evidence.h"
#include "cli/run/run.h"
#include "cli/run/stall.h"

/* How soon the job's end must follow for a failure to need no word of its own. */
static const double lone_failure_seconds = 10;

/* How long before the allocation's end stacks are saved. */
static const double allocation_margin_seconds = 10;

struct watch {
    struct job *job;
    const struct run_options *options;
    const struct run_signals *signals;
    struct evidence evidence;
    json_t *cores; /* once they are written */
    json_t *names; /* the catalogue */
    struct rangeset ended, held;
    struct rangeset crashed, left_mpi; /* ranks in which some process has */
    bool any_killed;
    bool reviewed; /* a first bad end */
    bool noted;
    char *loss; /* why watching was lost */

    double started, allocation_end, first_held, kept_seconds;
    struct stall stall;
    double deserted_at, desertion_checked_at; /* 0 unless a desertion is being followed up */

    /* Deadlines. */
    double review, warning, note, inquiry;

    /* Once the job is being ended by us. */
    json_t *report;
    int status;
};

/* RANKS is NULL for the whole job. */
void lose_watch(struct watch *watch, const struct rangeset *ranks, const char *reason);

/* Records those that have come, and sets the deadlines that they call for. */
int take_notices(struct watch *watch);

void name_evidence(struct watch *watch);

/* FINAL says that the job will be ended, so that a rank in a fault's handler counts as crashed. */
void read_ranks(struct watch *watch, bool final);

bool time_is_up(const struct watch *watch); /* the allocation's */

/* FINAL says that the job will get no further. */
json_t *current_report(struct watch *watch, bool final);

#endif
