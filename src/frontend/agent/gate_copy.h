/* Getting the gate onto the nodes ahead of a launch whose ranks do not stop at exec. The loader
 * only warns of a preload that is missing, so by the time that a daemon could tell, a rank has run.
 */
#ifndef CTI_GATE_COPY_H
#define CTI_GATE_COPY_H

#include "frontend/agent/job.h"

/* Runs COMMAND at least once on each node that the job will have, and returns all that it printed.
 * It needs no input. */
typedef char *node_runner_f(char *const *command, void *context);

/* A path for hold_launch: the installed gate's if every node can read that, else that of a copy
 * which has been made on each, and which the daemons will remove. */
char *gate_copy_provide(const struct job *job, node_runner_f *run, void *context);

/* Removes such a copy after a launch that came to no daemons. Keeps the failure's message. */
void gate_copy_withdraw(const char *path, node_runner_f *run, void *context);

/* Whether a preload list can have PATH in it. */
bool gate_path_is_usable(const char *path);

/* A command that writes the gate to PATH, and prints a line if it cannot be loaded from there. */
char **gate_copy_command(const char *path);

#endif
