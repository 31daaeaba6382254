/* Keeping the evidence of a failure: as cores, or as the job itself. */
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "cli/ask.h"
#include "cli/output.h"
#include "cli/run/run.h"
#include "cli/run/stderr_limit.h"
#include "common/clock.h"
#include "common/files.h"

/* Adds the first of ENTRY's ranks that is not yet among those CHOSEN. */
static void choose(const json_t *entry, struct rangeset *chosen, json_t *programs)
{
    AUTO_RANGESET struct rangeset ranks = ranks_of(entry);

    rangeset_subtract(&ranks, chosen);
    if (!ranks.count)
        return;
    uint32_t rank = (uint32_t)rangeset_next(&ranks, 0);
    AUTO_FREE char *number = xformat("%u", rank);
    rangeset_add(chosen, rank);
    if (text_of(entry, "program"))
        json_object_set(programs, number, json_object_get(entry, "program"));
}

json_t *write_cores(const struct job *job, const char *directory, const json_t *report)
{
    AUTO_RANGESET struct rangeset chosen = {0};
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *place = path_from(here ? here : ".", directory);
    AUTO_FREE char *prefix = xformat("%s/core.%s.", place, basename(job->id));
    json_auto_t *programs = json_object();
    json_t *cores = json_array();

    choose(json_array_get(json_object_get(report, "failures"), 0), &chosen, programs);
    JSON_FOREACH (group, json_object_get(report, "groups"))
        if (!text_of(group, "thread"))
            choose(group, &chosen, programs);
    if (!chosen.count || !job->probe)
        return cores;
    progress_begin("writing cores");
    json_auto_t *replies = probe_ask(job, &chosen,
                                     json_pack("{s:s, s:o, s:O}", "ask", ASK_CORE, "prefix",
                                               json_text(prefix), "programs", programs),
                                     CORE_SECONDS);
    progress_end();
    JSON_FOREACH (reply, replies) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(reply);
        RANGESET_FOREACH (rank, &ranks)
            json_array_append_new(
                cores, json_pack("{s:I, s:o, s:s*, s:s*}", "rank", (json_int_t)rank, "host",
                                 json_text(job_host(job, rank)), "path", text_of(reply, "path"),
                                 "reason", text_of(reply, "reason")));
    }
    return cores;
}

/* A command that will work: for the rank that crashed, or else for all that a debugger can have. */
static char *advise(const struct job *job, const json_t *first_failure)
{
    json_auto_t *replies =
        probe_ask(job, NULL, json_pack("{s:s}", "ask", ASK_DEBUGGABLE), ASK_SECONDS);
    AUTO_RANGESET struct rangeset able = {0}, failed = ranks_of(first_failure);
    const char *obstacle = NULL;

    JSON_FOREACH (reply, replies) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(reply);
        if (text_of(reply, "reason") && !flag_of(reply, "absent"))
            obstacle = text_of(reply, "reason");
        else
            rangeset_unite(&able, &ranks);
    }
    if (!able.count && obstacle)
        return xformat(
            "no debugger can attach, as %s, but --core DIR works; look with: cti stacks %s",
            obstacle, job->id);
    if (!able.count)
        return xstrdup("no debugger can attach, as every rank is exiting, but --core DIR works");
    rangeset_intersect(&failed, &able);
    if (failed.count && !text_is(first_failure, "cause", "exit"))
        return xformat("attach with: cti gdb --ranks %lld %s", (long long)rangeset_next(&failed, 0),
                       job->id);
    if (rangeset_size(&able) == (size_t)job->rank_count)
        return xformat("attach with: cti gdb %s", job->id);
    AUTO_FREE char *set = rangeset_format(&able);
    return xformat("the ranks that have not exited remain; attach with: cti gdb --ranks %s %s", set,
                   job->id);
}

void hold_job(const struct job *job, const json_t *report, double seconds, int fatal_signals)
{
    AUTO_FREE char *advice = advise(job, json_array_get(json_object_get(report, "failures"), 0));
    AUTO_CLOSE int job_end = cti_getAppDescriptor(job->app);
    struct pollfd fds[] = {{job_end, POLLIN, 0}, {fatal_signals, POLLIN, 0}};
    double end = now() + seconds;

    stderr_limit_begin();
    complain("the job is kept for %g s, or until Ctrl-C; %s", seconds, advice);
    stderr_limit_end();
    while (now() < end && poll(fds, COUNT_OF(fds), milliseconds_until(end)) <= 0)
        continue;
}
