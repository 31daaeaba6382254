/* Attaching to a job, in the tool's instance or in another. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/placement.h"
#include "frontend/wlm/flux/flux.h"

struct sighting {
    struct flux_record record;
    bool is_instance, started, some_ended;
};

static void sighting_clear(struct sighting *sighting)
{
    flux_record_clear(&sighting->record);
}

/* All at once, since for a nested instance each question may cost an SSH connection. A job has no
 * log of its execution until it runs. */
static int observe(const struct flux_job *flux, const char *name, struct sighting *sighting)
{
    double deadline = now() + COMMAND_SECONDS;
    struct command *asking_jobspec =
        flux_start(&flux->instance, STRV("job", "info", "--", name, "jobspec"));
    struct command *asking_log =
        flux_start(&flux->instance, STRV("job", "eventlog", "--format=json",
                                         "--path=guest.exec.eventlog", "--", name));

    if (flux_look_up(&flux->instance, name, &sighting->record) < 0) {
        command_destroy(asking_jobspec);
        command_destroy(asking_log);
        return -1;
    }
    AUTO_FREE char *log = command_collect(asking_log, deadline);
    AUTO_FREE char *jobspec = command_collect(asking_jobspec, deadline);
    sighting->is_instance = sighting->record.uri || (jobspec && flux_starts_instance(jobspec));
    sighting->started = sighting->record.phase == FLUX_RUNNING && flux_log_has(log, "shell.start");
    sighting->some_ended = flux_log_has(log, "shell.task-exit");
    return 0;
}

/* False at the deadline. If the job ends without the event, its record says why. */
static bool await_event(const struct flux_job *flux, const char *log, const char *event,
                        double deadline)
{
    struct command *waiting =
        flux_start(&flux->instance, STRV("job", "wait-event", "--path", log, flux->id, event));
    bool finished = waiting && AWAIT(command_finished(waiting), deadline);

    command_destroy(waiting);
    return finished;
}

static int check_record(const struct job *job, const struct flux_record *record)
{
    if (record->user != getuid())
        return failure("job %s is not yours: it belongs to user %u", job->id, record->user);
    if (record->phase == FLUX_OVER)
        return failure("job %s has ended%s%s", job->id, *record->outcome ? ": " : "",
                       record->outcome);
    return 0;
}

/* Waits for whatever must happen next. The record follows the logs by a moment, and an instance
 * gives its address some time after its brokers have started. */
static int await_progress(const struct job *job, const struct sighting *sighting, double *pause,
                          double deadline, double *start_deadline)
{
    const struct flux_job *flux = job->manager_data;

    if (sighting->record.phase == FLUX_PENDING && !await_event(flux, "eventlog", "alloc", deadline))
        return await_failure("job %s is still pending; `flux jobs` says what it waits for",
                             job->id);
    if (!*start_deadline)
        *start_deadline = MAX(deadline, now() + job->start_seconds);
    if ((!sighting->started &&
         !await_event(flux, "guest.exec.eventlog", "shell.start", *start_deadline)) ||
        !task_pace(pause, 1, *start_deadline))
        return await_failure("job %s has not finished starting within %g s", job->id,
                             job->start_seconds);
    return 0;
}

/* Makes the job the one called NAME in its instance, and waits until it has started. */
static int find_running(struct job *job, const char *prefix, const char *name, double deadline,
                        struct sighting *sighting)
{
    struct flux_job *flux = flux_job_of(job);
    double pause = 0, start_deadline = 0;

    do {
        if (observe(flux, name, sighting) < 0)
            return await_failure("cannot find the Flux job '%s%s': %s", prefix, name, error_text());
        free(flux->id);
        free(job->id);
        flux->id = xstrdup(sighting->record.id);
        job->id = xformat("%s%s", prefix, flux->id);
        if (check_record(job, &sighting->record) < 0)
            return -1;
        if (sighting->started && (sighting->record.uri || !sighting->is_instance))
            return 0;
    } while (await_progress(job, sighting, &pause, deadline, &start_deadline) == 0);
    return -1;
}

/* An instance's brokers are not what a tool wants, so it stands for the one job that runs in it. */
static char *only_inner_job(struct job *job, const char *prefix, double deadline)
{
    AUTO(job_list_clear) struct job_list list = {0};
    AUTO_FREE char *what = xformat("running job in the Flux instance %s", job->id);
    double pause = 0;

    do {
        if (flux_list(&flux_job_of(job)->instance, prefix, &list) < 0)
            return NULL;
    } while (!list.count && task_pace(&pause, 2, deadline));
    AUTO_FREE char *id = job_list_only(&list, what);
    return id ? xstrdup(id + strlen(prefix)) : NULL;
}

/* PATH is ids with slashes between, each of a job in the instance that the one before is. */
static int follow_path(struct job *job, const char *path, const char *prefix, double deadline,
                       struct sighting *sighting)
{
    AUTO_FREE char *name = xstrndup(path, strcspn(path, "/"));
    const char *rest = path + strlen(name) + (path[strlen(name)] != 0);

    if (find_running(job, prefix, name, deadline, sighting) < 0)
        return -1;
    if (!sighting->is_instance)
        return *rest ? failure("job %s is not a Flux instance, so it has no job %s", job->id, rest)
                     : 0;
    flux_instance_enter(&flux_job_of(job)->instance, sighting->record.uri, &job->context);
    AUTO_FREE char *inner_prefix = xformat("%s/", job->id);
    AUTO_FREE char *inner = *rest ? xstrdup(rest) : only_inner_job(job, inner_prefix, deadline);
    return inner ? follow_path(job, inner, inner_prefix, deadline, sighting) : -1;
}

/* Sibling instances can give out the same number, so a rank must also share our daemon's broker. */
static void describe_ranks(struct job *job, const struct flux_record *record)
{
    strv_add(&job->probe.rank_variables, "FLUX_TASK_RANK");
    strv_add(&job->probe.size_variables, "FLUX_JOB_SIZE");
    strv_addf(&job->probe.marks, "FLUX_KVS_NAMESPACE=job-%ju", (uintmax_t)record->number);
    strv_add(&job->probe.marks, FLUX_URI_VARIABLE);
    job->settled_at = now();
}

int flux_attach(struct job *job, const char *id, double deadline)
{
    struct flux_job *flux = flux_job_of(job);
    AUTO(sighting_clear) struct sighting sighting = {0};
    const char *suffix = strchrnul(id, '@');
    AUTO_FREE char *path = xstrndup(id, (size_t)(suffix - id));

    if (flux_instance_open(&flux->instance, &job->context) < 0)
        return -1;
    if (*suffix)
        flux_instance_enter(&flux->instance, suffix + 1, &job->context);
    /* A nested instance belongs to the user whose job it is. */
    if (follow_path(job, path, "", deadline, &sighting) < 0 ||
        (!strchr(job->id, '/') && flux_learn_role(job) < 0))
        return -1;
    AUTO_FREE char *bare = job->id;
    job->id = xformat("%s%s", bare, suffix);

    if (flux_start_daemons(job, &sighting.record, sighting.some_ended) < 0)
        return -1;
    if (sighting.some_ended || flux_place_ranks(job) < 0)
        describe_ranks(job, &sighting.record);
    return flux_set_up(job);
}
