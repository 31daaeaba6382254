#include "cli/report/report.h"

#include <string.h>

#include "cli/output.h"
#include "cli/report/words.h"
#include "cli/shared/protocol.h"
#include "common/strv.h"
#include "common/wire.h"

static json_t *create_listing(const struct job *job, const char *outcome,
                              const struct rangeset *listed)
{
    json_t *report =
        json_pack("{s:i, s:s, s:o, s:i, s:i, s:[], s:[], s:[], s:[]}", "format", REPORT_FORMAT,
                  "outcome", outcome, "job", json_text(job->id), "ranks", job->rank_count, "nodes",
                  (int)strv_count(job->hosts), "failures", "groups", "missing", "processes");

    for (int rank = 0; rank < job->rank_count; rank++) {
        const char *host = job_host(job, rank);
        if (listed && host && !rangeset_contains(listed, (uint32_t)rank))
            continue;
        json_array_append_new(json_object_get(report, "processes"),
                              json_pack("{s:i, s:o, s:o, s:s}", "rank", rank, "host",
                                        json_text(host), "pid",
                                        host ? json_integer(job->processes[rank].pid) : json_null(),
                                        "state", host ? "unknown" : "exited"));
    }
    return report;
}

json_t *report_create(const struct job *job, const char *outcome)
{
    return create_listing(job, outcome, NULL);
}

json_t *report_create_brief(const struct job *job, json_t *events, const struct rangeset *ranks)
{
    AUTO_RANGESET struct rangeset listed = {0};
    struct range_pile pile = {0};

    JSON_FOREACH (event, events) {
        AUTO_RANGESET struct rangeset its = ranks_of(event);
        rangeset_intersect(&its, ranks);
        if (rangeset_size(&its) == 1 || text_is(event, "state", "exited") ||
            flag_of(event, "wrapper"))
            range_pile_add(&pile, &its);
    }
    range_pile_drain(&pile, &listed);
    return create_listing(job, "running", &listed);
}

json_t *report_process(const json_t *report, int64_t rank)
{
    json_t *processes = json_object_get(report, "processes");
    json_t *usual = json_array_get(processes, (size_t)rank);

    if (usual && number_of(usual, "rank") == rank)
        return usual;
    JSON_FOREACH (process, processes)
        if (number_of(process, "rank") == rank)
            return process;
    return NULL;
}

void report_set_place(json_t *entry, const struct job *job, const struct rangeset *ranks)
{
    AUTO_STRV char **hosts = job_hosts_of(job, ranks);
    json_t *names = json_array();

    for (char **host = hosts; *host; host++)
        json_array_append_new(names, json_text(*host));
    json_object_set_new(entry, "ranks", json_ranks(ranks));
    json_object_set_new(entry, "hosts", names);
}

char *frame_key(const json_t *frame)
{
    const char *module = basename(text_or(frame, "module", ""));

    if (!text_of(frame, "function"))
        return xformat("%s+%s", module, *module ? text_or(frame, "offset", "") : "");
    return xformat("%s\t%s\t%s:%lld", text_of(frame, "function"), module,
                   text_or(frame, "file", ""), number_of(frame, "line"));
}

char *frames_key(json_t *frames)
{
    AUTO_WRITER struct writer key = {0};

    JSON_FOREACH (frame, frames) {
        AUTO_FREE char *part = frame_key(frame);
        put_raw(&key, part, strlen(part));
        put_raw(&key, "\n", 1);
    }
    return xstrndup(key.data ? key.data : "", key.size);
}

struct group {
    json_t *stack;
    struct rangeset ranks;
    size_t samples;
    bool moving;
};

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int64_t gap = rangeset_next(&a->ranks, 0) - rangeset_next(&b->ranks, 0);

    return gap ? (gap > 0) - (gap < 0)
               : !!text_of(a->stack, "thread") - !!text_of(b->stack, "thread");
}

