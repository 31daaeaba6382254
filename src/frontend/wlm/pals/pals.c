#include "frontend/wlm/pals/pals.h"

#include <string.h>
#include <unistd.h>

#include "common/strv.h"
#include "common/task.h"

/* PBS alone is no sign of it: many sites run other launchers under PBS. */
static char *detect(const struct context *context)
{
    static char *confirmed;
    AUTO_FREE char *palstat = wlm_find_program("palstat", context);

    if (palstat && (!confirmed || strcmp(confirmed, palstat) != 0)) {
        AUTO_FREE char *version = pals_run(palstat, NULL, STRV("--version"), context);
        if (!version || !strstr(version, "palstat version"))
            return NULL;
        free(confirmed);
        confirmed = xstrdup(palstat);
    }
    return palstat ? xformat("%s is on PATH", palstat) : NULL;
}

/* Other launchers have its names, so it is known by the utilities beside it. */
static bool owns_launcher(const char *path, const struct context *context)
{
    (void)context;
    AUTO_FREE char *real = realpath(path, NULL);

    if (!real || !strv_contains(STRV("mpiexec", "mpirun", "aprun"), basename(real)))
        return false;
    AUTO_FREE char *palstat = xformat("%.*spalstat", (int)(basename(real) - real), real);
    return access(palstat, X_OK) == 0;
}

static char *default_launcher(const struct context *context)
{
    (void)context;
    return xstrdup("mpiexec");
}

static bool is_in_allocation(char *const *env)
{
    return env_value(env, "PALS_HOSTLIST") || env_value(env, "PALS_HOSTFILE") ||
           env_value(env, "PBS_NODEFILE");
}

/* PALS has no list of a user's applications, only of a node's. */
static int list(struct job_list *jobs, const struct context *context)
{
    AUTO_APPLICATIONS struct pals_applications found = {0};
    const char *host = env_value(context->env, PALS_HOST_VARIABLE);
    const char *own_job = host ? NULL : env_value(context->env, "PBS_JOBID");

    if (!host && !is_in_allocation(context->env))
        return 0;
    if (pals_query(&found, host, context) < 0)
        return -1;
    for (const struct pals_application *at = found.all; at < found.all + found.count; at++) {
        if (at->over || at->foreign ||
            (own_job && *at->batch_job && !pbs_same_job(own_job, at->batch_job)))
            continue;
        AUTO_FREE char *program = pals_program_of(at->apid, host, context);
        job_list_add(jobs, &pals_wlm, at->apid, program ? program : "(starting)");
    }
    return 0;
}

static bool has_ended(struct job *job)
{
    const struct pals_job *pals = pals_job_of(job);
    AUTO_APPLICATIONS struct pals_applications found = {0};

    /* A node stops answering its user once the PBS job is over. */
    if (pals_query(&found, pals->host, &job->context) < 0) {
        AUTO_FREE char *text = pals->batch_job ? pbs_query(pals->batch_job, &job->context) : NULL;
        return text && !*text;
    }
    for (size_t i = 0; i < found.count; i++)
        if (strcmp(found.all[i].apid, job->id) == 0)
            return found.all[i].over;
    return true;
}

static int time_left(struct job *job, double *seconds)
{
    const char *batch_job = pals_job_of(job)->batch_job;
    AUTO_FREE char *text = batch_job ? pbs_query(batch_job, &job->context) : xstrdup("");

    if (!text)
        return -1;
    double limit = pbs_seconds(text, "Resource_List.walltime", -1);
    double used = pbs_seconds(text, "resources_used.walltime", 0);
    *seconds = limit < 0 ? CTI_NO_LIMIT : used < limit ? limit - used : 0;
    return 0;
}

static void before_release(struct job *job)
{
    double delay = pals_job_of(job)->release_delay;

    if (delay > 0)
        AWAIT(job_has_ended(job), now() + delay);
}

static void cancel(struct job *job)
{
    const struct pals_job *pals = pals_job_of(job);

    if (!job->id)
        return;
    const char *host = pals->host ? pals->host : pals_known_host(job->id);
    if (pals->submitted)
        free(command_run(STRV("qdel", pals->batch_job), job->own_env));
    else
        free(pals_run("palsig", host, STRV("-s", "9", job->id), &job->context));
}

static void destroy(struct job *job)
{
    struct pals_job *pals = pals_job_of(job);

    command_destroy(pals->sweeper);
    free(pals->host);
    free(pals->batch_job);
    strv_clear(&pals->hosts);
    free(pals);
}

const struct wlm pals_wlm = {
    .type = CTI_WLM_PALS,
    .names = (const char *const[]){"pals", NULL},
    .detect = detect,
    .owns_launcher = owns_launcher,
    .default_launcher = default_launcher,
    .launch = pals_launch,
    .attach = pals_attach,
    .job_of_launcher = pals_job_of_launcher,
    .list = list,
    .has_ended = has_ended,
    .submit = pals_submit,
    .time_left = time_left,
    .before_release = before_release,
    .cancel = cancel,
    .sweep = pals_sweep,
    .destroy = destroy,
};
