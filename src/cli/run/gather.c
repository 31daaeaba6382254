#include "cli/run/gather.h"

#include "cli/naming.h"
#include "cli/output.h"
#include "cli/run/verdict.h"
#include "common/clock.h"
#include "common/strv.h"

/* Ranks that share a bug fail at nearly the same time. To report them together, the first is kept
 * until none has followed for a moment, within a limit. */
static const double quiet_seconds = 0.4, gathering_seconds = 5;

/* How soon the job's end must follow for a loss to need no word of its own. */
static const double lost_watch_seconds = 1;

void lose_watch(struct watch *watch, const struct rangeset *ranks, const char *reason)
{
    AUTO_FREE char *set = ranks ? rangeset_format(ranks) : NULL;

    if (watch->loss)
        return;
    watch->loss =
        set ? xformat("rank%s %s cannot be watched: %s", plural(rangeset_size(ranks)), set, reason)
            : xformat("the job cannot be watched: %s", reason);
    watch->warning = now() + lost_watch_seconds;
}

/* NOTICE is about RANKS, and is their end or a child's. */
static void note_end(struct watch *watch, json_t *notice, const struct rangeset *ranks)
{
    if (text_is(notice, "event", EVENT_CRASH))
        rangeset_unite(&watch->crashed, ranks);
    if (uses_mpi(notice))
        rangeset_unite(&watch->left_mpi, ranks);
    if (flag_of(notice, "child"))
        return;
    rangeset_unite(&watch->ended, ranks);
    watch->any_killed |= text_is(notice, "event", EVENT_KILLED);
    if (is_clean_exit(notice) && !watch->deserted_at &&
        rangeset_overlaps(ranks, &watch->left_mpi)) {
        watch->deserted_at = watch->desertion_checked_at = now();
        watch->stall.next_look = earlier(watch->stall.next_look, now() + quiet_seconds);
        watch->note = earlier(watch->note, now() + lone_failure_seconds);
    }
}

static void record(struct watch *watch, json_t *notice)
{
    AUTO_RANGESET struct rangeset ranks = ranks_of(notice);
    double moment = now();

    json_object_set_new(notice, "time", json_real(moment));
    if (text_is(notice, "event", EVENT_MISSING)) {
        rangeset_subtract(&ranks, &watch->ended);
        if (!ranks.count)
            return;
        json_object_set_new(notice, "ranks", json_ranks(&ranks));
        json_object_set_new(
            notice, "lost",
            json_boolean(!starts_with(text_or(notice, "reason", ""), CTI_TOOL_ENDED)));
        lose_watch(watch, &ranks, text_or(notice, "reason", ""));
    } else if (!text_is(notice, "event", EVENT_SIGNALLED)) {
        note_end(watch, notice, &ranks);
    }
    if (flag_of(notice, "held")) {
        if (!watch->held.count)
            watch->first_held = moment;
        rangeset_unite(&watch->held, &ranks);
        /* After the first failure, only a crash is worth waiting for more of its kind. */
        bool gather = !watch->reviewed || text_is(notice, "event", EVENT_CRASH);
        watch->review = gather
                            ? earlier(moment + quiet_seconds, watch->first_held + gathering_seconds)
                            : earlier(watch->review, moment);
    }
    if (watch->held.count && rangeset_size(&watch->ended) == (size_t)watch->job->rank_count)
        watch->review = moment;
    json_array_append(watch->evidence.notices, notice);
}

int take_notices(struct watch *watch)
{
    json_auto_t *notices = watch->job->probe ? probe_notices(watch->job) : json_array();

    JSON_FOREACH (notice, notices)
        record(watch, notice);
    evidence_thin(&watch->evidence, watch->job->rank_count);
    return notices ? 0 : -1;
}

void name_evidence(struct watch *watch)
{
    const json_t *notices = watch->evidence.notices;
    json_auto_t *fresh = json_array();

    for (size_t i = json_array_size(notices);
         i-- > 0 && !flag_of(json_array_get(notices, i), "named");)
        json_array_append(fresh, json_array_get(notices, i));
    if (!flag_of(json_array_get(watch->evidence.stacks, 0), "named"))
        json_array_extend(fresh, watch->evidence.stacks);
    name_more_frames(watch->job, fresh, watch->options->view.full, watch->names);
}

void read_ranks(struct watch *watch, bool final)
{
    json_t *question = view_question(&watch->options->view, ASK_STACKS);

    json_object_set_new(question, "final", json_boolean(final));
    progress_begin("reading stacks");
    json_t *stacks = probe_ask(watch->job, NULL, question, ASK_SECONDS);
    take_notices(watch);

    /* The manager may have ended our daemons. What was read a moment ago is better than nothing. */
    bool recent = now() >= watch->allocation_end - allocation_margin_seconds;
    JSON_FOREACH (event, stacks) {
        AUTO_RANGESET struct rangeset absent = ranks_of(event);
        JSON_FOREACH (old, recent && flag_of(event, "absent") ? watch->evidence.stacks : NULL) {
            AUTO_RANGESET struct rangeset ranks = ranks_of(old);
            rangeset_intersect(&ranks, &absent);
            if (!ranks.count || !text_is(old, "event", EVENT_STACK))
                continue;
            json_t *kept = json_copy(old);
            json_object_set_new(kept, "ranks", json_ranks(&ranks));
            json_array_append_new(stacks, kept);
        }
    }
    json_decref(watch->evidence.stacks);
    watch->evidence.stacks = stacks;
    name_evidence(watch);
    progress_end();
}

bool time_is_up(const struct watch *watch)
{
    return now() >= watch->allocation_end - 1; /* managers count in whole seconds */
}

json_t *current_report(struct watch *watch, bool final)
{
    watch->evidence.is_final = final;
    watch->evidence.now = now();
    json_t *report = reach_verdict(watch->job, &watch->evidence);

    json_object_set_new(report, "seconds", json_real(watch->evidence.now - watch->started));
    if (watch->cores)
        json_object_set(report, "cores", watch->cores);
    return report;
}
