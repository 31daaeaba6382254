/* The calls that choose a manager, and launch or find a job under it. */
#include <errno.h>
#include <string.h>

#include "common/files.h"
#include "common/proc.h"
#include "common/strv.h"
#include "frontend/agent/addresses.h"
#include "frontend/agent/call.h"
#include "frontend/agent/launcher.h"
#include "frontend/agent/placement.h"
#include "frontend/agent/startup.h"
#include "frontend/wlm/wlm.h"

int call_wlm(struct call *call)
{
    AUTO_FREE char *why = NULL;
    const struct wlm *wlm = wlm_current(&call->context, &why);

    if (!wlm)
        return -1;
    put_u32(&call->results, wlm->type);
    put_text(&call->results, why);
    return 0;
}

int call_hostname(struct call *call)
{
    const char *given = env_value(call->context.env, ADDRESS_VARIABLE);
    const struct wlm *wlm = given ? NULL : wlm_current(&call->context, NULL);

    if (wlm && wlm->type == CTI_WLM_LOCALHOST)
        given = "127.0.0.1";
    AUTO_FREE char *address = given ? xstrdup(given) : addresses_best();
    put_text(&call->results, address);
    return 0;
}

static void launch_clear(struct launch *launch)
{
    strv_clear(&launch->launcher);
    strv_clear(&launch->arguments);
    strv_clear(&launch->env);
    free(launch->directory);
    free(launch->preload);
}

/* Sets the launcher and its arguments, from a WHOLE command line or from the arguments alone. */
static const struct wlm *prepare_command(struct launch *launch, const struct context *context,
                                         bool whole, char *const *words)
{
    const char *named = env_value(context->env, CTI_LAUNCHER_NAME_ENV_VAR);
    bool local = whole && words[0][0] == '-';
    const struct wlm *wlm = local   ? wlm_of_type(CTI_WLM_LOCALHOST)
                            : whole ? wlm_of_command(words, context, &launch->status)
                                    : wlm_current(context, NULL);

    if (!wlm)
        return NULL;
    if (strv_add_words(&launch->launcher, env_get(context->env, CTI_LAUNCHER_WRAPPER_ENV_VAR)) <
        0) {
        error_set(CTI_LAUNCHER_WRAPPER_ENV_VAR ": %s", error_text());
        return NULL;
    }
    if (whole && !local)
        named = *words++;
    AUTO_FREE char *launcher =
        named && wlm->type != CTI_WLM_LOCALHOST ? xstrdup(named) : wlm->default_launcher(context);
    /* By the tool's directory, which need not be the job's. */
    AUTO_FREE char *path = strchr(launcher, '/') ? path_from(context->directory, launcher) : NULL;
    strv_add(&launch->launcher, path ? path : launcher);
    launch->arguments = strv_copy(words);
    launch->whole = whole;
    return wlm;
}

static struct job *launch_job(const struct wlm *wlm, struct launch *launch,
                              const struct context *context)
{
    struct job *job = job_create(wlm, context);

    if (!job)
        return NULL;
    /* A job that is not held need not wait for our daemons, if its launcher has said enough. */
    if (wlm->launch(job, launch) == 0 &&
        ((launch->hold == CTI_HOLD_NONE && placement_is_complete(job)) || job->state == JOB_READY ||
         startup_finish(job) == 0)) {
        launcher_stop_listening(job->launcher);
        if (job->barrier_closed)
            launcher_hasten_output(job->launcher);
        return job;
    }
    /* A launcher that ends because we failed in its remote shell cannot tell the cause. */
    if (job->launcher && job_has_ended(job) && !(job->grows && job->tree->fault))
        launch->status = shell_status(job->launcher->child->status);
    else if (job->launcher && !(job->stopped_at_exec && job->hold == CTI_HOLD_FIRST_PROCESS))
        launch->status = LAUNCH_MAY_HAVE_RUN;
    job_destroy(job, false);
    /* Under MPIR, srun exits with 0 when it could not start the program, and not with the errno. */
    if (launch->status <= 0 &&
        (strstr(error_text(), "execve(): ") || strstr(error_text(), " launch failed: ")))
        launch->status = ENOENT;
    return NULL;
}

