/* Whether threads get anywhere. One moves if it has run since the last look, unless it is still in
 * the same MPI call or belongs to MPI itself. Doubt counts as motion, since a stall ends a job. */
#ifndef CTI_PROBE_MOTION_H
#define CTI_PROBE_MOTION_H

#include "cli/probe/node.h"
#include "cli/probe/stacks.h"

/* Fills in the specimen's members that tell one MPI call from the next. */
void motion_examine(struct specimen *specimen, struct space *space, const struct reading *reading,
                    const struct trace *trace);

/* survey_read, which also puts "moving" on each stack whose thread has moved since the last. */
void motion_sample(struct survey *survey);

void answer_motion(const struct question *question);

#endif
