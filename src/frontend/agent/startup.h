/* From a job that its manager has started or found, to one that tools can use: wait for the
 * daemons, set them up, count the ranks into the barrier, and learn where each one is. */
#ifndef CTI_STARTUP_H
#define CTI_STARTUP_H

#include "frontend/agent/job.h"

/* Waits for the daemons and sets them up. A back end calls this itself only if it has more to do
 * between that and the rest, or again for the further nodes of a job that grows. */
int startup_set_up(struct job *job);

/* Gives the daemons that are set up the ranks which have been listed since, stopped at exec. */
int startup_catch_ranks(struct job *job);

/* Does all that is left, and leaves the job ready or unreachable. */
int startup_finish(struct job *job);

/* Waits for a startup_finish that runs in another task. */
int startup_await(struct job *job);

/* Asks the daemons again which process and program each rank is. */
int startup_refresh(struct job *job);

void startup_take_notice(struct job *job, const struct fold_entry *notice);

#endif