int call_launch(struct call *call)
{
    const struct context *context = &call->context;
    bool whole = get_u32(&call->arguments);
    AUTO_STRV char **words = get_strv(&call->arguments);
    AUTO(launch_clear)
    struct launch launch = {
        .in = call->fds[0], .out = call->fds[1], .err = call->fds[2], .status = LAUNCH_NOTHING_RAN};

    launch.hold = get_u32(&call->arguments);
    const char *directory = get_text(&call->arguments);
    AUTO_STRV char **added = get_strv(&call->arguments);

    if (launch.hold > CTI_HOLD_FIRST_PROCESS)
        return failure("%d is not a way to hold ranks", (int)launch.hold);
    launch.directory =
        *directory ? path_from(context->directory, directory) : xstrdup(context->directory);
    if (check_assignments(added) < 0)
        return -1;
    launch.env = context_job_env(context, added, &launch.preload);
    if (*directory)
        env_set(&launch.env, "PWD", launch.directory);

    const struct wlm *wlm = prepare_command(&launch, context, whole, words);
    struct job *job = wlm ? launch_job(wlm, &launch, context) : NULL;
    if (!job) {
        put_u32(&call->results, (uint32_t)launch.status);
        return -1;
    }
    job_register(job);
    put_u64(&call->results, job->handle);
    return 0;
}

int call_attach(struct call *call)
{
    cti_wlm_type_t type = get_u32(&call->arguments);
    const char *given = get_text(&call->arguments);
    double deadline = deadline_after(get_double(&call->arguments));
    const struct wlm *wlm = type == CTI_WLM_NONE ? NULL : wlm_of_type(type);
    AUTO_FREE char *id =
        wlm || type == CTI_WLM_NONE ? wlm_resolve(&wlm, given, &call->context) : NULL;
    struct job *job = id ? job_create(wlm, &call->context) : NULL;

    if (!job)
        return -1;
    if (wlm->attach(job, id, deadline) < 0 ||
        (job->state != JOB_READY && startup_finish(job) < 0)) {
        job_destroy(job, false);
        return -1;
    }
    job_register(job);
    put_u64(&call->results, job->handle);
    return 0;
}

int call_job_of_launcher(struct call *call)
{
    const struct wlm *wlm = wlm_of_type(get_u32(&call->arguments));
    pid_t pid = (pid_t)get_u32(&call->arguments);
    AUTO_FREE char *id = wlm ? wlm_job_of_launcher(wlm, NULL, pid, &call->context) : NULL;

    put_text(&call->results, id);
    return id ? 0 : -1;
}

int call_submit(struct call *call)
{
    const struct wlm *wlm = wlm_of_type(get_u32(&call->arguments));
    AUTO_FREE char *script = path_from(call->context.directory, get_text(&call->arguments));
    AUTO_STRV char **arguments = get_strv(&call->arguments);
    AUTO_STRV char **added = get_strv(&call->arguments);

    if (!wlm || check_assignments(added) < 0)
        return -1;
    AUTO_FREE char *id = wlm->submit(script, arguments, added, &call->context);
    put_text(&call->results, id);
    return id ? 0 : -1;
}

int call_list_jobs(struct call *call)
{
    AUTO(job_list_clear) struct job_list list = {0};

    if (wlm_list_jobs(&list, &call->context) < 0)
        return -1;
    put_u32(&call->results, (uint32_t)list.count);
    for (size_t i = 0; i < list.count; i++) {
        put_text(&call->results, list.jobs[i].id);
        put_text(&call->results, list.jobs[i].name);
    }
    return 0;
}
