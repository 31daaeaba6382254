/* Writing a process's core file from outside, while it lives. The kernel would write one only as
 * the process dies, and where the system says. */
#ifndef CTI_PROBE_CORE_H
#define CTI_PROBE_CORE_H

#include "cli/probe/node.h"

void answer_core(const struct question *question);

#endif
