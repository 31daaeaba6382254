#include "cli/run/verdict.h"

#include <signal.h>
#include <string.h>

#include "cli/command.h"
#include "cli/options.h"
#include "cli/shared/protocol.h"
#include "cli/shared/signals.h"

/* How long a rank may take to follow its child: torchrun gives the other workers 30 s. */
static const double aftermath_seconds = 60;

static const double loss_lead_seconds = 0.1;

struct inquest {
    const struct job *job;
    const struct evidence *evidence;
    json_t *report;
    const json_t **ends;  /* by rank: the notice of its own end */
    json_t *findings;     /* the notices that bear on it, with only the ranks that they do */
    json_t *index_by_key; /* of each failure in the report, so that equal ones fold */
    struct range_pile *ranks_by_failure;
    size_t failure_count;
    struct rangeset blamed;

    /* Known only once the evidence is final. */
    struct rangeset stranded;
    bool mpi_gave_up;
};

static bool is(const json_t *event, const char *kind)
{
    return text_is(event, "event", kind);
}

static double time_of(const json_t *event)
{
    return json_number_value(json_object_get(event, "time"));
}

/* Whether the program asked for the end of the job in so many words. */
static bool is_deliberate_abort(json_t *event)
{
    const char *call = text_or(mpi_call_in(event), "function", "");
    return strcasestr(call, "mpi_abort") || strstr(call, "shmem_global_exit");
}

static bool is_abort(json_t *event)
{
    return is_deliberate_abort(event) || flag_of(subject_of(event), "aborting");
}

static bool is_fault(const json_t *event)
{
    return is(event, EVENT_CRASH) && number_of(event, "signal") != SIGABRT;
}

static bool is_sent_to_end_jobs(json_int_t signal)
{
    return signal == SIGTERM || signal == SIGKILL || signal == SIGINT || signal == SIGHUP;
}

static void note_ends(struct inquest *inquest)
{
    JSON_FOREACH (notice, inquest->evidence->notices) {
        if (flag_of(notice, "child") || is(notice, EVENT_SIGNALLED) || is(notice, EVENT_MISSING))
            continue;
        AUTO_RANGESET struct rangeset ranks = ranks_of(notice);
        RANGESET_FOREACH (rank, &ranks)
            inquest->ends[rank] = notice;
    }
}

static bool ended_badly_by_itself(const json_t *event)
{
    if (flag_of(event, "oom"))
        return true;
    if (flag_of(event, "prompted"))
        return false;
    if (is(event, EVENT_KILLED))
        return !is_sent_to_end_jobs(number_of(event, "signal"));
    return is(event, EVENT_CRASH) || (is(event, EVENT_EXIT) && number_of(event, "code") != 0);
}

/* MPI gives up in one rank because another has gone, so such an end may be a consequence. */
static bool may_follow(json_t *event)
{
    return !is_fault(event) && !flag_of(event, "oom") && mpi_call_in(event) &&
           !is_deliberate_abort(event);
}

/* END is that of the event's rank, and may be NULL. */
static bool was_killed_under_script(const json_t *event, const json_t *end)
{
    return flag_of(event, "child") && is(event, EVENT_KILLED) && is(end, EVENT_EXIT) &&
           !flag_of(end, "prompted");
}

/* Whether a process left MPI of itself, in a way that its rank's status need not show. */
static bool is_desertion(json_t *notice, const json_t *end)
{
    if (!uses_mpi(notice) || flag_of(notice, "prompted"))
        return false;
    return is_clean_exit(notice) || was_killed_under_script(notice, end) ||
           (flag_of(notice, "child") && ended_badly_by_itself(notice));
}

