/* Watching a job from its release to its end. The nodes hold each rank that ends badly and send a
 * notice; this reads the other ranks, lets the held ones go, and decides when to report. */
#include <poll.h>
#include <signal.h>

#include "cli/ask.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/report/words.h"
#include "cli/run/gather.h"
#include "cli/run/stderr_limit.h"
#include "cli/run/verdict.h"
#include "cli/shared/signals.h"
#include "common/clock.h"

static const double first_inquiry_seconds =
    2; /* when the manager is first asked for the time left */

static const double leave_seconds = 2; /* a node that is slower lets go when its channel closes */

/* A rank that leaves MPI with status 0 is no reason for a launcher to act, and may be none at all.
 * The others count as waiting for it in vain once they have stalled for so many seconds, and this
 * share of the time for which they have done without it. */
static const double desertion_seconds = 2, desertion_share = 0.1;

static void keep_cores(struct watch *watch, json_t *report)
{
    if (!watch->options->core_directory || watch->cores)
        return;
    watch->cores = write_cores(watch->job, watch->options->core_directory, report);
    json_object_set(report, "cores", watch->cores);
}

/* A crash is the first cause, whatever it was that made us look. */
static void set_outcome(json_t *report, const char *outcome, int signal)
{
    if (text_is(report, "outcome", "crash"))
        return;
    json_object_set_new(report, "outcome", json_string(outcome));
    json_object_del(report, "signal");
    if (signal)
        json_object_set_new(report, "signal", json_string(signal_name(signal).text));
}

static void end_with_signal(struct watch *watch, int signal)
{
    read_ranks(watch, true);
    watch->report = current_report(watch, true);
    set_outcome(watch->report, signal == SIGTERM && time_is_up(watch) ? "timeout" : "signal",
                signal);
    watch->status = EXIT_SIGNALLED + signal;
}

/* KIND is the member of the report that gets the SECONDS which have run out. */
static void end_with_timeout(struct watch *watch, const char *kind, double seconds)
{
    read_ranks(watch, true);
    watch->report = current_report(watch, true);
    set_outcome(watch->report, "timeout", 0);
    json_object_set_new(watch->report, kind, json_real(seconds));
    watch->status = EXIT_TIMED_OUT;
}

/* For a job that runs on. A rank that has deserted it is blamed if, when last read, another was in
 * an MPI call. */
static json_t *interim_report(struct watch *watch)
{
    bool is_waited_for = false;

    JSON_FOREACH (event, watch->evidence.stacks)
        is_waited_for |= uses_mpi(event) && mpi_call_in(event);
    return current_report(watch, is_waited_for);
}

/* After a failure that is the launcher's to deal with, and before it learns of it. */
static void keep_evidence(struct watch *watch)
{
    json_auto_t *report = interim_report(watch);
    const json_t *first = json_array_get(json_object_get(report, "failures"), 0);

    if (!first)
        return;
    keep_cores(watch, report);
    if (watch->options->hold) {
        AUTO_FREE char *words = words_failure(report, first);
        double began = now();
        stderr_limit_begin();
        complain("%s", words);
        stderr_limit_end();
        hold_job(watch->job, report, watch->options->hold, watch->signals->fatal);
        /* The job has not been running, so this counts towards neither of its limits. */
        watch->kept_seconds += now() - began;
        watch->stall.last_motion = now();
    }
}

static void mark_those_killed_alone(struct watch *watch)
{
    json_t *notices = watch->evidence.notices;
    AUTO_RANGESET struct rangeset untouched = {0};

    job_select_ranks(watch->job, NULL, &untouched);
    JSON_FOREACH (notice, notices) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(notice);
        if (!flag_of(notice, "child"))
            rangeset_subtract(&untouched, &ranks);
    }
    JSON_FOREACH (notice, untouched.count && !time_is_up(watch) ? notices : NULL)
        json_object_set_new(notice, "alone", json_true());
}

