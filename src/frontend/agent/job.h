/* A job that the tool has launched or attached to. Its manager's back end (wlm.h) finds out what it
 * can and starts the daemons; everything after that is the same under every manager. */
#ifndef CTI_JOB_H
#define CTI_JOB_H

#include "common/messages.h"
#include "frontend/agent/context.h"
#include "frontend/agent/handles.h"
#include "frontend/agent/tree.h"

/* What the daemons have said of a rank. */
enum rank_mark {
    RANK_HELD,
    RANK_ENDED,
    RANK_MARKS
};

struct job_rank {
    struct node *node; /* NULL while unknown, or if it ended before we attached */
    pid_t pid;
    uint32_t program : 30; /* an index into the job's programs */
    uint32_t marks : RANK_MARKS;
};

enum job_state {
    JOB_STARTING,
    JOB_READY,
    JOB_UNREACHABLE /* its daemons could not be started or set up */
};

struct job {
    /* Set by the back end. */
    char *id;
    char *launcher_host;     /* NULL for this one */
    struct rank_probe probe; /* empty where the launcher lists every rank */
    bool stopped_at_exec, native_barrier, killed_with_job; /* see struct job_setup */
    bool starter_may_hang;  /* the command that started the daemons may miss their end */
    bool continue_releases; /* SIGCONT for all ranks opens the barrier */
    double settled_at;      /* from then on, a rank that cannot be found has ended */
    void *manager_data;

    /* Its nodes become known one by one. Each is set up as it comes, and the directory and the id
     * are settled once the ranks are found. */
    bool grows;
    char **relay_env; /* see daemon/spread.h */

    /* Set by hold.h. */
    cti_hold_t hold;
    char *gate_token, *gate_path;
    bool installs_gate;

    const struct wlm *wlm;
    struct context context;
    char *spread_command;
    char **own_env; /* for commands of ours */
    double start_seconds;
    char **places;        /* the directories that the daemons might work in */
    char *directory_name; /* ours within one of them */
    char *directory;      /* once that is chosen */

    struct launcher *launcher; /* NULL for an attached job */
    struct tree *tree;
    struct daemon_start *daemon_starts;
    int *list_files;
    size_t list_file_count;

    struct job_rank *ranks;
    size_t rank_count;
    char **programs;
    struct rangeset nodes; /* the numbers of those that have ranks */

    size_t nodes_set_up; /* they are the lowest numbers */
    enum job_state state;
    char *fault;               /* why it is unreachable, or cannot be held */
    bool rank_is_loose;        /* one that cannot be held may be running */
    size_t marked[RANK_MARKS]; /* how many ranks have each */
    bool barrier_closed, manager_saw_end, closing;
    struct flags end_flags;

    uint32_t handle;
    struct users users;
    LIST_HEAD(, session) sessions;
    LIST_ENTRY(job) list;
};

struct job *job_create(const struct wlm *wlm, const struct context *context);

/* Ends the job's sessions and daemons, and the job too if we launched it and it may not RUN_ON. */
void job_destroy(struct job *job, bool run_on);
void job_destroy_in_background(struct job *job);
void jobs_destroy_all(void);

/* Gives the job its id, and watches it from now on. */
void job_register(struct job *job);

bool job_has_ended(const struct job *job);

/* After a failure: whether the cause is that the job is ending, and has taken our daemons with it.
 * Keeps the failure's message. */
bool job_proves_over(struct job *job);

int job_release_barrier(struct job *job);
int job_signal(struct job *job, const struct rangeset *ranks, int signal);
int job_end(struct job *job, double grace);

#endif
