/* For `cti run`: traces the node's ranks, and tells the command how each of them ends. */
#ifndef CTI_PROBE_WATCHER_H
#define CTI_PROBE_WATCHER_H

#include "cli/probe/node.h"
#include "cli/probe/stacks.h"

extern const struct tracer_hooks watcher_hooks;

void watcher_begin(const struct question *question);
void watcher_resume(const struct question *question);

/* Lets every process go, and sends nothing more. */
void watcher_end(void);

bool watcher_is_active(void);

/* Starts to watch PID and its descendants, as part of RANK. */
int watcher_take(struct rank *rank, pid_t pid);

/* Makes a crashed rank that is held stop, and not die, when it is let go. False if it cannot. */
bool watcher_park(struct process *process);
bool watcher_can_park(const struct process *process);

/* Does what stops and the passing of time have made due. Returns when to call it again. */
double watcher_work(void);

/* Whether the rank's end can only be learnt from its pidfd. */
bool watcher_is_blind_to(const struct rank *rank);

/* Reports SPECIMEN's process as crashed if it has been in a fault's handler for SECONDS. */
bool watcher_check_handler(const struct specimen *specimen, double seconds);

#endif
