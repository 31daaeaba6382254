/* Workload managers. A back end starts or finds a job, and starts our daemons on its nodes. All
 * else is done for it (startup.h). Every function here runs in a task, and may wait. */
#ifndef CTI_WLM_H
#define CTI_WLM_H

#include "common/proc.h"
#include "frontend/agent/launcher.h"

struct job_list {
    struct listed_job {
        const struct wlm *wlm;
        char *id, *name;
    } * jobs;
    size_t count;
};

struct wlm {
    cti_wlm_type_t type;
    const char *const *names; /* for CTI_WLM_IMPL, ending in NULL */

    /* Why this is the machine's manager, or NULL if it is not. Must not use the network. */
    char *(*detect)(const struct context *context);

    /* Whether the program at PATH is a launcher of this manager. */
    bool (*owns_launcher)(const char *path, const struct context *context);

    char *(*default_launcher)(const struct context *context);

    /* These two set job->id, have the tree expect the job's nodes, and start the daemons. They
     * either place every rank, or fill in job->probe. After a failure the job is destroyed.
     *
     * launch calls launcher_start, after hold_launch if the ranks are to be held. attach waits
     * until DEADLINE for the job to appear, and refuses one that is another user's. */
    int (*launch)(struct job *job, struct launch *launch);
    int (*attach)(struct job *job, const char *id, double deadline);

    /* The id of the job that one of PIDS launched: a process and its descendants. HOST is NULL for
     * this one; for another there is only the one pid. */
    char *(*job_of_launcher)(const char *host, const struct pid_list *pids,
                             const struct context *context);

    /* Adds the user's running jobs with job_list_add. */
    int (*list)(struct job_list *list, const struct context *context);

    /* Whether the manager says that an attached job is over. False if it does not answer. */
    bool (*has_ended)(struct job *job);

    /* The rest may be NULL. */

    /* Queues a batch script whose ranks will be held, and returns its id for attach. */
    char *(*submit)(const char *script, char *const *arguments, char *const *added_env,
                    const struct context *context);

    /* Places ranks that the probe has not found, such as those that cleared their environment. */
    int (*list_pids)(struct job *job);

    int (*time_left)(struct job *job, double *seconds);
    void (*before_release)(struct job *job);

    /* Has the manager end a job that we started, when its launcher has not. */
    void (*cancel)(struct job *job);

    /* Optional. The same for a job whose launcher was killed before the job had an id. */
    void (*cancel_unnamed)(struct job *job);

    /* Removes our files from the nodes, when not every daemon has been seen to do so. */
    void (*sweep)(struct job *job);

    void (*destroy)(struct job *job); /* frees job->manager_data */
    void (*shut_down)(void);          /* the agent is about to exit */
};

extern const struct wlm flux_wlm, local_wlm, mpirun_wlm, pals_wlm, slurm_wlm;

/* The manager that is forced or found. WHY, unless NULL, receives a sentence to free. */
const struct wlm *wlm_current(const struct context *context, char **why);

const struct wlm *wlm_of_type(cti_wlm_type_t type);

/* The manager whose launcher starts COMMAND. If that cannot be run, sets *STATUS as a shell would.
 */
const struct wlm *wlm_of_command(char *const *command, const struct context *context, int *status);

/* The path of a program on the tool's PATH. */
char *wlm_find_program(const char *name, const struct context *context);

/* Reads N or HOST:N. Returns N, or 0 if it is no pid. *HOST is to be freed, and NULL if absent. */
pid_t wlm_parse_process(const char *text, char **host);

char *wlm_job_of_launcher(const struct wlm *wlm, const char *host, pid_t pid,
                          const struct context *context);

/* Turns a job as cti_attachApp takes it into an id for attach, and sets *WLM if that is NULL. */
char *wlm_resolve(const struct wlm **wlm, const char *job, const struct context *context);

int wlm_list_jobs(struct job_list *list, const struct context *context);
void wlm_shut_down(void);

void job_list_add(struct job_list *list, const struct wlm *wlm, const char *id, const char *name);
void job_list_clear(struct job_list *list);

/* The id of the list's only job. With none or several, fails and says so of WHAT. */
char *job_list_only(const struct job_list *list, const char *what);

#endif
