/* Attaching to an application that is named as APID, JOB or JOB:APID, where JOB is a PBS job. */
#include <ctype.h>
#include <string.h>

#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/placement.h"
#include "frontend/wlm/pals/pals.h"

void pals_found_clear(struct pals_found *found)
{
    free(found->apid);
    free(found->host);
    free(found->batch_job);
    *found = (struct pals_found){0};
}

static void replace(char **text, const char *value)
{
    free(*text);
    *text = value && *value ? xstrdup(value) : NULL;
}

static int parse_id(struct pals_found *found, const char *id)
{
    const char *colon = strchr(id, ':'), *apid = colon ? colon + 1 : id;

    if (pals_is_apid(apid))
        found->apid = xstrdup(apid);
    if (colon || !found->apid)
        found->batch_job = xstrndup(id, strcspn(id, ":"));
    if ((colon && !found->apid) ||
        (found->batch_job && (!isdigit((unsigned char)*id) || strpbrk(id, " \t\n"))))
        return failure("'%s' is not a PALS application; give an apid, a PBS job's id, or JOB:APID",
                       id);
    return 0;
}

/* Sets the host once the job runs, and until then *WAITING to the queue's reason. */
static int ask_pbs(struct pals_found *found, char **waiting, const struct context *context)
{
    AUTO_FREE char *text = pbs_query(found->batch_job, context);

    if (!text)
        return -1;
    AUTO_FREE char *state = pbs_attribute(text, "job_state");
    AUTO_STRV char **hosts = pbs_hosts(text);
    AUTO_FREE char *comment = pbs_attribute(text, "comment");
    if (!state || strpbrk(state, "EFX"))
        return failure("PBS has no job %s that is running or waiting to", found->batch_job);
    replace(waiting, hosts ? NULL : comment ? comment : "queued");
    if (hosts && !found->host)
        found->host = xstrdup(hosts[0]);
    return 0;
}

static bool may_be_carrier(const char *apid, const char *host, const struct context *context)
{
    AUTO_FREE char *program = pals_program_of(apid, host, context);
    return !program || strcmp(program, PALS_CARRIER) == 0;
}

/* 1 if it is there now, 0 if not. */
static int ask_pals(struct pals_found *found, const struct context *context)
{
    AUTO_APPLICATIONS struct pals_applications list = {0};

    if (pals_query(&list, found->host, context) < 0)
        return found->host ? -1
                           : failure("%s; outside its allocation, name the application as "
                                     "JOB:APID, or set " PALS_HOST_VARIABLE " to its first node",
                                     error_text());
    for (const struct pals_application *at = list.all; at < list.all + list.count; at++) {
        if (at->over || !(found->apid ? strcasecmp(at->apid, found->apid) == 0
                                      : pbs_same_job(at->batch_job, found->batch_job)))
            continue;
        if (at->foreign)
            return failure("application %s is not yours", at->apid);
        if (!found->apid && may_be_carrier(at->apid, found->host, context))
            continue;
        replace(&found->apid, at->apid);
        replace(&found->batch_job, at->batch_job);
        return 1;
    }
    return 0;
}

int pals_find(struct pals_found *found, const char *id, double deadline, double running_seconds,
              const struct context *context)
{
    AUTO_FREE char *waiting = NULL;
    double pause = 0;

    if (parse_id(found, id) < 0)
        return -1;
    const char *known = found->apid ? pals_known_host(found->apid) : NULL;
    replace(&found->host, known ? known : env_value(context->env, PALS_HOST_VARIABLE));

    for (bool started = false, more = true; more; more = task_pace(&pause, 3, deadline)) {
        if (found->batch_job && ask_pbs(found, &waiting, context) < 0)
            return -1;
        if (waiting)
            continue;
        if (!started) {
            if (now() + running_seconds < deadline)
                deadline = now() + running_seconds;
            pause = 0;
        }
        started = true;
        int present = ask_pals(found, context);
        if (present)
            return present < 0 ? -1 : 0;
    }
    if (waiting)
        return await_failure("PBS job %s has not started: %s", found->batch_job, waiting);
    if (!found->apid)
        return await_failure("PBS job %s is running no application; ranks are started by mpiexec",
                             found->batch_job);
    return await_failure(
        "PALS has no application %s on %s; if it runs elsewhere, set " PALS_HOST_VARIABLE
        " to its first node",
        found->apid, found->host ? found->host : "this allocation's first node");
}

/* The rows follow a heading, in the order of the ranks. */
static int place_ranks(struct job *job, const char *table)
{
    AUTO_STRV char **lines = strv_split(table, "\n");
    size_t count = strv_count(lines);
    AUTO_FREE struct pals_row *rows = xcalloc(count + 1, sizeof *rows);

    if (count < 2)
        return failure("palstat lists no ranks");
    for (size_t i = 1; i < count; i++)
        if (!pals_parse_row(lines[i], &rows[i - 1]))
            return failure("palstat has no process for rank %zu", i - 1);
    for (uint32_t rank = 0; rank < count - 1; rank++)
        if (placement_set(job, rank, tree_expect(job->tree, rows[rank].host), rows[rank].pid) < 0)
            return -1;
    return 0;
}

/* An application shows before all of its ranks have started. */
static int read_table(struct job *job)
{
    double pause = 0, deadline = now() + job->start_seconds;

    for (;;) {
        AUTO_FREE char *table =
            pals_run("palstat", pals_job_of(job)->host, STRV("-p", job->id), &job->context);
        if (table && place_ranks(job, table) == 0)
            return 0;
        AUTO_FREE char *why = xstrdup(error_text());
        if (job->wlm->has_ended(job))
            return failure("job %s has ended", job->id);
        if (!task_pace(&pause, 1, deadline))
            return await_failure("cannot list the ranks of job %s: %s", job->id, why);
    }
}

int pals_attach(struct job *job, const char *id, double deadline)
{
    struct pals_job *pals = pals_job_of(job);
    struct pals_found found = {0};

    if (pals_release_delay(&job->context, &pals->release_delay) < 0 ||
        pals_find(&found, id, deadline, NEVER, &job->context) < 0) {
        pals_found_clear(&found);
        return -1;
    }
    job->id = found.apid;
    pals->host = found.host;
    pals->batch_job = found.batch_job;
    pals_name_rank_variables(&job->probe);
    if (read_table(job) < 0)
        return -1;
    if (pals->batch_job)
        pals_expect_submitted(job);
    return pals_start_daemons(job);
}