static void release_held(struct watch *watch)
{
    if (watch->held.count)
        json_decref(probe_ask(watch->job, &watch->held, json_pack("{s:s}", "ask", ASK_RESUME),
                              ASK_SECONDS));
    rangeset_clear(&watch->held);
    watch->review = NEVER;
}

/* A verdict costs as much as the job is large, and a job's ranks may all exit in turn. */
static bool has_crashed(struct watch *watch)
{
    if (!rangeset_overlaps(&watch->held, &watch->crashed))
        return false;
    json_auto_t *report = current_report(watch, false);
    return text_is(report, "outcome", "crash");
}

/* A crash ends the job. After any other bad end, that is up to the launcher. */
static void review_held(struct watch *watch)
{
    bool is_first = !watch->reviewed;

    name_evidence(watch);
    bool crashed = has_crashed(watch);
    if (is_first || crashed)
        read_ranks(watch, crashed);
    if (is_first) {
        mark_those_killed_alone(watch);
        crashed = has_crashed(watch);
    }
    watch->reviewed = true;
    if (crashed) {
        watch->report = current_report(watch, true);
        return;
    }
    if (is_first) {
        keep_evidence(watch);
        watch->note = now() + lone_failure_seconds;
    }
    release_held(watch);
}

static void note_failure(struct watch *watch)
{
    watch->note = NEVER;
    if (watch->noted)
        return;
    if (!watch->reviewed)
        read_ranks(watch, false);
    json_auto_t *report = interim_report(watch);
    const json_t *first = json_array_get(json_object_get(report, "failures"), 0);
    if (!first)
        return;
    AUTO_FREE char *words = words_failure(report, first);
    watch->noted = true;
    stderr_limit_begin();
    complain("%s; the job runs on", words);
    stderr_limit_end();
}

/* The job has stalled since a rank deserted it. As ever, only a crash ends it. */
static void review_desertion(struct watch *watch)
{
    read_ranks(watch, false);
    json_auto_t *report = interim_report(watch);

    watch->desertion_checked_at = now();
    if (!json_array_size(json_object_get(report, "failures")))
        return;
    if (text_is(report, "outcome", "crash"))
        watch->report = json_incref(report);
    else if (watch->note == NEVER)
        watch->note = now();
    watch->deserted_at = 0;
}

static void look_for_stall(struct watch *watch)
{
    double limit = watch->options->stall ? watch->options->stall : NEVER;
    double patience = watch->deserted_at
                          ? desertion_seconds + desertion_share * (now() - watch->deserted_at)
                          : NEVER;

    watch->stall.next_look = NEVER;
    if (earlier(limit, patience) == NEVER)
        return;
    double still = stall_look(&watch->stall, watch->job, &watch->ended, earlier(limit, patience));
    if (still >= limit)
        end_with_timeout(watch, "stall", limit);
    else if (earlier(still, now() - watch->desertion_checked_at) >= patience)
        review_desertion(watch);
}

/* Asks again when the end is near, since a limit can be extended. */
static void inquire_after_allocation(struct watch *watch)
{
    double left;

    watch->inquiry = NEVER;
    if (cti_getAppTimeLeft(watch->job->app, &left) != 0)
        return;
    watch->allocation_end = left < 0 ? NEVER : now() + left;
    if (left < 0 || left > allocation_margin_seconds + 1) {
        watch->inquiry = watch->allocation_end - allocation_margin_seconds;
        return;
    }
    watch->inquiry = watch->allocation_end + allocation_margin_seconds;
    if (watch->reviewed)
        return; /* the stacks from the time of a failure say more */
    read_ranks(watch, false);
    json_auto_t *report = current_report(watch, false);
    set_outcome(report, "running", 0);
    json_object_set_new(report, "allocation_ending", json_true());
    save_report(watch->options, report);
}