/* Finds the ranks that still needed MPI when they were ended or last read. */
static void find_stranded(struct inquest *inquest)
{
    struct range_pile pile = {0};

    JSON_FOREACH (event, inquest->evidence->stacks) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(event), left = {0};
        RANGESET_FOREACH (rank, &ranks)
            if (uses_mpi(event) && (!inquest->ends[rank] || is(inquest->ends[rank], EVENT_KILLED)))
                rangeset_add(&left, (uint32_t)rank);
        range_pile_add(&pile, &left);
    }
    JSON_FOREACH (notice, inquest->evidence->notices) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(notice), ended = {0};
        if (!uses_mpi(notice))
            continue;
        if (ended_badly_by_itself(notice)) {
            inquest->mpi_gave_up |= may_follow(notice);
            continue;
        }
        RANGESET_FOREACH (rank, &ranks)
            if (!is_desertion(notice, inquest->ends[rank]) &&
                !(is(notice, EVENT_SIGNALLED) && is_clean_exit(inquest->ends[rank])))
                rangeset_add(&ended, (uint32_t)rank);
        range_pile_add(&pile, &ended);
    }
    range_pile_drain(&pile, &inquest->stranded);
}

/* A desertion is a failure only if other ranks came to grief, and its own had no MPI process left.
 */
static bool was_missed(const struct inquest *inquest, json_t *notice, int64_t rank)
{
    return is_desertion(notice, inquest->ends[rank]) &&
           !rangeset_contains(&inquest->stranded, (uint32_t)rank) &&
           (inquest->stranded.count || (inquest->mpi_gave_up && !may_follow(notice)));
}

/* Whether what happened to a child explains the END of its rank, which may be NULL. */
static bool child_matters(json_t *notice, const json_t *end)
{
    if (is_abort(notice) || flag_of(notice, "stuck"))
        return true;
    if (!end || time_of(end) > time_of(notice) + aftermath_seconds || is_clean_exit(notice))
        return false;
    /* A launcher may see an MPI process go, and kill its rank for that. */
    if (is(notice, EVENT_CRASH))
        return ended_badly_by_itself(end) || (uses_mpi(notice) && !is(end, EVENT_EXIT));
    if (!is(end, EVENT_EXIT))
        return true;
    if (is(notice, EVENT_KILLED) && !flag_of(notice, "oom"))
        return number_of(end, "code") == EXIT_SIGNALLED + number_of(notice, "signal");
    return number_of(end, "code") != 0;
}

static bool bears_on_job(const struct inquest *inquest, json_t *notice, int64_t rank)
{
    if (was_missed(inquest, notice, rank))
        return true;
    if (flag_of(notice, "child"))
        return !inquest->evidence->job_succeeded && child_matters(notice, inquest->ends[rank]);
    return !is_clean_exit(notice) || (!inquest->evidence->job_succeeded && is_abort(notice));
}

static void gather_findings(struct inquest *inquest)
{
    JSON_FOREACH (notice, inquest->evidence->notices) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(notice), kept = {0};

        RANGESET_FOREACH (rank, &ranks)
            if (bears_on_job(inquest, notice, rank))
                rangeset_add(&kept, (uint32_t)rank);
        if (!kept.count)
            continue;
        json_t *finding = json_copy(notice);
        json_object_set_new(finding, "ranks", json_ranks(&kept));
        json_array_append_new(inquest->findings, finding);
    }
    JSON_FOREACH (event, inquest->evidence->stacks)
        if (is(event, EVENT_STACK) && is_abort(event))
            json_array_append(inquest->findings, event);
}

static json_t *exit_code_of(const struct inquest *inquest, json_t *event)
{
    int status = inquest->evidence->launcher_status;

    if (json_object_get(subject_of(event), "code"))
        return json_integer(number_of(subject_of(event), "code"));
    if (is(event, EVENT_EXIT))
        return json_integer(number_of(event, "code"));
    /* The launcher has killed the rank that asked it to, and exits with the code that it gave. */
    bool is_from_kill = status == EXIT_SIGNALLED + SIGKILL || status == EXIT_SIGNALLED + SIGTERM;
    return !is(event, EVENT_CRASH) && is_abort(event) && status >= 0 && !is_from_kill
               ? json_integer(status)
               : json_null();
}

