#include "frontend/wlm/flux/flux.h"

#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "common/strv.h"
#include "common/task.h"
#include "frontend/wlm/flux/arguments.h"

#define SYSTEM_SOCKET "/run/flux/local"

/* Flux is often installed where another manager runs the machine, so it takes an instance. */
static char *detect(const struct context *context)
{
    if (env_value(context->env, FLUX_URI_VARIABLE))
        return xstrdup(FLUX_URI_VARIABLE " is set");
    return access(SYSTEM_SOCKET, F_OK) == 0 ? xstrdup(SYSTEM_SOCKET " exists") : NULL;
}

static bool owns_launcher(const char *path, const struct context *context)
{
    (void)context;
    AUTO_FREE char *real = realpath(path, NULL);
    return strcmp(basename(path), "flux") == 0 || (real && strcmp(basename(real), "flux") == 0);
}

static char *default_launcher(const struct context *context)
{
    char *program = flux_program(context);
    return program ? program : xstrdup("flux");
}

/* A `flux run` knows its job only once it has submitted it, and nothing announces that. */
static char **settled_command(pid_t pid)
{
    double pause = 0, deadline = now() + COMMAND_SECONDS;
    char **command = proc_arguments(pid);
    bool submitted = flux_is_submitting(command);
    struct proc_status status;

    /* In the middle of an exec, a process has no arguments. */
    while (submitted && (!command || !*command || flux_is_submitting(command)) &&
           proc_status(pid, &status) == 0 && status.state != 'Z' &&
           task_pace(&pause, 0.1, deadline)) {
        strv_clear(&command);
        command = proc_arguments(pid);
    }
    return command;
}

static char *job_of_launcher(const char *host, const struct pid_list *pids,
                             const struct context *context)
{
    AUTO(job_list_clear) struct job_list found = {0};
    AUTO_FREE char *what = xformat("Flux job that process %d is attached to", pids->pids[0]);

    if (host) {
        error_set("Flux does not know which job process %d on %s is attached to; give the job's id",
                  pids->pids[0], host);
        return NULL;
    }
    for (size_t i = 0; i < pids->count; i++) {
        AUTO_STRV char **command = settled_command(pids->pids[i]);
        const char *given = flux_attached_job(command);
        if (!given)
            continue;
        AUTO_STRV char **env = proc_environment(pids->pids[i]);
        AUTO_FREE char *suffix = flux_id_suffix(env, context);
        AUTO_FREE char *id = xformat("%s%s", given, suffix);
        job_list_add(&found, &flux_wlm, id, "");
    }
    return job_list_only(&found, what);
}

static int list(struct job_list *jobs, const struct context *context)
{
    AUTO_INSTANCE struct flux_instance instance = {0};
    return flux_instance_open(&instance, context) < 0 ? -1 : flux_list(&instance, "", jobs);
}

static int look_up_own(struct job *job, struct flux_record *record)
{
    return flux_look_up(&flux_job_of(job)->instance, flux_job_of(job)->id, record);
}

/* An instance's jobs end with it, and it takes its socket away. */
static bool has_ended(struct job *job)
{
    AUTO_RECORD struct flux_record record = {0};

    if (look_up_own(job, &record) == 0)
        return record.phase == FLUX_OVER;
    return strstr(error_text(), "flux_open: No such file") != NULL;
}

static int time_left(struct job *job, double *seconds)
{
    AUTO_RECORD struct flux_record record = {0};

    if (look_up_own(job, &record) < 0)
        return -1;
    if (record.phase == FLUX_OVER)
        return failure("job %s has ended", job->id);
    *seconds =
        record.expiration > 0 ? MAX(0, record.expiration - (double)time(NULL)) : CTI_NO_LIMIT;
    return 0;
}

static void destroy(struct job *job)
{
    AUTO_FREE struct flux_job *flux = flux_job_of(job);

    flux_instance_clear(&flux->instance);
    free(flux->id);
}

const struct wlm flux_wlm = {
    .type = CTI_WLM_FLUX,
    .names = (const char *const[]){"flux", NULL},
    .detect = detect,
    .owns_launcher = owns_launcher,
    .default_launcher = default_launcher,
    .launch = flux_launch,
    .attach = flux_attach,
    .job_of_launcher = job_of_launcher,
    .list = list,
    .has_ended = has_ended,
    .time_left = time_left,
    .cancel = flux_cancel,
    .cancel_unnamed = flux_cancel_unnamed,
    .destroy = destroy,
};
