#include "cli/gdb/debugging.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/ask.h"
#include "cli/gdb/protocol.h"
#include "cli/gdb/show.h"
#include "cli/output.h"
#include "cli/shared/signals.h"
#include "common/clock.h"
#include "common/strv.h"

enum {
    LAUNCHER_LAG_SECONDS = 3,
    NEWS_SECONDS = 1,       /* for which news waits for more of its kind, while a command runs */
    INTERRUPT_SECONDS = 30, /* for a rank to stop */
};

struct rangeset ranks_common(const struct rangeset *a, const struct rangeset *b)
{
    struct rangeset common = {0};

    rangeset_unite(&common, a);
    rangeset_intersect(&common, b);
    return common;
}

struct rangeset debugging_stopped(const struct debugging *debugging)
{
    struct rangeset stopped = {0};

    rangeset_unite(&stopped, &debugging->live);
    rangeset_subtract(&stopped, &debugging->busy);
    rangeset_subtract(&stopped, &debugging->running);
    return stopped;
}

bool debugging_has_news(const struct debugging *debugging)
{
    return debugging->unread.count || debugging->farewells.count;
}

static void note_news(struct debugging *debugging)
{
    if (!debugging_has_news(debugging))
        debugging->news_at = now();
}

static void mark_stopped(struct debugging *debugging, const struct rangeset *ranks)
{
    rangeset_subtract(&debugging->busy, ranks);
    rangeset_subtract(&debugging->running, ranks);
    debugging->changed_at = now();
}

/* Moves RANKS to FATE, which is one of the sets of those that have gone. */
static void mark_gone(struct debugging *debugging, const struct rangeset *ranks,
                      struct rangeset *fate, const char *text)
{
    AUTO_RANGESET struct rangeset going = ranks_common(ranks, &debugging->live);
    enum farewell kind = fate == &debugging->lost ? FAREWELL_LOSS : FAREWELL_OUTPUT;

    if (!going.count)
        return;
    note_news(debugging);
    mark_stopped(debugging, &going);
    rangeset_subtract(&debugging->live, &going);
    rangeset_subtract(&debugging->unread, &going);
    rangeset_unite(fate, &going);
    fold_add(&debugging->farewells, fold_text(kind, 0, text), &going);
}

void debugging_lose(struct debugging *debugging, const struct rangeset *ranks, const char *reason)
{
    mark_gone(debugging, ranks, &debugging->lost, reason);
}

void debugging_release(struct debugging *debugging)
{
    if (debugging->held && cti_releaseAppBarrier(debugging->job.app) != 0)
        complain("%s", cti_error_str());
    debugging->held = false;
}

static void take_notice(struct debugging *debugging, const cti_reply_t *notice)
{
    AUTO_RANGESET struct rangeset ranks = {0};
    const char *word = notice->data;
    char *rest;
    long breakpoints = strtol(word + strcspn(word, " "), &rest, 10);

    rest += *rest == '\n';
    rangeset_parse(&ranks, notice->ranks);
    rangeset_intersect(&ranks, &debugging->live);
    if (breakpoints > debugging->breakpoints)
        debugging->breakpoints = (int)breakpoints;

    if (starts_with(word, GDB_ENDED)) {
        mark_gone(debugging, &ranks, &debugging->ended, rest);
    } else if (starts_with(word, GDB_DETACHED)) {
        mark_gone(debugging, &ranks, &debugging->detached, rest);
    } else if (starts_with(word, GDB_LOST)) {
        debugging_lose(debugging, &ranks, rest);
    } else if (starts_with(word, GDB_RUNNING) || starts_with(word, GDB_TALKING)) {
        rangeset_subtract(&debugging->busy, &ranks);
        rangeset_unite(&debugging->running, &ranks);
        debugging_release(debugging);
    } else {
        mark_stopped(debugging, &ranks);
        debugging->refused |= starts_with(word, GDB_FAILED);
    }
    rangeset_intersect(&ranks, &debugging->live);
    if (debugging->records || !starts_with(word, GDB_RUNNING)) {
        note_news(debugging);
        rangeset_unite(&debugging->unread, &ranks);
    }
}

