/* Telling a kill for lack of memory from any other, by the count that the cgroup keeps. */
#ifndef CTI_PROBE_OOM_H
#define CTI_PROBE_OOM_H

#include "cli/probe/node.h"

/* Notes the count so far in the rank's cgroup. */
void oom_begin(struct rank *rank);

/* PID, a process of RANK, has had SIGKILL. If the count has risen, says so in EVENT. Each rise
 * explains one kill. */
void oom_explain(const struct rank *rank, pid_t pid, json_t *event);

#endif
