/* The watcher's end of shared/loan.h. */
#ifndef CTI_PROBE_LENDER_H
#define CTI_PROBE_LENDER_H

#include <poll.h>
#include <stddef.h>

#include "cli/probe/node.h"

void lender_start(void);

/* Appends, as by APPEND, what lender_work waits for. */
void lender_list_descriptors(struct pollfd **fds, size_t *count);

/* Serves FD if it is one of those. */
void lender_work(int fd);

/* Tells for which ranks a debugger that is started now would get a loan, and be able to attach. */
void answer_debuggable(const struct question *question);

#endif
