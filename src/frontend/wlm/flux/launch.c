/* Launching with `flux run`, which submits the job and then turns into `flux job attach ID`. We
 * watch for that, to learn the id, and leave the rest of its work to it. It is not told of a
 * debugger, since it would then send the ranks SIGCONT at a time of its own choosing.
 *
 * The job's shells stop every rank at exec, and our daemons send each on: into the gate, or for a
 * job that is not held into its program. Even the shortest job therefore has a whole table. */
#include <signal.h>
#include <string.h>

#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/hold.h"
#include "frontend/agent/mpir.h"
#include "frontend/agent/placement.h"
#include "frontend/agent/startup.h"
#include "frontend/wlm/flux/arguments.h"
#include "frontend/wlm/flux/flux.h"

enum {
    SUBMIT_SECONDS = 10,
    LAST_WORDS_SECONDS = 10
};

static int prepare(struct job *job, struct launch *launch)
{
    struct flux_instance *instance = &flux_job_of(job)->instance;
    const char *launcher = launch->launcher[strv_count(launch->launcher) - 1];

    /* A launcher given by its path may be all that says where Flux is. */
    if (flux_instance_open(instance, &job->context) < 0) {
        if (!strchr(launcher, '/'))
            return -1;
        instance->program = xstrdup(launcher);
    }
    strv_add(&job->probe.rank_variables, "FLUX_TASK_RANK");
    if (launch->hold != CTI_HOLD_NONE) {
        hold_launch(job, launch, NULL);
        env_set(&launch->env, "LD_PRELOAD", "");
    }
    job->stopped_at_exec = job->barrier_closed;

    AUTO_STRV char **given = launch->arguments;
    launch->arguments = flux_run_arguments(given, launch->whole, launch->preload, job->gate_path,
                                           job->directory_name);
    return launch->arguments ? 0 : -1;
}

static bool names_job(pid_t pid, void *context)
{
    struct job *job = context;
    struct flux_job *flux = flux_job_of(job);
    AUTO_STRV char **command = proc_arguments(pid), **env = proc_environment(pid);
    const char *id = flux_attached_job(command), *uri = env_value(env, FLUX_URI_VARIABLE);

    flux->may_be_submitted |= flux_is_submitting(command);
    if (!id || flux->id)
        return false;
    /* `flux --parent run`, or a wrapper, may have chosen another instance. */
    if (uri)
        flux_instance_enter(&flux->instance, uri, &job->context);
    flux->id = xstrdup(id);
    job->id = xstrdup(id);
    return true;
}

static int submit(struct job *job, struct launch *launch)
{
    AUTO(mpir_finish) struct mpir *mpir = mpir_start(job, launch, NULL);

    if (!mpir)
        return -1;
    mpir_only_watch(mpir, names_job, job);
    if (mpir_run(mpir, now() + job->start_seconds) >= 0)
        return 0;
    if (!task_cancelled() || !flux_job_of(job)->may_be_submitted)
        return -1;

    /* Ended now, it might leave a job whose id nobody knows. */
    UNCANCELLABLE;
    mpir_run(mpir, now() + SUBMIT_SECONDS);
    return failure("cancelled");
}

/* No limit while it waits in the queue, or for a site's prolog. */
static int await_start(struct job *job, struct flux_record *record)
{
    const struct flux_job *flux = flux_job_of(job);
    struct command *waiting =
        flux_start(&flux->instance, STRV("job", "wait-event", flux->id, "start"));

    if (!waiting)
        return -1;
    int result = flux_learn_role(job);
    if (result == 0 && (!AWAIT(command_finished(waiting) || job_has_ended(job), NEVER) ||
                        !command_finished(waiting) || waiting->child->status != 0))
        result = await_failure("job %s ended before its ranks had started", job->id);
    command_destroy(waiting);

    AUTO_FREE char *line =
        result < 0
            ? NULL
            : flux_ask(&flux->instance, STRV("job", "list-ids", "--wait-state=run", flux->id));
    if (!line || flux_parse_record(record, line) < 0)
        return -1;
    AUTO_FREE char *suffix = flux_id_suffix(flux->instance.env, &job->context);
    free(job->id);
    job->id = xformat("%s%s", record->id, suffix);
    return 0;
}

static int reach_ranks(struct job *job)
{
    const struct flux_job *flux = flux_job_of(job);
    AUTO_RECORD struct flux_record record = {0};

    if (await_start(job, &record) < 0 ||
        (!flux->is_guest && flux_start_daemons(job, &record, false) < 0) ||
        flux_place_ranks(job) < 0)
        return -1;
    return flux->is_guest ? flux_start_daemons(job, &record, false) : 0;
}

/* Our daemons answer once the signal is sent, so it cannot undo a stop that the tool makes later.
 * Without them the job must still run, and no tool can be on its nodes. */
static int let_run(struct job *job)
{
    const struct flux_job *flux = flux_job_of(job);
    AUTO_RANGESET struct rangeset all = placement_all_ranks(job);

    if (flux_set_up(job) < 0) {
        job->fault = xstrdup(error_text());
        job->state = JOB_UNREACHABLE;
    } else if (startup_finish(job) == 0) {
        return job_signal(job, &all, SIGCONT);
    }
    AUTO_FREE char *sent =
        flux_ask(&flux->instance, STRV("job", "kill", "--signal=CONT", flux->id));
    return sent ? 0 : -1;
}

/* A job that Flux is ending keeps Flux's own reason and status. */
static void give_up(struct job *job)
{
    const struct flux_job *flux = flux_job_of(job);
    KEEP_FAILURE;
    AUTO_RECORD struct flux_record record = {0};

    if (task_cancelled() || flux_look_up(&flux->instance, flux->id, &record) < 0 ||
        record.phase != FLUX_OVER || !AWAIT(job_has_ended(job), now() + LAST_WORDS_SECONDS))
        flux_cancel(job);
}

int flux_launch(struct job *job, struct launch *launch)
{
    /* Until our daemons have the ranks, nothing else would end the job if the agent were killed. */
    struct command *first_guard = prepare(job, launch) < 0 ? NULL : flux_start_canceller(job);
    int result = first_guard ? submit(job, launch) : -1;
    struct command *guard = result < 0 ? NULL : flux_start_canceller(job);

    command_destroy(first_guard);
    if (!flux_job_of(job)->id)
        return -1;
    if (!guard || reach_ranks(job) < 0 || (job->barrier_closed ? flux_set_up : let_run)(job) < 0) {
        give_up(job);
        result = -1;
    }
    command_destroy(guard);
    return result;
}
