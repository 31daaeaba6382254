/* A Slurm job whose ranks an mpirun has started. Slurm then knows at most the launcher's relays,
 * and Open MPI needs none on its own node. So the launcher is found, and followed as it is
 * elsewhere. */
#include <string.h>

#include "common/hostlist.h"
#include "common/strv.h"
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

int slurm_attach_to_mpirun(struct job *job, uint32_t number, const struct slurm_step *step)
{
    AUTO_FREE char *id = xformat("%u", number), *text = show(job, "job", id);
    AUTO_FREE char *nodes = text ? slurm_field(text, "NodeList") : NULL;
    AUTO_FREE char *is_batch = text ? slurm_field(text, "BatchFlag") : NULL;
    struct mpirun_lead lead = {0};

    if (!nodes || !is_batch)
        return text ? failure("scontrol does not show job %s", id) : -1;
    if (!step && strcmp(is_batch, "0") == 0)
        return failure("it has no batch script");
    AUTO_FREE char *host = step ? find_srun(job, step, &lead.pid) : slurm_field(text, "BatchHost");
    if (!host)
        return step ? -1 : failure("it has not started");
    AUTO_FREE char *node = node_among(host, nodes);
    lead.host = node ? node : host;
    lead.is_in_allocation = node != NULL;

    slurm_set_id(job, number, step ? step->step : SLURM_NO_STEP);
    slurm_job_of(job)->of_mpirun = true;
    lead.allocation = id;
    return mpirun_follow(job, &lead);
}
