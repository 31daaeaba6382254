/* The launcher of a job that we start: our child, with a keeper (keeper.h) beside it. */
#ifndef CTI_LAUNCHER_H
#define CTI_LAUNCHER_H

#include "common/command.h"
#include "frontend/agent/job.h"

/* What the tool has asked for. A back end may change any of it before launcher_start. */
struct launch {
    char **launcher; /* CTI_LAUNCHER_WRAPPER's words, then the launcher */
    char **arguments;
    bool whole; /* they are all that followed the launcher, a subcommand too */
    cti_hold_t hold;
    int in, out, err;
    char *directory;
    char **env;    /* for the launcher and the ranks, without LD_PRELOAD */
    char *preload; /* for the ranks: the tool's, then any that it added; "" for none */

    int extra_fd; /* unless 0, the launcher's descriptor 3 */
    int (*before_exec)(pid_t launcher, void *context);
    void *context;

    int status; /* as cti_launchCommand gives it */
};

struct launcher {
    char *name;
    struct child *child;
    int keeper;
    struct capture words;
};

int launcher_start(struct job *job, struct launch *launch);

/* The value of LD_PRELOAD that the ranks need, with the gate if they are to be held; or NULL. */
char *launch_preload(const struct job *job, const struct launch *launch);

/* The launch has worked, so the launcher's words are of no more use to us. */
void launcher_stop_listening(struct launcher *launcher);

/* At a release every rank writes at once. Slurm's nodes send the first line and hold the rest until
 * that is acknowledged, which the launcher's kernel puts off for 40 ms. This tells it not to. */
void launcher_hasten_output(const struct launcher *launcher);

/* Waits briefly until all that an ended launcher wrote has reached the tool. */
void launcher_await_output(struct launcher *launcher);

/* Returns when it has ended, or has been given up on. If the RANKS_GONE, it gets time to notice. */
void launcher_end(struct job *job, bool ranks_gone);

/* Replaces *MESSAGE with one that also has what the launcher said. */
void launcher_add_words(struct job *job, char **message);

/* Leaves it running, if it still is. Takes NULL. */
void launcher_destroy(struct launcher *launcher);

#endif
