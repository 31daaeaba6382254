/* Starting the node daemons. A back end has only to run one command line on each of a job's nodes,
 * having told the tree to expect them.
 *
 * That line is a shell script. It takes the job's key from KEY_VARIABLE or else from its first line
 * of input. Where it cannot see the installed daemon, it prints DAEMON_WANTED and reads the daemon
 * from its input. */
#ifndef CTI_DAEMONS_H
#define CTI_DAEMONS_H

#include "frontend/agent/job.h"

/* NAME is what the daemon will call its node: the name, $VARIABLE, or "" for the host's own. */
char **daemons_command(const struct job *job, const char *name);

/* The same as a line for a remote shell: see common/remote.h. */
char *daemons_remote_command(const struct job *job);

/* Runs RUNNER, a manager's command, with that line as its further arguments and the key in ENV. It
 * must pass its environment, input and output on, and may exit with 0 before the daemons do. */
int daemons_start(struct job *job, char *const *runner, char *const *env, const char *name);

/* The path of a file with NAMES on a line each, since no command line could hold a large job's. It
 * lasts as long as the job, and has no name to leave behind. */
char *daemons_list_file(struct job *job, char *const *names);

/* Waits until every expected node has come. */
int daemons_await(struct job *job);

/* Fails, naming the nodes that have not come in time. */
int daemons_report_absent(const struct job *job);

/* Waits for the runners to end, which they soon will if the daemons were DISMISSED. */
void daemons_await_end(struct job *job, bool dismissed);

#endif
