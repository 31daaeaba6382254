/* The back end for HPE's PALS, which uses only the launcher, its utilities and PBS's commands. A
 * job's id is its apid. */
#ifndef CTI_PALS_H
#define CTI_PALS_H

#include "frontend/wlm/pals/status.h"
#include "frontend/wlm/wlm.h"

#define PALS_HOST_VARIABLE "CTI_PALS_EXEC_HOST"

/* The program of the application by which our batch script may put the gate on the nodes. */
#define PALS_CARRIER "cti-carrier"

struct pals_job {
    char *host;      /* one of its nodes, for the utilities */
    char *batch_job; /* the PBS job that it runs in, or NULL */
    bool submitted;  /* by us */
    char **hosts;    /* to which daemons have been sent */
    double release_delay;
    struct command *sweeper;
};

/* service.c */
struct pals_job *pals_job_of(struct job *job);
void pals_name_rank_variables(struct rank_probe *probe);
int pals_release_delay(const struct context *context, double *seconds);

/* Runs a utility that takes a HOST, which NULL leaves to the allocation. */
char *pals_run(const char *utility, const char *host, char *const *arguments,
               const struct context *context);

/* Adds the applications that have ranks on HOST. */
int pals_query(struct pals_applications *list, const char *host, const struct context *context);

/* The name of its first rank's program, or NULL while that is not known. */
char *pals_program_of(const char *apid, const char *host, const struct context *context);

/* What `qstat -f` says of a job. It is "" for one that is over or unknown. */
char *pbs_query(const char *id, const struct context *context);

/* daemons.c */

/* For a job whose ranks are all placed. */
int pals_start_daemons(struct job *job);

/* sweep.c */

/* Removes files from nodes that have no daemon, as far as this host may launch there. */
void pals_remove(char *const *hosts, char *const *paths, char *const *own_env);
void pals_sweep(struct job *job);

/* Starts a command that sweeps if the agent is killed. A launched job ends then, and may take a
 * daemon with it before that has heard. */
int pals_start_sweeper(struct job *job);

/* launch.c */
int pals_launch(struct job *job, struct launch *launch);

/* Makes ENV suit a launch of our own shell commands. */
void pals_plain_launch(char ***env);

/* attach.c */
struct pals_found {
    char *apid, *host, *batch_job;
};

void pals_found_clear(struct pals_found *found);

/* Waits until DEADLINE for the application that ID names, and for no more than RUNNING_SECONDS
 * from when its PBS job is seen to run. */
int pals_find(struct pals_found *found, const char *id, double deadline, double running_seconds,
              const struct context *context);
int pals_attach(struct job *job, const char *id, double deadline);

/* launchers.c */
char *pals_job_of_launcher(const char *host, const struct pid_list *pids,
                           const struct context *context);

/* A node of an application whose launcher we have seen, or NULL. */
const char *pals_known_host(const char *apid);
void pals_note_host(const char *apid, const char *host);

/* batch.c */
char *pals_submit(const char *script, char *const *arguments, char *const *added_env,
                  const struct context *context);

/* If the job is one that our batch script holds, makes it expect its ranks at the gate. */
void pals_expect_submitted(struct job *job);

#endif
