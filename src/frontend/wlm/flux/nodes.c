/* Our daemons and the ranks on a job's nodes.
 *
 * `flux exec` starts the daemons, and needs no free core. For the instance's owner the brokers run
 * them, so they start beside the job and outlast its ranks. Brokers refuse a guest, whose daemons
 * the job's own shells run, each until its last rank has ended. */
#include <string.h>
#include <unistd.h>

#include "common/protocol.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/daemons.h"
#include "frontend/agent/placement.h"
#include "frontend/agent/startup.h"
#include "frontend/wlm/flux/flux.h"

struct flux_job *flux_job_of(struct job *job)
{
    if (!job->manager_data)
        job->manager_data = xcalloc(1, sizeof(struct flux_job));
    return job->manager_data;
}

int flux_learn_role(struct job *job)
{
    struct flux_job *flux = flux_job_of(job);
    AUTO_FREE char *owner = flux_attribute(&flux->instance, "security.owner");

    if (!owner)
        return -1;
    flux->is_guest = strtoul(owner, NULL, 10) != getuid();
    return 0;
}

static int explain_to_guest(void)
{
    return await_failure("%s. You are a guest in this Flux instance, so that takes flux-core 0.84 "
                         "or later, built with flux-security; or else run the job in an instance "
                         "of your own, from `flux alloc` or `flux batch`",
                         error_text());
}

/* The command fails for the shells that have gone, and that is no failure of ours. */
static int find_living_shells(const struct flux_job *flux, struct rangeset *brokers)
{
    struct command *command = flux_start(
        &flux->instance, STRV("exec", "--jobid", flux->id, "--label-io", "--noinput", "echo"));
    int result = 0;

    if (!command)
        return -1;
    bool finished = AWAIT(command_finished(command), now() + COMMAND_SECONDS);
    flux_parse_labels(brokers, capture_text(&command->out));
    if (!brokers->count)
        result = finished ? command_failure(command) : await_failure("flux did not answer in time");
    command_destroy(command);
    return result < 0 ? explain_to_guest() : 0;
}

int flux_start_daemons(struct job *job, const struct flux_record *record, bool some_ended)
{
    const struct flux_job *flux = flux_job_of(job);
    AUTO_RANGESET struct rangeset living = {0}, targets = {0};
    uint32_t index = 0;

    if (flux->is_guest && some_ended && find_living_shells(flux, &living) < 0)
        return -1;
    RANGESET_FOREACH (broker, &record->brokers) {
        if (!living.count || rangeset_contains(&living, (uint32_t)broker)) {
            /* A host may have several brokers. */
            struct node *node = tree_expect(job->tree, record->hosts[index]);
            if (!node->asked_for)
                rangeset_add(&targets, flux->is_guest ? index : (uint32_t)broker);
            node->asked_for = true;
        }
        index++;
    }
    AUTO_FREE char *list = rangeset_format(&targets);
    AUTO_STRV char **argv = strv_copy(STRV(flux->instance.program, "exec", "--rank", list));
    if (flux->is_guest)
        strv_extend(&argv, STRV("--jobid", flux->id));
    /* A shell that ends with its ranks never tells it, and it only passes SIGTERM on. */
    job->starter_may_hang = flux->is_guest;
    /* It keeps standard output in a buffer, where a node's call for the daemon would stay. */
    strv_extend(&argv, STRV("/bin/sh", "-c", "exec \"$@\" >&2", "sh"));
    AUTO_STRV char **env = strv_copy(flux->instance.env);
    /* An instance often ends with its job, and its brokers then kill all that they run outright. */
    if (!flux->is_guest)
        env_set(&env, DETACH_VARIABLE, DETACH_WHEN_JOINED);
    return daemons_start(job, argv, env, "");
}

int flux_place_ranks(struct job *job)
{
    const struct flux_job *flux = flux_job_of(job);
    struct command *listing = flux_start(&flux->instance, STRV("job", "hostpids", flux->id));
    double deadline = now() + job->start_seconds;

    /* It waits for ever for a job whose program could not be started. */
    if (listing)
        (void)AWAIT(command_finished(listing) || (job->launcher && job_has_ended(job)), deadline);
    AUTO_FREE char *table = command_collect(listing, now());
    char *rest = table;
    uint32_t rank = 0;
    pid_t pid;

    if (!table && job->launcher && job_has_ended(job))
        return failure("job %s ended before its ranks had started", job->id);
    if (!table)
        return await_failure("cannot list the ranks of job %s: %s", job->id, error_text());
    for (const char *host; (host = flux_next_process(&rest, &pid)); rank++) {
        struct node *node = tree_find(job->tree, host);
        if (placement_set(job, rank, node ? node : tree_expect(job->tree, host), pid) < 0)
            return -1;
    }
    return rank ? 0 : failure("job %s ended before its ranks had started", job->id);
}

int flux_set_up(struct job *job)
{
    if (startup_set_up(job) == 0)
        return 0;
    return flux_job_of(job)->is_guest && strstr(error_text(), "flux-exec") ? explain_to_guest()
                                                                           : -1;
}
