/* A Slurm job whose ranks an mpirun has started. Slurm then knows at most the launcher's relays,
 * and Open MPI needs none on its own node. So the launcher is found, and followed as it is
 * elsewhere. */
#include <string.h>

#include "common/hostlist.h"
#include "common/strv.h"
#include "daemon/gate/relay.h"
#include "daemon/gate/script.h"
#include "frontend/wlm/mpirun/mpirun.h"
#include "frontend/wlm/slurm/slurm.h"

static char *show(const struct job *job, const char *what, const char *id)
{
    AUTO_STRV char **env = slurm_clean_env(&job->context);
    return command_run(STRV("scontrol", "--oneliner", "--all", "show", what, id), env);
}

/* The name that the job has for HOST, if it is one of its nodes. */
static char *node_among(const char *host, const char *nodes)
{
    AUTO_STRV char **names = NULL;

    hostlist_expand(&names, nodes);
    for (char **name = names; name && *name; name++)
        if (hostlist_same_host(*name, host))
            return xstrdup(*name);
    return NULL;
}

/* The host of the step's srun, and in *PID that process. */
static char *find_srun(const struct job *job, const struct slurm_step *step, pid_t *pid)
{
    AUTO_FREE char *text = show(job, "step", step->id);
    AUTO_FREE char *srun = text ? slurm_field(text, "SrunHost:Pid") : NULL;
    char *host = NULL;

    if (srun)
        *pid = wlm_parse_process(srun, &host);
    if (text && !host)
        error_set("scontrol does not show the srun of step %s", step->id);
    return host;
}

bool slurm_script_has_mpirun(uint32_t number, const struct context *context)
{
    AUTO_STRV char **env = slurm_clean_env(context);
    AUTO_FREE char *id = xformat("%u", number);
    AUTO_FREE char *script = command_run(STRV("scontrol", "write", "batch_script", id, "-"), env);

    return script && script_has_word(script, program_may_be_mpirun);
}

void slurm_list_batch_mpiruns(struct job_list *jobs, const struct slurm_queue *queue,
                              const struct context *context)
{
    enum {
        SCRIPTS_LIMIT = 40 /* each costs a command */
    };

    for (size_t i = 0, read = 0; i < queue->allocation_count && read < SCRIPTS_LIMIT; i++) {
        const struct slurm_allocation *allocation = &queue->allocations[i];
        if (!allocation->running || allocation->group >= 0)
            continue;
        read++;
        AUTO_FREE char *id = xformat("%u", allocation->number);
        if (slurm_script_has_mpirun(allocation->number, context))
            job_list_add(jobs, &slurm_wlm, id, "mpirun in a batch script");
    }
}

bool slurm_step_is_mpirun(const struct slurm_step *step)
{
    return program_is_relay(step->name) || (step->tasks == 1 && program_may_be_mpirun(step->name));
}

/* Where to look for the launcher. DETAILS are scontrol's of the job. */
static char *launcher_host(const struct job *job, const struct slurm_step *step,
                           const char *details, pid_t *pid)
{
    if (step)
        return program_is_relay(step->name) ? find_srun(job, step, pid) : xstrdup(step->nodes);
    char *host = slurm_field(details, "BatchHost");
    if (!host)
        error_set("it has not started");
    return host;
}

int slurm_attach_to_mpirun(struct job *job, uint32_t number, const struct slurm_step *step)
{
    AUTO_FREE char *id = xformat("%u", number), *text = show(job, "job", id);
    AUTO_FREE char *nodes = text ? slurm_field(text, "NodeList") : NULL;
    struct mpirun_lead lead = {0};

    if (!nodes)
        return text ? failure("scontrol does not show job %s", id) : -1;
    AUTO_FREE char *host = launcher_host(job, step, text, &lead.pid);
    if (!host)
        return -1;
    AUTO_FREE char *node = node_among(host, nodes);
    lead.host = node ? node : host;
    lead.is_in_allocation = node != NULL;

    slurm_set_id(job, number, step ? step->step : SLURM_NO_STEP);
    slurm_job_of(job)->of_mpirun = true;
    lead.allocation = id;
    return mpirun_follow(job, &lead);
}
