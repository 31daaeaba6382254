#include "frontend/wlm/slurm/slurm.h"

#include <string.h>
#include <unistd.h>

#include "common/hostlist.h"
#include "common/strv.h"

/* Nothing is run: with no configuration, any Slurm command goes looking for one on the network. */
static char *detect(const struct context *context)
{
    static const char *const VARIABLES[] = {"SLURM_JOB_ID", "SLURM_CONF", "SLURM_CONF_SERVER"};
    static const char *const FILES[] = {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
                                        "/etc/slurm.conf", "/run/slurm/conf/slurm.conf"};
    AUTO_FREE char *srun = wlm_find_program("srun", context);
    AUTO_FREE char *real = srun ? realpath(srun, NULL) : NULL;

    if (!real)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++)
        if (env_value(context->env, VARIABLES[i]))
            return xformat("srun is on PATH and %s is set", VARIABLES[i]);
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        if (access(FILES[i], F_OK) == 0)
            return xformat("srun is on PATH and %s exists", FILES[i]);
    return strcmp(real, "/usr/bin/srun") == 0 ? NULL : xformat("the site has installed %s", srun);
}

static bool owns_launcher(const char *path, const struct context *context)
{
    (void)context;
    AUTO_FREE char *real = realpath(path, NULL);
    return strstr(strrchr(path, '/'), "/srun") || (real && strstr(strrchr(real, '/'), "/srun"));
}

static char *default_launcher(const struct context *context)
{
    (void)context;
    return xstrdup("srun");
}

static bool is_among(const char *launcher, const char *host, const struct pid_list *pids)
{
    AUTO_FREE char *its_host = NULL;
    pid_t pid = wlm_parse_process(launcher, &its_host);

    for (size_t i = 0; its_host && i < pids->count; i++)
        if (pids->pids[i] == pid)
            return hostlist_same_host(its_host, host ? host : own_host_name());
    return false;
}

/* The controller knows each step's srun, so that is neither traced nor even looked at. */
static char *job_of_launcher(const char *host, const struct pid_list *pids,
                             const struct context *context)
{
    AUTO_STRV char **env = slurm_clean_env(context);
    AUTO_FREE char *text =
        command_run(STRV("scontrol", "--oneliner", "--all", "show", "step"), env);
    AUTO_STRV char **lines = strv_split(text, "\n"), **seen = NULL;
    AUTO(job_list_clear) struct job_list steps = {0};

    if (!text)
        return NULL;
    for (char **line = lines; line && *line; line++) {
        AUTO_FREE char *id = slurm_field(*line, "StepId"), *name = slurm_field(*line, "Name");
        AUTO_FREE char *launcher = slurm_field(*line, "SrunHost:Pid");

        /* The parts of a heterogeneous step have one srun, and any of them leads to the rest. */
        if (!id || !name || !launcher || !is_among(launcher, host, pids) ||
            strcmp(name, SLURM_DAEMON_STEP) == 0 || strv_contains(seen, launcher))
            continue;
        strv_add(&seen, launcher);
        job_list_add(&steps, &slurm_wlm, id, name);
    }
    AUTO_FREE char *what = xformat("Slurm step that process %d runs", pids->pids[0]);
    AUTO_FREE char *id = job_list_only(&steps, what);
    char *dot = id ? strchr(id, '.') : NULL;
    if (!dot)
        return NULL;

    /* That id may be an array's or a component's way to write it. */
    AUTO_QUEUE struct slurm_queue queue = {0};
    *dot = 0;
    if (slurm_query(&queue, id, context) < 0)
        return NULL;
    const struct slurm_allocation *allocation =
        strchr(id, '_') ? queue.allocations
                        : slurm_allocation_of(&queue, (uint32_t)strtoul(id, NULL, 10));
    if (!allocation) {
        error_set("job %s has ended", id);
        return NULL;
    }
    return xformat("%u.%lu", allocation->leader, strtoul(dot + 1, NULL, 10));
}

