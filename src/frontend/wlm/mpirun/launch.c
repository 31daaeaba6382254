/* Launching. The gate is preloaded into the launcher itself, where it sees each remote shell and
 * each rank start. A launch that is not held is one that is released as soon as it is known. */
#include <ctype.h>
#include <string.h>

#include "common/strv.h"
#include "daemon/gate/meeting.h"
#include "daemon/gate/relay.h"
#include "frontend/agent/gate_copy.h"
#include "frontend/agent/hold.h"
#include "frontend/agent/startup.h"
#include "frontend/wlm/mpirun/mpirun.h"

static bool shell_can_set(const char *entry)
{
    size_t length = 0;

    while (isalnum((unsigned char)entry[length]) || entry[length] == '_')
        length++;
    return entry[length] == '=' && !isdigit((unsigned char)*entry);
}

/* Open MPI sends no environment to other hosts, so what the tool has added goes by way of us. */
static char **added_variables(const struct job *job, const struct launch *launch)
{
    char **added = NULL;

    for (char **entry = launch->env; *entry; entry++)
        if (!strv_contains(job->context.env, *entry) && shell_can_set(*entry) &&
            !starts_with(*entry, "PWD="))
            strv_add(&added, *entry);
    return added;
}

static void prepare_environment(struct job *job, struct launch *launch)
{
    /* A tool that is itself a rank would pass them on, and the launcher be taken for one. */
    for (char **name = job->probe.rank_variables; *name; name++)
        env_unset(&launch->env, *name);
    env_unset(&launch->env, PMI_PORT_RANK_VARIABLE);
    hold_launch(job, launch, NULL);
    AUTO_FREE char *preload = launch_preload(job, launch);
    env_set(&launch->env, "LD_PRELOAD", preload);
    job->relay_env = added_variables(job, launch);
}

/* The place for the gate's copy need only suit the hosts that have ranks. */
static int use_installed_gate(struct launch *launch)
{
    AUTO_FREE char *gate = installed_path(GATE_FILE);
    AUTO_FREE char *preload = xformat("%s%s%s", gate, *launch->preload ? ":" : "", launch->preload);

    if (!gate_path_is_usable(gate))
        return failure("%s cannot be preloaded, and no copy can be made on this host; "
                       "set " CTI_BACKEND_TMPDIR_ENV_VAR " to a directory that every host has",
                       gate);
    env_set(&launch->env, "LD_PRELOAD", preload);
    return 0;
}

/* The hosts where relays can start without a remote shell must have their daemons beforehand. */
static int start_first_daemons(struct job *job, struct launch *launch)
{
    const struct node *own = mpirun_start_own_daemon(job, launch->env);
    const char *number = env_value(launch->env, "SLURM_JOB_ID");
    const char *nodes = env_value(launch->env, "SLURM_JOB_NODELIST");

    if (!own || (number && nodes && mpirun_start_in_allocation(job, number, nodes) < 0) ||
        startup_set_up(job) < 0)
        return -1;
    return own->fault[0] ? use_installed_gate(launch) : 0;
}

int mpirun_launch(struct job *job, struct launch *launch)
{
    bool held = launch->hold != CTI_HOLD_NONE;

    if (!strv_count(launch->arguments))
        return failure("no program was given");
    if (strv_contains(launch->arguments, "-pmi-port") ||
        strv_contains(launch->arguments, "--pmi-port"))
        return failure(PMI_PORT_REFUSAL);
    if (!held)
        launch->hold = CTI_HOLD_FIRST_PROCESS;
    job->grows = job->probe.has_relays = job->tree->takes_twins = true;
    mpirun_name_variables(&job->probe);
    prepare_environment(job, launch);
    if (start_first_daemons(job, launch) < 0 || launcher_start(job, launch) < 0)
        return -1;
    job->id = xformat("%s:%d", own_host_name(), job->launcher->child->pid);
    if (startup_finish(job) < 0)
        return -1;
    if (held)
        return 0;
    job->hold = CTI_HOLD_NONE;
    return job_release_barrier(job);
}