static json_t *describe_failure(const struct inquest *inquest, json_t *event)
{
    const json_t *stack = subject_of(event);
    json_t *frames = json_object_get(stack, "frames");
    bool aborted_job = !is(event, EVENT_CRASH) && is_abort(event);
    int signal = aborted_job ? 0 : (int)number_of(event, "signal");
    const char *cause = is(event, EVENT_MISSING) ? "node_lost"
                        : flag_of(event, "oom")  ? "oom"
                        : is_fault(event)        ? "fault"
                        : is(event, EVENT_CRASH) ? "abort"
                                                 : "exit";

    return json_pack(
        "{s:s, s:[], s:s, s:o, s:s?, s:o, s:o*, s:o*, s:O*, s:O*, s:s*, s:s*, s:s*, s:o}", "ranks",
        "", "hosts", "cause", cause, "signal",
        signal ? json_string(signal_name(signal).text) : json_null(), "address",
        text_of(event, "address"), "exit_code", exit_code_of(inquest, event), "aborted_job",
        aborted_job ? json_true() : NULL, "unfinalized",
        is_clean_exit(event) && !aborted_job ? json_true() : NULL, "stuck",
        json_object_get(event, "stuck"), "memory_bytes", json_object_get(event, "memory_bytes"),
        "reason", text_of(event, "reason"), "program", text_of(stack, "program"), "thread",
        text_of(stack, "thread"), "frames", frames ? json_incref(frames) : json_array());
}

static char *failure_key(const json_t *failure)
{
    AUTO_FREE char *frames = frames_key(json_object_get(failure, "frames"));

    /* Of ranks that abort together, some may exit before they are killed. */
    return xformat("%s %s %lld\n%s", text_of(failure, "cause"), text_or(failure, "signal", ""),
                   flag_of(failure, "aborted_job") ? 0 : number_of(failure, "exit_code"), frames);
}

static void add_with_ranks(json_t *stacks, json_t *stack, const struct rangeset *ranks)
{
    json_t *copy = json_copy(stack);

    json_object_set_new(copy, "ranks", json_ranks(ranks));
    json_array_append_new(stacks, copy);
}

/* With ONLY_AS_ANOTHER, it is a failure only if it equals one that there is already. */
static void blame(struct inquest *inquest, json_t *event, bool only_as_another)
{
    AUTO_RANGESET struct rangeset ranks = ranks_of(event);

    rangeset_subtract(&ranks, &inquest->blamed);
    if (!ranks.count)
        return;
    json_auto_t *fresh = describe_failure(inquest, event);
    AUTO_FREE char *key = failure_key(fresh);
    json_t *failures = json_object_get(inquest->report, "failures");
    if (!json_object_get(inquest->index_by_key, key)) {
        if (only_as_another)
            return;
        json_object_set_new_nocheck(inquest->index_by_key, key,
                                    json_integer((json_int_t)inquest->failure_count));
        json_array_append(failures, fresh);
        *APPEND(inquest->ranks_by_failure, inquest->failure_count) = (struct range_pile){0};
    }
    size_t index = (size_t)number_of(inquest->index_by_key, key);
    json_t *failure = json_array_get(failures, index);
    if (!json_equal(json_object_get(failure, "address"), json_object_get(fresh, "address")))
        json_object_set_new(failure, "addresses_differ", json_true());
    JSON_FOREACH (stack, json_object_get(event, "stacks"))
        if (stack_index > 0 && !flag_of(stack, "wrapper"))
            add_with_ranks(array_at(failure, "threads"), stack, &ranks);
    rangeset_unite(&inquest->blamed, &ranks);
    range_pile_add(&inquest->ranks_by_failure[index], &ranks);
}

static bool has_failures(const struct inquest *inquest)
{
    return inquest->blamed.count > 0;
}

/* Something that was not told to end it: the kernel for want of memory, or a person. */
static bool was_singled_out(const json_t *event)
{
    return is(event, EVENT_KILLED) && number_of(event, "signal") == SIGKILL &&
           !flag_of(event, "prompted") && flag_of(event, "alone");
}

/* The nodes' daemons also go when a job is cancelled, and one may be killed while its ranks run on.
 * A loss is a cause only if it came clearly first, and the job failed soon after. */
