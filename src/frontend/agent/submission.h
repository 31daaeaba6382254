/* Batch scripts that we have queued. We cannot trace their launchers, so each is wrapped in one
 * that preloads the gate, and its first ranks wait there until someone registers them. */
#ifndef CTI_SUBMISSION_H
#define CTI_SUBMISSION_H

#include "common/command.h"
#include "frontend/agent/job.h"

/* The tasks of an array can share a node, so each adds its own id to the names here. */
struct submission {
    LIST_ENTRY(submission) list;
    const struct wlm *wlm;
    char *id;
    char *token;
    char *carried_gate; /* the start of the gate's path on nodes that cannot see ours */
    char **claimed;     /* the tasks that have been registered */
    char **env;
    void (*cancel)(const struct submission *submission);
};

/* What differs between managers in the commands that run ahead of a script. */
struct preamble {
    const char *task;      /* a shell word for the running task's id */
    const char *carry;     /* commands that put the gate at $cti_gate on all nodes, or exit */
    const char *further;   /* commands for after the gate is in the environment */
    const char *is_rerun;  /* a test: the job was requeued, so no tool will come for its ranks */
    const char *condition; /* as for GATE_CONDITION */
    const char *preload;   /* the user's */
    const struct rank_probe *probe;
};

struct submission *submission_create(const struct wlm *wlm, const struct context *context);
void submission_destroy(struct submission *submission); /* takes NULL */

char *submission_preamble(const struct submission *submission, const struct preamble *preamble,
                          const struct context *context);

/* Waits for a command that queues a job, and returns its output. It cannot be cancelled, or a job
 * could be queued that we do not know of. */
char *submission_collect(struct command *command);

/* Keeps a queued one. Nobody else can release it, so if it is never registered, CANCEL is called.
 * ENV is for that. */
void submission_keep(struct submission *submission, const char *id,
                     void (*cancel)(const struct submission *), char *const *env);

/* The one with that ID, up to any dot in it, unless its TASK has been registered. */
struct submission *submission_unclaimed(const struct wlm *wlm, const char *id, const char *task);

/* Makes the job expect the task's ranks at the gate. */
void submission_claim(struct submission *submission, const char *task, struct job *job);

/* Forgets one that was kept, and cancels it if it was never registered. */
void submission_abandon(struct submission *submission);
void submissions_abandon_all(void);

#endif
