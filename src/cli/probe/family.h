/* Which processes belong to a rank. */
#ifndef CTI_PROBE_FAMILY_H
#define CTI_PROBE_FAMILY_H

#include "cli/probe/node.h"
#include "cli/probe/tracer.h"
#include "common/proc.h"

/* The rank's first process, unless it has ended, and its descendants. Where the rank is watched,
 * also those that have lost their parent. */
struct pid_list family_of(const struct rank *rank);

/* Stops watching PROCESS, which stays in its rank's family. */
void family_leave_untraced(struct process *process);

/* Whether it is a shell, or another program that is only there to run one. */
bool is_wrapper(pid_t pid);

/* Of a FAMILY, all but the shells and wrappers that only wait for others. */
struct pid_list processes_to_show(const struct pid_list *family);

#endif