static bool was_lost_first(const struct inquest *inquest, const json_t *event)
{
    const struct evidence *evidence = inquest->evidence;
    double clearly_after = time_of(event) + loss_lead_seconds;

    if (!flag_of(event, "lost") || evidence->launcher_status <= 0 ||
        evidence->now < clearly_after || evidence->now > time_of(event) + aftermath_seconds)
        return false;
    AUTO_RANGESET struct rangeset lost = {0};
    JSON_FOREACH (other, inquest->findings) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(other);
        if (time_of(other) >= clearly_after)
            continue;
        if (ranks.count && (is(other, EVENT_KILLED) || is(other, EVENT_SIGNALLED)))
            return false;
        if (flag_of(other, "lost"))
            rangeset_unite(&lost, &ranks);
    }
    return rangeset_size(&lost) < (size_t)inquest->job->rank_count;
}

static void find_failures(struct inquest *inquest)
{
    bool anyone_aborted = false;

    JSON_FOREACH (event, inquest->findings)
        anyone_aborted |= is_deliberate_abort(event);
    JSON_FOREACH (event, inquest->findings) {
        const json_t *end = inquest->ends[strtol(text_or(event, "ranks", ""), NULL, 10)];
        bool has_cause = anyone_aborted || has_failures(inquest);

        if (is_abort(event) || ended_badly_by_itself(event))
            blame(inquest, event, may_follow(event) && has_cause);
        else if (is_clean_exit(event) || was_singled_out(event) ||
                 was_killed_under_script(event, end) || was_lost_first(inquest, event))
            blame(inquest, event, has_cause);
    }
    JSON_FOREACH (failure, json_object_get(inquest->report, "failures")) {
        AUTO_RANGESET struct rangeset ranks = {0};
        range_pile_drain(&inquest->ranks_by_failure[failure_index], &ranks);
        report_set_place(failure, inquest->job, &ranks);
        if (json_object_get(failure, "threads"))
            json_object_set_new(failure, "threads",
                                merge_stacks(json_object_get(failure, "threads")));
    }
}

static void add_unwatched(const struct inquest *inquest, json_t *events)
{
    AUTO_RANGESET struct rangeset ranks = {0};

    for (int rank = 0; rank < inquest->job->rank_count; rank++)
        if (is(inquest->ends[rank], EVENT_EXIT) && !json_object_get(inquest->ends[rank], "code"))
            rangeset_add(&ranks, (uint32_t)rank);
    if (ranks.count)
        json_array_append_new(
            events,
            json_pack("{s:s, s:o, s:s}", "event", EVENT_MISSING, "ranks", json_ranks(&ranks),
                      "reason",
                      "it ended unwatched, perhaps by a crash: cti does not trace debuggers, their "
                      "subjects, set-uid programs or those built with a sanitizer"));
}

/* A rank is shown as it was read, or else as it was when it ended. */
static void place_the_others(struct inquest *inquest)
{
    AUTO_RANGESET struct rangeset others = {0}, placed = {0};
    json_auto_t *events = json_array();

    JSON_FOREACH (event, inquest->evidence->stacks) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(event);
        if (is(event, EVENT_STACK)) {
            rangeset_unite(&placed, &ranks);
            json_array_append(events, event);
        } else if (is(event, EVENT_STATE)) {
            json_array_append(events, event);
        }
    }
    for (size_t i = json_array_size(inquest->findings); i-- > 0;) {
        json_t *finding = json_array_get(inquest->findings, i);
        AUTO_RANGESET struct rangeset ranks = ranks_of(finding), settled = {0};
        rangeset_subtract(&ranks, &placed);
        if (!ranks.count || (is(finding, EVENT_SIGNALLED) && !flag_of(finding, "child") &&
                             !inquest->ends[rangeset_next(&ranks, 0)]))
            continue;
        bool is_last_word = !flag_of(finding, "prompted");
        JSON_FOREACH (stack, is_last_word ? json_object_get(finding, "stacks") : NULL) {
            add_with_ranks(events, stack, &ranks);
            if (!flag_of(stack, "wrapper"))
                rangeset_unite(&settled, &ranks);
        }
        rangeset_unite(&placed, &settled);
    }
    JSON_FOREACH (event,
                  inquest->evidence->stacks ? inquest->evidence->stacks : inquest->findings) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(event), unexplained = {0};
        if (flag_of(event, "absent"))
            rangeset_subtract(&ranks, &placed);
        RANGESET_FOREACH (rank, &ranks)
            if (is(event, EVENT_MISSING) && !inquest->ends[rank])
                rangeset_add(&unexplained, (uint32_t)rank);
        if (unexplained.count)
            add_with_ranks(events, event, &unexplained);
    }
    add_unwatched(inquest, events);
    job_select_ranks(inquest->job, NULL, &others);
    rangeset_subtract(&others, &inquest->blamed);
    report_add_stacks(inquest->report, inquest->job, events, &others);
}

