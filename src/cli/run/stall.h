/* Telling that no rank of a job gets anywhere, by asking its nodes now and then. */
#ifndef CTI_CLI_RUN_STALL_H
#define CTI_CLI_RUN_STALL_H

#include "cli/job.h"

struct stall {
    double last_motion;
    double next_look;
};

/* Returns for how long no rank has moved, the ENDED ones aside. Sets the next look so as to notice
 * a stall of LIMIT seconds. */
double stall_look(struct stall *stall, const struct job *job, const struct rangeset *ended,
                  double limit);

#endif
