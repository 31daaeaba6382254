/* Launching with srun. Under MPIR, Slurm stops each rank as it execs and tells srun the pids. srun
 * would then wake them with a signal from inside MPIR_Breakpoint, which for a held job we take
 * out: our daemons send each rank on into the gate, and srun runs on with nothing more to do. */
#include <string.h>

#include "common/hostlist.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/hold.h"
#include "frontend/agent/mpir.h"
#include "frontend/agent/startup.h"
#include "frontend/wlm/slurm/arguments.h"
#include "frontend/wlm/slurm/slurm.h"

/* srun calls this when its step exists and before it starts the ranks. */
#define STEP_EXISTS "pre_launch_srun_job"

static int prepare_arguments(struct job *job, struct launch *launch)
{
    AUTO_STRV char **arguments = NULL;

    if (strv_add_words(&arguments, env_get(job->context.env, "CTI_SRUN_OVERRIDE")) < 0 ||
        strv_add_words(&arguments, env_get(job->context.env, "CTI_SRUN_APPEND")) < 0)
        return failure("CTI_SRUN_OVERRIDE or CTI_SRUN_APPEND: %s", error_text());
    strv_extend(&arguments, launch->arguments);
    if (!arguments)
        return failure("no program was given");
    slurm_job_of(job)->owns_allocation = !srun_joins_allocation(arguments, launch->env);
    slurm_job_of(job)->launched_at = time(NULL);

    slurm_name_rank_variables(&job->probe);
    if (launch->hold != CTI_HOLD_NONE)
        hold_launch(job, launch, NULL);
    AUTO_FREE char *preload = launch_preload(job, launch);
    if (preload && strchr(preload, ','))
        return failure("srun cannot pass on an LD_PRELOAD with a comma in it: %s", launch->preload);
    strv_clear(&launch->arguments);
    launch->arguments = preload
                            ? srun_add_preload(arguments, launch->env, preload, job->barrier_closed)
                            : strv_copy(arguments);
    return 0;
}

/* Starts the daemons ahead of the ranks, by what srun has put in its environment. For a held job
 * srun waits until the gate is on the nodes, since anyone's SIGCONT can undo the stop at exec. */
static int start_daemons_early(struct job *job, struct mpir *mpir)
{
    AUTO_STRV char **env = mpir_environment(mpir), **nodes = NULL;
    const char *number = env_value(env, "SLURM_JOB_ID"), *step = env_value(env, "SLURM_STEP_ID");
    const char *list = env_value(env, "SLURM_NODELIST");

    if (!job->barrier_closed)
        mpir_resume(mpir);
    if (!number || !step)
        return 0;
    slurm_set_id(job, (uint32_t)strtoul(number, NULL, 10), (uint32_t)strtoul(step, NULL, 10));
    if (!list || env_value(env, "SLURM_HET_SIZE") || hostlist_expand(&nodes, list) < 0)
        return 0;
    if (slurm_start_daemons(job, nodes, -1) < 0)
        return -1;
    return job->barrier_closed ? startup_set_up(job) : 0;
}

static bool every_node_asked_for(const struct tree *tree)
{
    for (size_t i = 0; i < tree->node_count; i++)
        if (!tree->nodes[i]->asked_for)
            return false;
    return true;
}

static int start_remaining_daemons(struct job *job)
{
    AUTO_QUEUE struct slurm_queue queue = {0};
    struct slurm_job *slurm = slurm_job_of(job);
    AUTO_FREE char *number = xformat("%u", slurm->job);

    if (every_node_asked_for(job->tree))
        return 0;
    if (slurm_query(&queue, number, &job->context) < 0)
        return -1;
    const struct slurm_allocation *allocation = slurm_allocation_of(&queue, slurm->job);
    if (allocation)
        slurm_set_id(job, allocation->leader, slurm->step);
    if (slurm_start_daemons_by_part(job, &queue) < 0)
        return -1;
    return every_node_asked_for(job->tree)
               ? 0
               : failure("squeue does not show all of step %s", job->id);
}

int slurm_launch(struct job *job, struct launch *launch)
{
    AUTO(mpir_finish)
    struct mpir *mpir =
        prepare_arguments(job, launch) < 0 ? NULL : mpir_start(job, launch, STEP_EXISTS);
    if (mpir && job->barrier_closed)
        mpir_disable_breakpoint(mpir);
    job->stopped_at_exec = job->barrier_closed;
    /* No limit while it waits in the queue. */
    int stop = mpir ? mpir_run(mpir, NEVER) : -1;

    if (stop == MPIR_EARLY)
        stop = start_daemons_early(job, mpir) < 0 ? -1 : mpir_run(mpir, now() + job->start_seconds);
    if (stop < 0)
        return -1;

    AUTO_FREE char *number = mpir_text(mpir, "totalview_jobid");
    AUTO_FREE char *step = mpir_text(mpir, "totalview_stepid");
    if (!number || !step || mpir_read_table(mpir, job) < 0)
        return -1;
    slurm_set_id(job, (uint32_t)strtoul(number, NULL, 10), (uint32_t)strtoul(step, NULL, 10));
    /* While the ranks are still stopped, so that the step cannot have ended. */
    return startup_catch_ranks(job) < 0 ? -1 : start_remaining_daemons(job);
}
