/* The MPIR interface, by which a traced launcher tells a debugger where its ranks are.
 *
 * Everything that the launcher command starts is followed, so the real launcher may be behind any
 * script or wrapper, and stripped so long as it exports the MPIR symbols. */
#ifndef CTI_MPIR_H
#define CTI_MPIR_H

#include "frontend/agent/launcher.h"

enum mpir_stop {
    MPIR_EARLY,   /* at the function named to mpir_start, if the launcher exports it */
    MPIR_SPAWNED, /* at MPIR_Breakpoint, with the table filled in */
    MPIR_EXECUTED /* only after mpir_only_watch */
};

/* Starts the job's launcher, traced. EARLY_FUNCTION may be NULL. */
struct mpir *mpir_start(struct job *job, struct launch *launch, const char *early_function);

/* For a launcher that must not learn of us: sets no trap, and shows each new program to IS_WANTED
 * before any of it has run. The first that it wants is the one stop. Call it before mpir_run. */
void mpir_only_watch(struct mpir *mpir, bool (*is_wanted)(pid_t, void *), void *context);

/* Lets it run to its next stop, and returns that. Fails if the launcher ends first. */
int mpir_run(struct mpir *mpir, double deadline);

/* Lets it go on from a stop now, ahead of the next mpir_run. */
void mpir_resume(struct mpir *mpir);

/* At a stop: the launcher's environment as it is now, and the string that a symbol points to. */
char **mpir_environment(const struct mpir *mpir);
char *mpir_text(const struct mpir *mpir, const char *symbol);

/* At MPIR_SPAWNED: puts every rank in the job's placement, and its node in the tree. */
int mpir_read_table(const struct mpir *mpir, struct job *job);

/* Makes MPIR_Breakpoint do nothing, for a launcher that would wake the ranks from inside it.
 * Call it before mpir_run, so that it also holds if the launch fails on the way. */
void mpir_disable_breakpoint(struct mpir *mpir);

/* Lets the launcher run on untraced, and frees *MPIR, which may be NULL. */
void mpir_finish(struct mpir **finished);

#endif
