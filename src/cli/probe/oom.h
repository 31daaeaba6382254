/* Telling a kill for lack of memory from any other, by the count that the cgroup keeps. */
#ifndef CTI_PROBE_OOM_H
#define CTI_PROBE_OOM_H

#include "cli/probe/node.h"
#include "cli/probe/tracer.h"

/* Notes the count so far in the cgroup of PID, a process of RANK. A wrapper may change that cgroup,
 * so this is due after each exec too. */
void oom_begin(struct rank *rank, pid_t pid);

/* THREAD has stopped on its way out, after SIGKILL. The kernel is taking its pages already. */
void oom_note_size(const struct thread *thread);

/* PROCESS has had SIGKILL. If the count has risen, says so in EVENT. Each rise explains one kill.
 */
void oom_explain(const struct process *process, json_t *event);

#endif