static void set_states(const struct inquest *inquest)
{
    for (int rank = 0; rank < inquest->job->rank_count; rank++) {
        json_t *process = report_process(inquest->report, rank);
        const json_t *end = inquest->ends[rank];
        json_t *code = json_object_get(end, "code");

        if (end || inquest->evidence->launcher_status >= 0)
            json_object_set_new(process, "state",
                                json_string(is(end, EVENT_CRASH)    ? "crashed"
                                            : is(end, EVENT_KILLED) ? "killed"
                                                                    : "exited"));
        if (code)
            json_object_set(process, "exit_code", code);
    }
}

/* The signal that ended the job from outside, or 0. */
static int outside_signal(const struct inquest *inquest)
{
    JSON_FOREACH (event, inquest->findings) {
        if (flag_of(event, "child"))
            continue;
        if (is(event, EVENT_KILLED) || is(event, EVENT_SIGNALLED))
            return (int)number_of(event, "signal");
    }
    return 0;
}

static void set_outcome(const struct inquest *inquest)
{
    json_t *failures = json_object_get(inquest->report, "failures");
    const json_t *first = json_array_get(failures, 0);
    const char *outcome = first ? "failure" : "success";
    int signal = outside_signal(inquest);

    JSON_FOREACH (failure, failures)
        if (text_is(failure, "cause", "fault") || text_is(failure, "cause", "abort"))
            outcome = "crash";
    if (!first && !inquest->evidence->job_succeeded)
        outcome = signal ? "signal" : "failure";
    if (strcmp(outcome, "signal") == 0)
        json_object_set_new(inquest->report, "signal", json_string(signal_name(signal).text));
    json_object_set_new(inquest->report, "outcome", json_string(outcome));
}

json_t *reach_verdict(const struct job *job, const struct evidence *evidence)
{
    struct inquest inquest = {.job = job,
                              .evidence = evidence,
                              .report = report_create(job, "running"),
                              .ends = xcalloc((size_t)job->rank_count, sizeof(json_t *)),
                              .findings = json_array(),
                              .index_by_key = json_object()};

    note_ends(&inquest);
    if (evidence->is_final)
        find_stranded(&inquest);
    gather_findings(&inquest);
    find_failures(&inquest);
    if (has_failures(&inquest) || !evidence->job_succeeded)
        place_the_others(&inquest);
    set_states(&inquest);
    set_outcome(&inquest);
    rangeset_clear(&inquest.blamed);
    rangeset_clear(&inquest.stranded);
    json_decref(inquest.index_by_key);
    free(inquest.ranks_by_failure);
    json_decref(inquest.findings);
    free(inquest.ends);
    return inquest.report;
}

int status_of_first_failure(const json_t *report)
{
    const json_t *first = json_array_get(json_object_get(report, "failures"), 0);
    const char *name = text_of(first ? first : report, "signal");
    int signal;

    if (name && parse_signal(name, &signal) == 0)
        return EXIT_SIGNALLED + signal;
    /* Some programs stop in this way when all is well. */
    if (!first ||
        (flag_of(first, "aborted_job") && json_is_integer(json_object_get(first, "exit_code")) &&
         number_of(first, "exit_code") == 0))
        return 0;
    int status = (unsigned char)number_of(first, "exit_code");
    return status ? status : EXIT_FAILURE;
}