static void warn_of_loss(struct watch *watch)
{
    watch->warning = NEVER;
    stderr_limit_begin();
    complain(watch->options->strict ? "%s" : "warning: %s; the job runs on", watch->loss);
    stderr_limit_end();
    if (watch->options->strict)
        watch->status = EXIT_OUR_FAULT;
}

static bool is_ending(const struct watch *watch)
{
    return watch->report || watch->status;
}

static double time_limit(const struct watch *watch)
{
    double timeout = watch->options->timeout;
    return timeout ? watch->started + watch->kept_seconds + timeout : NEVER;
}

static void meet_deadlines(struct watch *watch, double limit)
{
    double moment = now();

    if (moment >= watch->review)
        review_held(watch);
    else if (moment >= limit)
        end_with_timeout(watch, "limit", watch->options->timeout);
    else if (moment >= watch->warning)
        warn_of_loss(watch);
    else if (moment >= watch->note)
        note_failure(watch);
    else if (moment >= watch->inquiry)
        inquire_after_allocation(watch);
    else if (moment >= watch->stall.next_look)
        look_for_stall(watch);
}

/* Returns when the job has ended, or is to be ended. */
static void follow(struct watch *watch, const struct run_signals *signals)
{
    enum {
        NOTICES,
        JOB_END,
        FATAL,
        FORWARDED
    };
    AUTO_CLOSE int notices = watch->job->probe ? cti_getToolDescriptor(watch->job->probe) : -1;
    AUTO_CLOSE int job_end = cti_getAppDescriptor(watch->job->app);

    while (!is_ending(watch) && job_end >= 0) {
        struct pollfd fds[] = {[NOTICES] = {notices, POLLIN, 0},
                               [JOB_END] = {job_end, POLLIN, 0},
                               [FATAL] = {signals->fatal, POLLIN, 0},
                               [FORWARDED] = {signals->forwarded, POLLIN, 0}};
        double next =
            earlier(earlier(time_limit(watch), earlier(watch->review, watch->stall.next_look)),
                    earlier(watch->warning, earlier(watch->note, watch->inquiry)));

        poll(fds, COUNT_OF(fds), milliseconds_until(next));
        if (fds[NOTICES].revents && take_notices(watch) < 0) {
            lose_watch(watch, NULL, error_text());
            close_descriptor(&notices);
        }
        if (fds[FORWARDED].revents)
            cti_signalRanks(watch->job->app, NULL, take_signal(signals->forwarded));
        if (fds[FATAL].revents)
            end_with_signal(watch, take_signal(signals->fatal));
        else if (fds[JOB_END].revents)
            return;
        else
            meet_deadlines(watch, time_limit(watch));
    }
}

static json_t *watch_question(const struct run_options *options)
{
    json_t *question = view_question(&options->view, ASK_WATCH);
    bool cores = options->core_directory != NULL;

    json_object_update_new(question, json_pack("{s:b, s:f}", "cores", cores, "hold",
                                               options->hold + (cores ? CORE_SECONDS : 0)));
    return question;
}

static void begin(struct watch *watch, const struct run_signals *signals)
{
    if (probe_start(watch->job) < 0)
        lose_watch(watch, NULL, error_text());
    json_auto_t *refusals =
        watch->job->probe ? probe_ask(watch->job, NULL, watch_question(watch->options), ASK_SECONDS)
                          : NULL;
    JSON_FOREACH (refusal, refusals) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(refusal);
        lose_watch(watch, &ranks, text_or(refusal, "reason", ""));
    }
    if (watch->loss)
        warn_of_loss(watch);
    drop_early_signals(signals);
    if (!is_ending(watch) && cti_releaseAppBarrier(watch->job->app) != 0 && !watch->loss) {
        lose_watch(watch, NULL, cti_error_str());
        warn_of_loss(watch);
    }
    watch->started = now();
    watch->inquiry = watch->started + first_inquiry_seconds;
    watch->stall.last_motion = watch->started;
    watch->stall.next_look = watch->options->stall && watch->job->probe ? watch->started : NEVER;
}

