/* The answers to the questions of protocol.h that need no watcher. */
#ifndef CTI_PROBE_ANSWERS_H
#define CTI_PROBE_ANSWERS_H

#include "cli/probe/node.h"

void answer_stacks(const struct question *question);
void answer_names(const struct question *question);
void answer_usage(const struct question *question);
void answer_exec(const struct question *question);

/* ORDER is a question for stacks with "processes": [{rank, pid, child}]. Returns [{rank, event}].
 */
json_t *read_ordered_stacks(const json_t *order);

#endif
