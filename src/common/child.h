/* Children and tracees of a program that runs the loop. All of them are collected here. */
#ifndef CTI_CHILD_H
#define CTI_CHILD_H

#include <sys/queue.h>

#include "common/spawn.h"

struct child {
    pid_t pid;
    bool ended;
    int status; /* as from waitpid, once ended */

    /* A tracee's stop, as from waitpid; 0 if none. Its tracer clears it before resuming. */
    int stop;

    LIST_ENTRY(child) list;
    int users;
};

struct child *child_spawn(const struct spawn *how);

/* For a tracee, or a further user of a child. */
struct child *child_watch(pid_t pid);

/* Takes NULL. The process is left as it is. */
void child_release(struct child *child);

/* Does nothing once the child has ended, when its pid may be another's. */
void child_signal(const struct child *child, int signal);

/* Sends SIGCONT only if it is stopped, since launchers pass each on, and print a line about it. */
void child_continue(const struct child *child);

/* Sends SIGTERM, and continues it. Says whether it ended by the deadline. */
bool child_terminate(const struct child *child, double deadline);

#endif
