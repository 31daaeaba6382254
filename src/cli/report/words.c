#include "cli/report/words.h"

#include <string.h>

#include "cli/output.h"
#include "cli/report/report.h"
#include "common/hostlist.h"
#include "common/strv.h"

static char *words_duration(double seconds)
{
    long long whole = seconds < 1e12 ? (long long)seconds : 0;

    if (seconds < 600)
        return xformat("%.3g s", seconds);
    return xformat("%lld:%02lld:%02lld", whole / 3600, whole / 60 % 60, whole % 60);
}

static char *words_outcome(const json_t *report)
{
    const json_t *limit = json_object_get(report, "limit");
    AUTO_FREE char *time = words_duration(json_number_value(limit));

    if (text_is(report, "outcome", "running"))
        return xstrdup(flag_of(report, "allocation_ending") ? "is about to reach its time limit"
                                                            : "is running");
    if (text_is(report, "outcome", "timeout") && json_object_get(report, "stall")) {
        AUTO_FREE char *stall = words_duration(json_number_value(json_object_get(report, "stall")));
        return xformat("stalled for %s", stall);
    }
    if (text_is(report, "outcome", "timeout"))
        return limit ? xformat("timed out after %s", time) : xstrdup("reached its time limit");
    if (text_is(report, "outcome", "signal"))
        return xformat("was ended by %s", text_or(report, "signal", "a signal"));
    if (text_is(report, "outcome", "failure") && number_of(report, "status") &&
        !json_array_size(json_object_get(report, "failures")))
        return xformat("failed with status %lld from its launcher", number_of(report, "status"));
    if (text_is(report, "outcome", "failure"))
        return xstrdup("failed");
    if (text_is(report, "outcome", "crash"))
        return xstrdup("crashed");
    return xstrdup(text_is(report, "outcome", "success") ? "succeeded"
                                                         : text_or(report, "outcome", ""));
}

static size_t count_nodes(const json_t *report)
{
    json_auto_t *hosts = json_object();

    if (number_of(report, "nodes") > 0)
        return (size_t)number_of(report, "nodes");
    JSON_FOREACH (process, json_object_get(report, "processes"))
        if (text_of(process, "host"))
            json_object_set_new(hosts, text_of(process, "host"), json_null());
    return json_object_size(hosts);
}

char *words_headline(const json_t *report)
{
    AUTO_FREE char *outcome = words_outcome(report);
    size_t ranks = (size_t)number_of(report, "ranks"), nodes = count_nodes(report);
    AUTO_FREE char *samples = number_of(report, "samples") > 1
                                  ? xformat(", %lld samples", number_of(report, "samples"))
                                  : xstrdup("");

    if (!ranks)
        return xformat("the job %s%s", outcome,
                       flag_of(report, "unwatched") ? ", unwatched" : " before any rank ran");
    return xformat("job %s %s: %zu rank%s on %zu node%s%s", text_or(report, "job", "?"), outcome,
                   ranks, plural(ranks), nodes, plural(nodes), samples);
}

char *words_abridge(char *list)
{
    enum {
        LONGEST = 400
    };
    const char *comma = strnlen(list, LONGEST + 1) > LONGEST ? memrchr(list, ',', LONGEST) : NULL;

    if (!comma)
        return list;
    char *start = xformat("%.*s,…", (int)(comma - list), list);
    free(list);
    return start;
}

char *words_ranks(const json_t *report, const struct rangeset *ranks)
{
    int64_t first = rangeset_next(ranks, 0);
    const json_t *process = rangeset_size(ranks) == 1 ? report_process(report, first) : NULL;

    if (!process)
        return rangeset_format(ranks);
    return xformat("%lld on %s, pid %lld", (long long)first, text_or(process, "host", "?"),
                   number_of(process, "pid"));
}

/* Of an ENTRY that has ranks and hosts. */
static char *words_subject(const json_t *report, const json_t *entry)
{
    AUTO_RANGESET struct rangeset ranks = ranks_of(entry);
    AUTO_FREE char *set = words_abridge(words_ranks(report, &ranks));
    AUTO_STRV char **names =
        xcalloc(json_array_size(json_object_get(entry, "hosts")) + 1, sizeof(char *));

    if (rangeset_size(&ranks) == 1)
        return xformat("rank %s", set);
    JSON_FOREACH (host, json_object_get(entry, "hosts"))
        names[host_index] = xstrdup(json_is_string(host) ? json_string_value(host) : "?");
    AUTO_FREE char *hosts = words_abridge(hostlist_compress(names));
    return xformat("%zu ranks, %s%s%s", rangeset_size(&ranks), set, *hosts ? " on " : "", hosts);
}