json_t *merge_stacks(json_t *stacks)
{
    json_auto_t *index = json_object();
    AUTO_FREE struct group *groups = xcalloc(json_array_size(stacks), sizeof *groups);
    size_t count = 0;
    json_t *merged = json_array();

    JSON_FOREACH (stack, stacks) {
        AUTO_FREE char *frames = frames_key(json_object_get(stack, "frames"));
        AUTO_FREE char *key = xformat("%s\n%s", text_or(stack, "thread", ""), frames);
        AUTO_RANGESET struct rangeset ranks = ranks_of(stack);
        if (!json_object_get(index, key)) {
            json_object_set_new_nocheck(index, key, json_integer((json_int_t)count));
            groups[count++].stack = stack;
        }
        struct group *group = &groups[number_of(index, key)];
        rangeset_unite(&group->ranks, &ranks);
        group->moving |= flag_of(stack, "moving");
        group->samples += rangeset_size(&ranks);
    }
    qsort(groups, count, sizeof *groups, compare_groups);
    for (size_t i = 0; i < count; i++) {
        const json_t *stack = groups[i].stack;
        json_array_append_new(
            merged, json_pack("{s:o, s:I, s:s*, s:s*, s:O}", "ranks", json_ranks(&groups[i].ranks),
                              "samples", (json_int_t)groups[i].samples, "thread",
                              text_of(stack, "thread"), "program", text_of(stack, "program"),
                              "frames", json_object_get(stack, "frames")));
        if (groups[i].moving)
            json_object_set_new(json_array_get(merged, i), "motion", json_string("moving"));
        rangeset_clear(&groups[i].ranks);
    }
    return merged;
}

static void add_missing(json_t *report, const struct job *job, const json_t *event,
                        struct rangeset *ranks)
{
    json_t *missing = json_object_get(report, "missing"), *entry = NULL;

    JSON_FOREACH (other, missing)
        if (text_is(other, "reason", text_or(event, "reason", "")))
            entry = other;
    if (!entry)
        json_array_append_new(missing, entry = json_object());
    AUTO_RANGESET struct rangeset before = ranks_of(entry);
    rangeset_unite(ranks, &before);
    report_set_place(entry, job, ranks);
    json_object_set(entry, "reason", json_object_get(event, "reason"));
}

void report_add_stacks(json_t *report, const struct job *job, json_t *events,
                       const struct rangeset *ranks)
{
    AUTO_RANGESET struct rangeset with_program = {0};
    json_auto_t *stacks = json_array();
    struct range_pile pile = {0};

    JSON_FOREACH (event, events) {
        AUTO_RANGESET struct rangeset its = ranks_of(event);
        if (text_is(event, "event", EVENT_STACK) && !flag_of(event, "wrapper"))
            range_pile_add(&pile, &its);
    }
    range_pile_drain(&pile, &with_program);
    JSON_FOREACH (event, events) {
        AUTO_RANGESET struct rangeset its = ranks_of(event);
        rangeset_intersect(&its, ranks);
        if (flag_of(event, "wrapper"))
            rangeset_subtract(&its, &with_program);
        if (!its.count)
            continue;
        if (text_is(event, "event", EVENT_STACK)) {
            json_t *stack = json_copy(event);
            json_object_set_new(stack, "ranks", json_ranks(&its));
            json_array_append_new(stacks, stack);
        } else if (text_is(event, "event", EVENT_MISSING)) {
            add_missing(report, job, event, &its);
        } else if (text_is(event, "event", EVENT_STATE)) {
            JSON_FOREACH (process, json_object_get(report, "processes"))
                if (rangeset_contains(&its, (uint32_t)number_of(process, "rank")))
                    json_object_set(process, "state", json_object_get(event, "state"));
        }
    }
    json_object_set_new(report, "groups", merge_stacks(stacks));
}

int report_complain_of_missing(const json_t *report, bool aloud)
{
    json_t *missing = json_object_get(report, "missing");

    JSON_FOREACH (entry, aloud ? missing : NULL) {
        AUTO_FREE char *words = words_missing(report, entry);
        complain("%s", words);
    }
    return json_array_size(missing) ? EXIT_FAILURE : EXIT_SUCCESS;
}