/* The end of a job takes its nodes' programs with it, which is no fault. */
static void mark_absent(struct debugging *debugging, const struct rangeset *ranks,
                        const char *reason)
{
    if (!rangeset_overlaps(ranks, &debugging->live))
        return;
    AUTO_FREE char *kept = xstrdup(reason);
    /* A manager can end our daemons with the job's last rank, a moment before its launcher. */
    bool last = rangeset_size(ranks) >= rangeset_size(&debugging->live) || debugging->ended.count;
    if (cti_waitApp(debugging->job.app, last ? LAUNCHER_LAG_SECONDS : 0, NULL) == 0)
        mark_gone(debugging, ranks, &debugging->ended,
                  debugging->records ? "=cti-job-ended\n" : "The job has ended.\n");
    else
        debugging_lose(debugging, ranks, kept);
}

static void take_absences(struct debugging *debugging, const cti_replyList_t *list)
{
    for (int i = 0; i < list->numAbsences; i++) {
        AUTO_RANGESET struct rangeset ranks = {0};
        rangeset_parse(&ranks, list->absences[i].ranks);
        mark_absent(debugging, &ranks, list->absences[i].reason);
    }
}

static void take_notices(struct debugging *debugging)
{
    AUTO_REPLIES cti_replyList_t *list = cti_readToolNotices(debugging->tool, 0);

    if (!list) {
        mark_absent(debugging, &debugging->live, cti_error_str());
        close_descriptor(&debugging->notices);
        return;
    }
    for (int i = 0; i < list->numReplies; i++)
        take_notice(debugging, &list->replies[i]);
    take_absences(debugging, list);
}

cti_replyList_t *debugging_ask(struct debugging *debugging, const struct rangeset *ranks,
                               const char *word, const char *operand)
{
    AUTO_FREE char *set = rangeset_format(ranks);
    AUTO_FREE char *question = xformat("%s %s", word, operand);

    if (!ranks->count)
        return NULL;
    cti_replyList_t *list =
        cti_askTool(debugging->tool, set, question, strlen(question), ASK_SECONDS);
    if (!list)
        mark_absent(debugging, ranks, cti_error_str());
    if (list && list->numAbsences) {
        take_notices(debugging); /* they may have said why */
        take_absences(debugging, list);
    }
    return list;
}

void debugging_tell(struct debugging *debugging, const struct rangeset *ranks, const char *word,
                    const char *operand)
{
    cti_replyList_t *list = debugging_ask(debugging, ranks, word, operand);

    replies_clear(&list);
}

bool debugging_listen(struct debugging *debugging, int input, double deadline)
{
    struct pollfd fds[] = {
        {debugging->notices, POLLIN, 0}, {debugging->signals, POLLIN, 0}, {input, POLLIN, 0}};

    poll(fds, COUNT_OF(fds), milliseconds_until(deadline));
    if (fds[0].revents)
        take_notices(debugging);
    int signal = fds[1].revents ? take_signal(debugging->signals) : 0;
    if (signal == SIGINT) {
        debugging->interrupted = true;
    } else if (signal) {
        debugging->fatal_signal = signal;
        debugging->quitting = true;
    }
    return fds[2].revents;
}

void debugging_send(struct debugging *debugging, const struct rangeset *ranks, const char *text)
{
    if (debugging->aligned < debugging->breakpoints) {
        AUTO_FREE char *number = xformat("%d", debugging->breakpoints);
        debugging->aligned = debugging->breakpoints;
        debugging_tell(debugging, &debugging->live, GDB_ALIGN, number);
    }
    AUTO_RANGESET struct rangeset able = ranks_common(ranks, &debugging->live);
    rangeset_unite(&debugging->busy, &able);
    debugging_tell(debugging, &able, GDB_COMMAND, text);
}