static int list(struct job_list *jobs, const struct context *context)
{
    AUTO_QUEUE struct slurm_queue queue = {0};
    AUTO_STRV char **seen = NULL;

    if (slurm_query(&queue, NULL, context) < 0)
        return -1;
    if (!queue.step_count)
        slurm_list_batch_mpiruns(jobs, &queue, context);
    for (const struct slurm_step *step = queue.steps; step < queue.steps + queue.step_count;
         step++) {
        const struct slurm_allocation *allocation = slurm_allocation_of(&queue, step->job);
        if (!allocation || allocation->over)
            continue;
        AUTO_FREE char *id = allocation->group < 0
                                 ? xstrdup(step->id)
                                 : xformat("%u.%u", allocation->leader, step->step);
        if (!strv_contains(seen, id))
            job_list_add(jobs, &slurm_wlm, id, step->name);
        if (allocation->group >= 0)
            strv_add(&seen, id);
    }
    return 0;
}

static int query_own(struct job *job, struct slurm_queue *queue)
{
    AUTO_FREE char *number = xformat("%u", slurm_job_of(job)->job);
    return slurm_query(queue, number, &job->context);
}

static bool has_ended(struct job *job)
{
    const struct slurm_job *slurm = slurm_job_of(job);
    AUTO_QUEUE struct slurm_queue queue = {0};

    if (query_own(job, &queue) < 0)
        return false;
    if (slurm->step == SLURM_NO_STEP) {
        const struct slurm_allocation *allocation = slurm_allocation_of(&queue, slurm->job);
        return !allocation || allocation->over;
    }
    for (size_t i = 0; i < queue.step_count; i++) {
        const struct slurm_allocation *allocation = slurm_allocation_of(&queue, queue.steps[i].job);
        if (allocation && allocation->leader == slurm->job && queue.steps[i].step == slurm->step)
            return false;
    }
    return true;
}

static int time_left(struct job *job, double *seconds)
{
    AUTO_QUEUE struct slurm_queue queue = {0};

    if (query_own(job, &queue) < 0)
        return -1;
    const struct slurm_allocation *allocation = slurm_allocation_of(&queue, slurm_job_of(job)->job);
    if (!allocation)
        return failure("job %s has ended", job->id);
    *seconds = allocation->seconds_left < 0 ? CTI_NO_LIMIT : allocation->seconds_left;
    return 0;
}

static void cancel(struct job *job)
{
    const struct slurm_job *slurm = slurm_job_of(job);
    AUTO_STRV char **env = slurm_clean_env(&job->context);
    AUTO_FREE char *number = xformat("%u", slurm->job);

    /* The step first and outright: a plain scancel would continue ranks that are stopped. */
    free(command_run(STRV("scancel", "--quiet", "--signal=KILL", job->id), env));
    if (slurm->owns_allocation)
        free(command_run(STRV("scancel", "--quiet", number), env));
}

/* srun leads a session of its own, and Slurm records the host and session that asked for a job. An
 * earlier session may have had the same number, so the time must fit too. */
static void cancel_unnamed(struct job *job)
{
    const struct slurm_job *slurm = slurm_job_of(job);
    AUTO_STRV char **env = slurm_clean_env(&job->context);

    if (!slurm->owns_allocation)
        return;
    env_set(&env, "SLURM_TIME_FORMAT", "%s");
    AUTO_FREE char *text =
        command_run(STRV("squeue", "--noheader", "--all", "--me",
                         "--Format=JobID:|,AllocNodes:|,AllocSID:|,SubmitTime:|"),
                    env);
    AUTO_STRV char **lines = strv_split(text, "\n");

    for (char **line = lines; line && *line; line++) {
        AUTO_STRV char **field = strv_split(*line, "| ");
        if (strv_count(field) == 4 && hostlist_same_host(field[1], own_host_name()) &&
            strtol(field[2], NULL, 10) == job->launcher->child->pid &&
            strtoll(field[3], NULL, 10) >= slurm->launched_at)
            free(command_run(STRV("scancel", "--quiet", field[0]), env));
    }
}

static void destroy(struct job *job)
{
    free(job->manager_data);
}

const struct wlm slurm_wlm = {
    .type = CTI_WLM_SLURM,
    .names = (const char *const[]){"slurm", NULL},
    .detect = detect,
    .owns_launcher = owns_launcher,
    .default_launcher = default_launcher,
    .launch = slurm_launch,
    .attach = slurm_attach,
    .job_of_launcher = job_of_launcher,
    .list = list,
    .has_ended = has_ended,
    .submit = slurm_submit,
    .list_pids = slurm_list_pids,
    .time_left = time_left,
    .cancel = cancel,
    .cancel_unnamed = cancel_unnamed,
    .destroy = destroy,
};
