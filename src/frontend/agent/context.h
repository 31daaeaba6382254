/* The tool's state when it made a call, and the settings that follow from it. The agent's own
 * environment and directory are never used: the tool may have changed its since. */
#ifndef CTI_CONTEXT_H
#define CTI_CONTEXT_H

#include <sys/types.h>

#include "common/wire.h"

struct context {
    char **env;
    char *directory;
    char *log_directory; /* NULL for no logs */
    bool stage_dependencies;
};

/* The tool's process. */
extern pid_t tool_pid;

void get_context(struct reader *reader, struct context *context);
struct context context_copy(const struct context *context);
void context_clear(struct context *context);

/* The environment for commands of our own: the tool's, less its preloads. */
char **context_own_env(const struct context *context);

/* The environment for a job: the tool's, with the ADDED entries, less LD_PRELOAD. *PRELOAD receives
 * the tool's preloads followed by the added ones. */
char **context_job_env(const struct context *context, char *const *added, char **preload);

/* A variable's value as a number from LEAST up, or FALLBACK if it is unset. */
int context_number(const struct context *context, const char *name, double fallback, double least,
                   double *number);

/* How long daemons and ranks may take to appear once a job runs. */
int context_start_seconds(const struct context *context, double *seconds);

/* The directories that the daemons might work in, best first. */
char **context_places(const struct context *context);

/* Refuses entries that are not NAME=value. */
int check_assignments(char *const *env);

/* The path of one of our programs, or of the gate. */
char *installed_path(const char *name);

/* The deadline for one of the interface's limits in seconds. */
double deadline_after(double seconds);

const char *own_host_name(void);

#endif
