/* The Slurm back end, which uses only Slurm's commands. A job's id is JOB.STEP, where JOB is the
 * number that its ranks have in SLURM_JOB_ID. */
#ifndef CTI_SLURM_H
#define CTI_SLURM_H

#include "frontend/wlm/slurm/queue.h"
#include "frontend/wlm/wlm.h"

/* For a job whose mpirun needs none. Its id is then JOB alone. */
#define SLURM_NO_STEP UINT32_MAX

#define HELD_ONLY_UNDER_SRUN \
    "starts its ranks with mpirun, but those of a batch script can be held only under srun"

struct slurm_job {
    uint32_t job, step;
    bool owns_allocation; /* it was made for this step, or by our batch script */
    time_t launched_at;
    bool of_mpirun;     /* the ranks are not the step's tasks */
    bool heterogeneous; /* the step has several parts */
    uint32_t part_job;  /* the component that has its first */
};

/* step.c */
struct slurm_job *slurm_job_of(struct job *job);
void slurm_set_id(struct job *job, uint32_t number, uint32_t step);
void slurm_name_rank_variables(struct rank_probe *probe);

/* The environment for our own Slurm commands, which nothing of the user's job may steer. */
char **slurm_clean_env(const struct context *context);

/* Asks for the jobs that ID names, or with NULL all the user's, and for their steps. */
int slurm_query(struct slurm_queue *queue, const char *id, const struct context *context);

/* Starts one step of daemons on those of NODES that have none. GROUP is -1 or a component. */
int slurm_start_daemons(struct job *job, char *const *nodes, int group);

/* The same for every part of the job's step that QUEUE has. */
int slurm_start_daemons_by_part(struct job *job, const struct slurm_queue *queue);

/* launch.c */
int slurm_launch(struct job *job, struct launch *launch);

/* attach.c */
int slurm_attach(struct job *job, const char *id, double deadline);
int slurm_list_pids(struct job *job);

/* inner_mpirun.c */
bool slurm_step_is_mpirun(const struct slurm_step *step); /* or its relays */

/* To look on the nodes takes a step number, which another tool may be waiting for. So this is asked
 * first. The scripts that we submit never have one. */
bool slurm_script_has_mpirun(uint32_t number, const struct context *context);

/* For a QUEUE that has no steps. */
void slurm_list_batch_mpiruns(struct job_list *jobs, const struct slurm_queue *queue,
                              const struct context *context);

/* STEP is that of the launcher or its relays. If it is NULL, the launcher is the batch script's. */
int slurm_attach_to_mpirun(struct job *job, uint32_t number, const struct slurm_step *step);

/* batch.c */
char *slurm_submit(const char *script, char *const *arguments, char *const *added_env,
                   const struct context *context);
bool slurm_was_submitted(const struct slurm_allocation *allocation);

/* If the step is one that our batch script holds, makes the job expect its ranks at the gate. */
int slurm_expect_submitted(struct job *job, const struct slurm_allocation *allocation);

#endif
