/* Attaching to a job, in the tool's instance or in another. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/placement.h"
#include "frontend/wlm/flux/flux.h"

/* Waits for an event in one of the job's logs. If it never comes, the job's record says why. */
static int await_event(const struct flux_job *flux, const char *log, const char *event,
                       double deadline)
{
    struct command *waiting =
        flux_start(&flux->instance, STRV("job", "wait-event", "--path", log, flux->id, event));

    if (!waiting)
        return -1;
    bool finished = AWAIT(command_finished(waiting), deadline);
    command_destroy(waiting);
    return finished ? 0 : -1;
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

/* Makes the job the one called NAME in its instance, and waits until its ranks have started. */
static int find_running(struct job *job, const char *prefix, const char *name, double deadline,
                        struct flux_record *record)
{
    struct flux_job *flux = flux_job_of(job);

    if (flux_look_up(&flux->instance, name, record) < 0)
        return await_failure("cannot find the Flux job '%s%s': %s", prefix, name, error_text());
    free(flux->id);
    free(job->id);
    flux->id = xstrdup(record->id);
    job->id = xformat("%s%s", prefix, record->id);
    if (check_record(job, record) < 0)
        return -1;

    if (record->phase == FLUX_PENDING && await_event(flux, "eventlog", "alloc", deadline) < 0)
        return await_failure("job %s is still pending; `flux jobs` says what it waits for",
                             job->id);
    if (await_event(flux, "guest.exec.eventlog", "shell.start",
                    MAX(deadline, now() + job->start_seconds)) < 0)
        return await_failure("job %s has not started its ranks within %g s", job->id,
                             job->start_seconds);
    AUTO_FREE char *line =
        flux_ask(&flux->instance, STRV("job", "list-ids", "--wait-state=run", flux->id));
    return !line || flux_parse_record(record, line) < 0 ? -1 : check_record(job, record);
}

/* An instance gives its address some time after its brokers have started, and until then only its
 * jobspec shows what it is. */
static int await_address(struct job *job, double deadline, struct flux_record *record)
{
    const struct flux_job *flux = flux_job_of(job);
    double pause = 0;

    if (record->uri)
        return 0;
    AUTO_FREE char *jobspec = flux_ask(&flux->instance, STRV("job", "info", flux->id, "jobspec"));
    if (!jobspec || !flux_starts_instance(jobspec))
        return jobspec ? 0 : -1;
    while (!record->uri) {
        if (!task_pace(&pause, 1, deadline))
            return await_failure("job %s is a Flux instance that is still starting", job->id);
        if (flux_look_up(&flux->instance, flux->id, record) < 0 || check_record(job, record) < 0)
            return -1;
    }
    return 0;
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
                       struct flux_record *record)
{
    AUTO_FREE char *name = xstrndup(path, strcspn(path, "/"));
    const char *rest = path + strlen(name) + (path[strlen(name)] != 0);

    if (find_running(job, prefix, name, deadline, record) < 0 ||
        await_address(job, deadline, record) < 0)
        return -1;
    if (!record->uri)
        return *rest ? failure("job %s is not a Flux instance, so it has no job %s", job->id, rest)
                     : 0;
    flux_instance_enter(&flux_job_of(job)->instance, record->uri);
    AUTO_FREE char *inner_prefix = xformat("%s/", job->id);
    AUTO_FREE char *inner = *rest ? xstrdup(rest) : only_inner_job(job, inner_prefix, deadline);
    return inner ? follow_path(job, inner, inner_prefix, deadline, record) : -1;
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
    AUTO_RECORD struct flux_record record = {0};
    const char *suffix = strchrnul(id, '@');
    AUTO_FREE char *path = xstrndup(id, (size_t)(suffix - id));

    if (flux_instance_open(&flux->instance, &job->context) < 0)
        return -1;
    if (*suffix)
        flux_instance_enter(&flux->instance, suffix + 1);
    if (follow_path(job, path, "", deadline, &record) < 0 || flux_learn_role(job) < 0)
        return -1;
    AUTO_FREE char *bare = job->id;
    job->id = xformat("%s%s", bare, suffix);

    AUTO_FREE char *log = flux_ask(&flux->instance, STRV("job", "eventlog", "--format=json",
                                                         "--path=guest.exec.eventlog", flux->id));
    bool some_ended = log && flux_log_has(log, "shell.task-exit");
    if (!log || flux_start_daemons(job, &record, some_ended) < 0)
        return -1;
    if (some_ended || flux_place_ranks(job) < 0)
        describe_ranks(job, &record);
    return flux_set_up(job);
}
