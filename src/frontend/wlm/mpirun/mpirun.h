/* The back end for the launchers of Open MPI and MPICH, which need no manager. It asks nothing of
 * their symbols, options or host files: a launch follows the launcher to its nodes
 * (daemon/spread.h), and an attach follows its processes and connections (daemon/survey.h).
 *
 * A job's id is HOST:PID, those of its launcher. */
#ifndef CTI_MPIRUN_H
#define CTI_MPIRUN_H

#include "frontend/wlm/wlm.h"

/* mpirun.c */
void mpirun_name_variables(struct rank_probe *probe);

/* Starts a daemon on this host, unless it has one. ENV is the launcher's. */
struct node *mpirun_start_own_daemon(struct job *job, char *const *env);

/* Starts daemons through Slurm, on those NODES of the job with that NUMBER that have none. */
int mpirun_start_in_allocation(struct job *job, const char *number, const char *nodes);

/* family.c */

/* Whether the program at PATH says that it is a launcher of Open MPI or MPICH. */
bool mpirun_is_launcher(const char *path, const struct context *context);

/* launch.c */
int mpirun_launch(struct job *job, struct launch *launch);

/* attach.c */

/* How to find a launcher. */
struct mpirun_lead {
    const char *host;
    pid_t pid;              /* its own, a script's around it, or its srun's; 0 if unknown */
    const char *allocation; /* the number of its Slurm job, if that is known */
    bool is_in_allocation;  /* HOST is one of that job's nodes */
};

/* Finds the ranks. Sets the job's id unless it has one. */
int mpirun_follow(struct job *job, const struct mpirun_lead *lead);

int mpirun_attach(struct job *job, const char *id, double deadline);

#endif