static char *words_cause(const json_t *failure)
{
    const char *signal = text_of(failure, "signal"), *address = text_of(failure, "address");
    const json_t *code = json_object_get(failure, "exit_code");
    const char *verb = flag_of(failure, "aborted_job") ? "aborted the job" : "exited";

    if (text_is(failure, "cause", "node_lost"))
        return xformat("lost with the node: %s", text_or(failure, "reason", "no reason is known"));
    if (text_is(failure, "cause", "oom") && number_of(failure, "memory_bytes"))
        return xformat("killed for lack of memory, at %lld MiB",
                       number_of(failure, "memory_bytes") >> 20);
    if (text_is(failure, "cause", "oom"))
        return xstrdup("killed for lack of memory");
    if (text_is(failure, "cause", "exit") && signal)
        return xformat("killed by %s", signal);
    if (flag_of(failure, "unfinalized"))
        return xstrdup("exited with code 0 without calling MPI_Finalize");
    if (text_is(failure, "cause", "exit"))
        return json_is_integer(code) ? xformat("%s with code %lld", verb, json_integer_value(code))
                                     : xstrdup(verb);
    return xformat("%s%s%s%s%s", signal ? signal : text_or(failure, "cause", "failed"),
                   address ? " at address " : "", address ? address : "",
                   flag_of(failure, "addresses_differ") ? " and others" : "",
                   flag_of(failure, "stuck") ? "; the signal's handler did not finish" : "");
}

char *words_failure(const json_t *report, const json_t *failure)
{
    AUTO_FREE char *subject = words_subject(report, failure), *cause = words_cause(failure);
    const char *program = text_of(failure, "program"), *thread = text_of(failure, "thread");

    return xformat("%s%s%s%s%s: %s", subject, program ? ", in its process " : "",
                   program ? program : "", thread ? ", in a thread named " : "",
                   thread ? thread : "", cause);
}

const char *words_others(const json_t *failure)
{
    bool threads = false, processes = false;

    JSON_FOREACH (other, json_object_get(failure, "threads")) {
        bool is_own = text_of(other, "thread") || text_of(failure, "thread");
        is_own &= strcmp(text_or(other, "program", ""), text_or(failure, "program", "")) == 0;
        threads |= is_own;
        processes |= !is_own;
    }
    return !processes ? "Other threads"
           : threads  ? "Other threads and processes"
                      : "Other processes";
}

char *words_missing(const json_t *report, const json_t *missing)
{
    AUTO_FREE char *subject = words_subject(report, missing);
    return xformat("not read: %s: %s", subject, text_or(missing, "reason", "no reason is known"));
}

char *words_core(const json_t *core)
{
    return xformat("%score of rank %lld on %s: %s", text_of(core, "path") ? "" : "no ",
                   number_of(core, "rank"), text_or(core, "host", "?"),
                   text_or(core, "path", text_or(core, "reason", "no reason is known")));
}

char *words_exited(const json_t *report)
{
    static const char *const lists[] = {"failures", "groups", "missing"};
    AUTO_RANGESET struct rangeset exited = {0};

    JSON_FOREACH (process, json_object_get(report, "processes")) {
        json_int_t rank = number_of(process, "rank");
        if (text_is(process, "state", "exited") && rank >= 0 && rank <= RANGESET_MAX)
            rangeset_add(&exited, (uint32_t)rank);
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        JSON_FOREACH (entry, json_object_get(report, lists[i])) {
            AUTO_RANGESET struct rangeset ranks = ranks_of(entry);
            rangeset_subtract(&exited, &ranks);
        }
    }
    if (!exited.count || text_is(report, "outcome", "success"))
        return NULL;
    AUTO_FREE char *set = words_abridge(rangeset_format(&exited));
    return xformat("rank%s %s had exited", plural(rangeset_size(&exited)), set);
}

const char *words_function(const json_t *frame)
{
    return text_or(frame, "function",
                   flag_of(frame, "gap") ? text_or(frame, "note", "[frames left out]") : "??");
}

static char *words_place(const json_t *frame)
{
    const char *module = text_of(frame, "module"), *offset = text_or(frame, "offset", "");

    if (text_of(frame, "file") && number_of(frame, "line"))
        return xformat("%s:%lld", basename(text_of(frame, "file")), number_of(frame, "line"));
    if (number_of(frame, "left_out") > 0)
        return xformat("(%lld of them)", number_of(frame, "left_out"));
    if (!module)
        return xstrdup(offset);
    if (!text_of(frame, "function"))
        return xformat("%s+%s", basename(module), offset);
    return xstrdup(flag_of(frame, "cut") ? "" : basename(module));
}

char *words_location(const json_t *frame, struct repeat repeat)
{
    AUTO_FREE char *place = words_place(frame);
    const char *space = *place ? "  " : "";

    if (repeat.rows > 1)
        return xformat("%s%s(these %zu frames %zu times)", place, space, repeat.rows, repeat.times);
    return repeat.rows ? xformat("%s%s(%zu times)", place, space, repeat.times) : xstrdup(place);
}
