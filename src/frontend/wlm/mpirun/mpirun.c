#include "frontend/wlm/mpirun/mpirun.h"

#include <string.h>
#include <unistd.h>

#include "common/hostlist.h"
#include "common/strv.h"
#include "daemon/gate/relay.h"
#include "frontend/agent/daemons.h"
#include "frontend/wlm/slurm/slurm.h"

void mpirun_name_variables(struct rank_probe *probe)
{
    strv_extend(&probe->rank_variables, STRV("OMPI_COMM_WORLD_RANK", "PMI_RANK"));
    strv_extend(&probe->size_variables, STRV("OMPI_COMM_WORLD_SIZE", "PMI_SIZE"));
}

struct node *mpirun_start_own_daemon(struct job *job, char *const *env)
{
    const char *in_slurm = env_value(env, "SLURMD_NODENAME");
    struct node *node = tree_expect(job->tree, in_slurm ? in_slurm : own_host_name());

    if (!node->asked_for && daemons_start(job, NULL, job->own_env, node->name) < 0)
        return NULL;
    node->asked_for = true;
    return node;
}

int mpirun_start_in_allocation(struct job *job, const char *number, const char *nodes)
{
    AUTO_STRV char **names = NULL;

    if (hostlist_expand(&names, nodes) < 0)
        return -1;
    slurm_job_of(job)->job = (uint32_t)strtoul(number, NULL, 10);
    return slurm_start_daemons(job, names, -1);
}

static char *launcher_on_path(const struct context *context)
{
    char *path = wlm_find_program("mpirun", context);
    return path ? path : wlm_find_program("mpiexec", context);
}

static char *detect(const struct context *context)
{
    AUTO_FREE char *path = launcher_on_path(context);
    return path && mpirun_is_launcher(path, context) ? xformat("%s is on PATH", path) : NULL;
}

/* To ask is to run it, so the user must have called it a launcher, or its maker. */
static bool owns_launcher(const char *path, const struct context *context)
{
    const char *given = env_value(context->env, CTI_LAUNCHER_NAME_ENV_VAR);
    AUTO_FREE char *named = given ? wlm_find_program(given, context) : NULL;
    AUTO_FREE char *real = realpath(path, NULL);

    return (program_may_be_mpirun(path) || (real && program_may_be_mpirun(real)) ||
            (named && strcmp(named, path) == 0)) &&
           mpirun_is_launcher(path, context);
}

static char *default_launcher(const struct context *context)
{
    char *path = launcher_on_path(context);
    return path ? path : xstrdup("mpirun");
}

static void list_among(struct job_list *list, const struct pid_list *pids,
                       const struct context *context)
{
    for (size_t i = 0; i < pids->count; i++) {
        AUTO_FREE char *program = proc_executable(pids->pids[i]);
        struct proc_status status;

        if (!program || !program_may_be_mpirun(program) || proc_status(pids->pids[i], &status) < 0)
            continue;
        /* Between fork and exec, a rank looks like its launcher. */
        AUTO_FREE char *parent = proc_executable(status.parent);
        AUTO_STRV char **words = proc_arguments(pids->pids[i]);
        if (!strv_count(words) || (parent && strcmp(parent, program) == 0) ||
            !mpirun_is_launcher(program, context))
            continue;
        for (char **word = words; *word; word++)
            memmove(*word, basename(*word), strlen(basename(*word)) + 1);
        AUTO_FREE char *id = xformat("%s:%d", own_host_name(), pids->pids[i]);
        AUTO_FREE char *name = strv_join(words, " ");
        job_list_add(list, &mpirun_wlm, id, name);
    }
}

static char *job_of_launcher(const char *host, const struct pid_list *pids,
                             const struct context *context)
{
    AUTO(job_list_clear) struct job_list list = {0};
    AUTO_FREE char *what = xformat("job of an mpirun under process %d", pids->pids[0]);

    /* Only a daemon there can look, and attach starts one. */
    if (host)
        return xformat("%s:%d", host, pids->pids[0]);
    list_among(&list, pids, context);
    return job_list_only(&list, what);
}

static int list(struct job_list *jobs, const struct context *context)
{
    AUTO_PIDS struct pid_list owned = proc_owned();

    list_among(jobs, &owned, context);
    return 0;
}

/* Of a launcher on another host nothing is known once the daemons are lost. */
static bool has_ended(struct job *job)
{
    AUTO_FREE char *host = NULL;
    pid_t pid = wlm_parse_process(job->id, &host);
    AUTO_FREE char *program = job->launcher_host ? NULL : proc_executable(pid);

    return !job->launcher_host && (!program || !program_may_be_mpirun(program));
}

static void destroy(struct job *job)
{
    free(job->manager_data);
}

const struct wlm mpirun_wlm = {
    .type = CTI_WLM_SSH,
    .names = (const char *const[]){"ssh", "generic", "mpiexec", NULL},
    .detect = detect,
    .owns_launcher = owns_launcher,
    .default_launcher = default_launcher,
    .launch = mpirun_launch,
    .attach = mpirun_attach,
    .job_of_launcher = job_of_launcher,
    .list = list,
    .has_ended = has_ended,
    .destroy = destroy,
};