static void leave(const struct watch *watch)
{
    if (watch->job->probe)
        json_decref(
            probe_ask(watch->job, NULL, json_pack("{s:s}", "ask", ASK_LEAVE), leave_seconds));
}

/* Ranks that crashed go first, so that they dump core and the launcher learns of them. */
static int end_job(struct watch *watch)
{
    int status = -1;

    progress_begin("ending the job");
    leave(watch);
    if (cti_endApp(watch->job->app, watch->options->grace) != 0 ||
        cti_waitApp(watch->job->app, 0, &status) != 0)
        complain("%s", cti_error_str());
    progress_end();
    return status;
}

/* A launcher gives the highest status, which may be that of a rank that was only killed. */
static int final_status(const json_t *report, int launcher_status)
{
    int signal = launcher_status % EXIT_SIGNALLED; /* Hydra gives it bare */
    bool says_little = launcher_status <= 0 || signal == SIGTERM || signal == SIGKILL;

    if (text_is(report, "outcome", "timeout"))
        return EXIT_TIMED_OUT;
    return says_little && status_of_first_failure(report) ? status_of_first_failure(report)
                                                          : launcher_status;
}

static int conclude(struct watch *watch)
{
    struct evidence *evidence = &watch->evidence;

    if (cti_waitApp(watch->job->app, CTI_NO_LIMIT, &evidence->launcher_status) != 0) {
        complain("%s", cti_error_str());
        return EXIT_OUR_FAULT;
    }
    take_notices(watch);
    /* Hydra exits as soon as it has sent its kills, so ranks can outlive their launcher. */
    bool some_remain =
        rangeset_size(&watch->ended) < (size_t)watch->job->rank_count && !watch->loss;
    if (some_remain && !watch->reviewed)
        read_ranks(watch, true);
    evidence->job_succeeded = evidence->launcher_status == 0 && !watch->any_killed;
    if (!evidence->job_succeeded || watch->reviewed || watch->held.count || watch->left_mpi.count)
        name_evidence(watch);
    if (some_remain || watch->held.count)
        leave(watch);
    json_auto_t *report = current_report(watch, true);
    if (time_is_up(watch) && !evidence->job_succeeded &&
        !json_array_size(json_object_get(report, "failures")))
        set_outcome(report, "timeout", 0);
    int status = final_status(report, evidence->launcher_status);
    json_object_set_new(report, "status", json_integer(status));
    publish_report(watch->options, report);
    return status;
}

int run_watched(struct job *job, const struct run_options *options,
                const struct run_signals *signals)
{
    struct watch watch = {.job = job,
                          .options = options,
                          .signals = signals,
                          .evidence = {.notices = json_array(), .launcher_status = -1},
                          .names = json_object(),
                          .allocation_end = NEVER,
                          .review = NEVER,
                          .warning = NEVER,
                          .note = NEVER};
    int status;

    begin(&watch, signals);
    follow(&watch, signals);
    if (watch.report) {
        keep_cores(&watch, watch.report);
        publish_report(options, watch.report);
        if (options->hold && watch.status < EXIT_SIGNALLED)
            hold_job(job, watch.report, options->hold, signals->fatal);
    }
    if (is_ending(&watch)) {
        int launcher_status = end_job(&watch);
        status = watch.status ? watch.status : final_status(watch.report, launcher_status);
    } else {
        status = conclude(&watch);
    }
    json_decref(watch.report);
    json_decref(watch.cores);
    json_decref(watch.evidence.notices);
    json_decref(watch.evidence.stacks);
    rangeset_clear(&watch.ended);
    rangeset_clear(&watch.held);
    rangeset_clear(&watch.crashed);
    rangeset_clear(&watch.left_mpi);
    json_decref(watch.names);
    free(watch.loss);
    return status;
}
