/* A process has one tracer at most, and under `cti run` that is the watcher on its node. Our other
 * programs on that node reach the watcher here. Needs only libc and src/common. */
#ifndef CTI_CLI_LOAN_H
#define CTI_CLI_LOAN_H

#include <sys/types.h>

#include "common/wire.h"

/* A request is one of these and its operand, and has one answer. */
enum watcher_request {
    WATCHER_LEND,  /* a pid. The answer is empty. */
    WATCHER_STACKS /* JSON, answered with JSON */
};

/* The process that traces PID, or 0. */
pid_t tracer_of(pid_t pid);

/* Makes the watcher let go of PID, so that a debugger can attach. The watcher takes it back when
 * the descriptor that is returned has been closed and the debugger has detached; so close it after
 * detaching, or let the debugger inherit it. Returns -1 if no watcher had the process. */
int loan_take(pid_t pid);

/* Sends REQUEST to WATCHER and waits for its ANSWER. Returns the connection, or -1 if that process
 * is no watcher or does not answer. */
int watcher_call(pid_t watcher, const struct writer *request, struct writer *answer);

/* For the watcher: its socket, and a connection from the same user. */
int watcher_listen(void);
int watcher_accept(int listener);

#endif