static bool any_unsettled(const struct debugging *debugging, const struct rangeset *ranks)
{
    return rangeset_overlaps(ranks, &debugging->busy) ||
           rangeset_overlaps(ranks, &debugging->running);
}

void debugging_interrupt(struct debugging *debugging, const struct rangeset *ranks)
{
    AUTO_RANGESET struct rangeset live = ranks_common(ranks, &debugging->live);
    double deadline = now() + INTERRUPT_SECONDS;

    debugging->interrupted = false;
    debugging_tell(debugging, &live, GDB_INTERRUPT, "");
    while (any_unsettled(debugging, &live) && !debugging->interrupted && !debugging->quitting &&
           now() < deadline)
        debugging_listen(debugging, -1, deadline);
    debugging->interrupted = false;
}

/* Returns whether a signal has ended the wait. */
static bool heed_signals(struct debugging *debugging)
{
    bool interrupted = debugging->interrupted;

    if (interrupted) {
        show_interrupt(debugging);
        debugging_interrupt(debugging, &debugging->live);
    }
    return interrupted || debugging->quitting;
}

void debugging_await_gdbs(struct debugging *debugging, const struct rangeset *ranks)
{
    while (rangeset_overlaps(ranks, &debugging->busy) && !heed_signals(debugging))
        debugging_listen(debugging, -1, NEVER);
}

/* What stopped ranks have said is kept for the end, when it can be folded with the others'. */
void debugging_await(struct debugging *debugging, const struct rangeset *ranks)
{
    debugging_await_gdbs(debugging, ranks);
    debugging->changed_at = now();
    while (any_unsettled(debugging, ranks) && !heed_signals(debugging)) {
        AUTO_RANGESET struct rangeset stopped = debugging_stopped(debugging);
        bool has_news = debugging->farewells.count ||
                        rangeset_overlaps(&debugging->unread, &debugging->running);
        double give_up_at = stopped.count ? debugging->changed_at + debugging->patience : NEVER;
        double show_at =
            has_news ? fmax(debugging->news_at, debugging->changed_at) + NEWS_SECONDS : NEVER;

        if (now() >= give_up_at)
            return;
        if (now() >= show_at)
            show_news(debugging, &debugging->running);
        else
            debugging_listen(debugging, -1, earlier(give_up_at, show_at));
    }
}

/* The launcher may have output still to pass on, or ranks that were given their freedom. */
static void await_job(struct debugging *debugging)
{
    AUTO_CLOSE int end = cti_getAppDescriptor(debugging->job.app);
    bool is_due = debugging->detached.count ||
                  rangeset_size(&debugging->ended) == (size_t)debugging->job.rank_count;
    double deadline = is_due ? NEVER : now() + debugging->patience;

    if (debugging->detached.count)
        debugging_release(debugging);
    progress_begin("waiting for the job to end; Ctrl-C ends it");
    while (end >= 0 && !debugging->interrupted && !debugging->fatal_signal && now() < deadline &&
           !debugging_listen(debugging, end, deadline))
        continue;
    progress_end();
}

void debugging_close(struct debugging *debugging)
{
    struct rangeset *sets[] = {&debugging->live,  &debugging->busy,     &debugging->running,
                               &debugging->ended, &debugging->detached, &debugging->lost,
                               &debugging->focus, &debugging->unread};

    if (debugging->launched && !debugging->live.count &&
        (debugging->ended.count || debugging->detached.count))
        await_job(debugging);
    /* With their scripts, which would go on to their next commands. */
    if (debugging->launched && debugging->live.count) {
        AUTO_FREE char *live = rangeset_format(&debugging->live);
        cti_signalRanks(debugging->job.app, live, SIGKILL);
    }
    if (debugging->tool)
        debugging_tell(debugging, &debugging->live, debugging->launched ? GDB_KILL : GDB_DETACH,
                       "");
    if (debugging->tool && !debugging->launched)
        show_farewells(debugging);
    job_close(&debugging->job);
    close_descriptor(&debugging->notices);
    fold_clear(&debugging->farewells);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        rangeset_clear(sets[i]);
}
