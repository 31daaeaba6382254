/* gdb runs commands in the foreground, and reads the next only when it is done with one: the rank
 * has stopped, and any commands of its breakpoint have run. So each is followed by a harmless one,
 * whose result marks the end whatever the first one did.
 *
 * A rank is interrupted by SIGSTOP, which it can neither block nor die of. Only we make gdb leave,
 * and only while the rank is stopped, so that it takes its breakpoints out first. */
#include "cli/gdb/node/debugger.h"

#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/gdb/node/inspect.h"
#include "cli/gdb/node/mask.h"
#include "cli/gdb/protocol.h"
#include "cli/shared/loan.h"
#include "cli/shared/procfs.h"
#include "cli/shared/signals.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/proc.h"
#include "common/spawn.h"
#include "common/strv.h"
#include "cti.h"

#define END_TOKEN "000000" /* followed by the serial number */
#define STOP_MESSAGE "received signal SIGSTOP"

enum {
    HALT_SECONDS = 1, /* before gdb's own work is cut short */
    TALK_SECONDS = 1  /* for which output may wait for a stop that it would fold with */
};

enum purpose {
    FOR_USER,
    FOR_ATTACHING,
    FOR_LOCATING,
    FOR_FINDING_CALLS, /* these three are the steps of abandon_calls */
    FOR_LISTING_THREADS,
    FOR_SEARCHING_THREAD,
    FOR_NOTHING /* that we need to hear of */
};

struct order {
    STAILQ_ENTRY(order) list;
    enum purpose purpose;
    char *line;
    long thread; /* that is searched */
};

static void send_end_mark(const struct debugger *debugger)
{
    dprintf(debugger->to_gdb, END_TOKEN "%u-list-features\n", debugger->serial);
}

static void send_first_order(struct debugger *debugger)
{
    debugger->serial++;
    dprintf(debugger->to_gdb, "%s\n", STAILQ_FIRST(&debugger->orders)->line);
    send_end_mark(debugger);
}

/* Takes LINE. */
static void add_order(struct debugger *debugger, enum purpose purpose, char *line)
{
    struct order *order = xcalloc(1, sizeof *order);

    *order = (struct order){.purpose = purpose, .line = line};
    STAILQ_INSERT_TAIL(&debugger->orders, order, list);
    if (order == STAILQ_FIRST(&debugger->orders))
        send_first_order(debugger);
}

/* Takes LINE, which is to come straight after the order that gdb is working on. */
static struct order *follow_up(struct debugger *debugger, enum purpose purpose, char *line)
{
    struct order *order = xcalloc(1, sizeof *order);

    *order = (struct order){.purpose = purpose, .line = line};
    STAILQ_INSERT_AFTER(&debugger->orders, STAILQ_FIRST(&debugger->orders), order, list);
    return order;
}

static void drop_first_order(struct debugger *debugger)
{
    struct order *order = STAILQ_FIRST(&debugger->orders);

    STAILQ_REMOVE_HEAD(&debugger->orders, list);
    free(order->line);
    free(order);
}

/* With no order, gdb speaks of a rank that the user left running in the background. */
static enum purpose current_purpose(const struct debugger *debugger)
{
    if (debugger->phase == PHASE_STARTING)
        return FOR_ATTACHING;
    return STAILQ_EMPTY(&debugger->orders) ? FOR_USER : STAILQ_FIRST(&debugger->orders)->purpose;
}

static char *console_line(const char *command)
{
    AUTO_FREE char *quoted = mi_quote(command, strlen(command));

    return xformat("-interpreter-exec console %s", quoted);
}

/* A function that gdb has called returns to a breakpoint. One that is left unfinished would kill
 * the rank after a detach, so each thread is first put back where it was before the call. */
static void abandon_calls(struct debugger *debugger)
{
    add_order(debugger, FOR_FINDING_CALLS, console_line("maintenance print dummy-frames"));
}

static void follow_abandoning(struct debugger *debugger, const struct mi_record *record)
{
    const struct order *order = STAILQ_FIRST(&debugger->orders);
    const struct mi_value *threads = mi_member(&record->value, "thread-ids");
    size_t level;

    if (order->purpose == FOR_FINDING_CALLS && record->kind == MI_CONSOLE) {
        const struct order *next = STAILQ_NEXT(order, list);
        if (!next || next->purpose != FOR_LISTING_THREADS)
            follow_up(debugger, FOR_LISTING_THREADS, xstrdup("-thread-list-ids"));
    } else if (order->purpose == FOR_LISTING_THREADS && threads) {
        for (size_t i = 0; i < threads->count; i++) {
            long thread = strtol(threads->members[i].text ?: "", NULL, 10);
            char *line = xformat("-stack-list-frames --thread %ld", thread);
            follow_up(debugger, FOR_SEARCHING_THREAD, line)->thread = thread;
        }
    } else if (order->purpose == FOR_SEARCHING_THREAD &&
               inspect_outermost_call(mi_member(&record->value, "stack"), &level)) {
        follow_up(debugger, FOR_NOTHING,
                  xformat("-interpreter-exec --thread %ld --frame %zu console return",
                          order->thread, level));
    }
}

static void notify(struct debugger *debugger, const char *word, const char *rest)
{
    AUTO_FREE char *rank = xformat("%d", debugger->rank);
    AUTO_FREE char *notice = xformat("%s %d\n%s", word, debugger->breakpoints, rest);

    debugger->told = word;
    cti_be_sendNotice(rank, notice, strlen(notice));
}

static bool has_told(const struct debugger *debugger, const char *word)
{
    return debugger->told && strcmp(debugger->told, word) == 0;
}

static void signal_rank(const struct debugger *debugger, int signal)
{
    if (debugger->pidfd >= 0)
        proc_signal(debugger->pidfd, signal);
}

static bool is_served(const struct debugger *debugger)
{
    return debugger->phase > PHASE_UNUSED && debugger->phase < PHASE_LEAVING;
}

static void send_stop(struct debugger *debugger)
{
    signal_rank(debugger, SIGSTOP);
    debugger->halt = HALT_SENT;
}

/* A function that the user calls in the rank runs without gdb saying so. */
static void press_halt(struct debugger *debugger)
{
    if (debugger->halt == HALT_WANTED && current_purpose(debugger) == FOR_USER &&
        (debugger->running || state_letter(debugger->pid) != 't'))
        send_stop(debugger);
}

void debugger_interrupt(struct debugger *debugger)
{
    if (debugger->halt || (!debugger->running && STAILQ_EMPTY(&debugger->orders)))
        return;
    debugger->halt = HALT_WANTED;
    debugger->force_at = now() + HALT_SECONDS;
    press_halt(debugger);
}

/* Tells the front end what has changed, or tells gdb to exit if it is time. */
static void settle(struct debugger *debugger);

void debugger_detach(struct debugger *debugger)
{
    if (!is_served(debugger))
        return;
    debugger->phase = PHASE_LEAVING;
    debugger_interrupt(debugger);
    settle(debugger);
}

void debugger_kill(struct debugger *debugger)
{
    if (!is_served(debugger))
        return;
    debugger->phase = PHASE_LEAVING;
    debugger->has_obeyed = false;
    signal_rank(debugger, SIGKILL);
    proc_signal(debugger->gdb_pidfd, SIGKILL);
}

static void bid_farewell(struct debugger *debugger, const char *word)
{
    AUTO_FREE char *output = debugger_take_output(debugger);

    notify(debugger, word, output);
    debugger_detach(debugger);
}

static void give_up(struct debugger *debugger, const char *reason)
{
    AUTO_FREE char *masked = mask_text(reason, debugger->pid);

    notify(debugger, GDB_LOST, masked);
    debugger_detach(debugger);
}

static void settle(struct debugger *debugger)
{
    if (debugger->phase == PHASE_ATTACHED && debugger->running && !debugger->told)
        notify(debugger, GDB_RUNNING, "");
    if (debugger->running || !STAILQ_EMPTY(&debugger->orders))
        return;

    debugger->stray_stop |= debugger->halt == HALT_SENT;
    debugger->halt = HALT_NONE;
    if (debugger->phase == PHASE_LEAVING && debugger->has_obeyed) {
        debugger->has_obeyed = false;
        abandon_calls(debugger);
    } else if (debugger->phase == PHASE_LEAVING) {
        close_descriptor(&debugger->to_gdb);
    } else if (debugger->fate) {
        bid_farewell(debugger, debugger->fate);
    } else if (debugger->phase != PHASE_STARTING) {
        const char *word = debugger->refused ? GDB_FAILED : GDB_STOPPED;
        debugger->phase = PHASE_ATTACHED;
        if (!has_told(debugger, word))
            notify(debugger, word, "");
    }
}

/* A gdb that is left without us gets SIGHUP, and so detaches. It holds the other end of its own
 * output, so that saying so does not kill it first. */
static int start_gdb(struct debugger *debugger, char *const *command, const char *directory)
{
    int input[2], output[2];

    if (pipe2(input, O_CLOEXEC) < 0)
        return failure("cannot make a pipe: %m");
    AUTO_CLOSE int its_input = input[0];
    debugger->to_gdb = input[1];
    if (pipe2(output, O_CLOEXEC) < 0)
        return failure("cannot make a pipe: %m");
    AUTO_CLOSE int its_output = output[1];
    debugger->from_gdb = output[0];
    fcntl(debugger->from_gdb, F_SETFL, O_NONBLOCK);

    debugger->gdb = spawn(&(struct spawn){.argv = command,
                                          .env = environ,
                                          .directory = directory,
                                          .fds = {its_input, its_output, its_output, output[0]},
                                          .new_session = true,
                                          .blocked_signal = SIGTERM,
                                          .parent_death_signal = SIGHUP});
    if (debugger->gdb < 0)
        return -1;
    debugger->gdb_pidfd = proc_open(debugger->gdb);
    return debugger->gdb_pidfd < 0 ? failure("cannot watch gdb: %m") : 0;
}

static void release(struct debugger *debugger)
{
    while (!STAILQ_EMPTY(&debugger->orders))
        drop_first_order(debugger);
    close_descriptor(&debugger->to_gdb);
    close_descriptor(&debugger->from_gdb);
    close_descriptor(&debugger->gdb_pidfd);
    close_descriptor(&debugger->pidfd);
    close_descriptor(&debugger->loan);
    writer_clear(&debugger->received);
    writer_clear(&debugger->transcript.text);
    free(debugger->exact);
    debugger->exact = NULL;
    debugger->running = false;
    debugger->halt = HALT_NONE;
    debugger->phase = PHASE_GONE;
}

void debugger_start(struct debugger *debugger, char *const *command, const char *directory)
{
    STAILQ_INIT(&debugger->orders);
    debugger->pidfd = proc_open(debugger->pid);
    debugger->phase = PHASE_STARTING;
    if (start_gdb(debugger, command, directory) < 0) {
        notify(debugger, GDB_LOST, error_text());
        release(debugger);
    }
}

/* A rank that is killed while it is stopped stays until its tracer looks, which gdb does not. */
static bool notice_death(struct debugger *debugger)
{
    AUTO_FREE char *death = inspect_death(debugger->pid);

    if (death) {
        transcript_say(&debugger->transcript, death);
        bid_farewell(debugger, GDB_ENDED);
    }
    return death;
}

static void locate(struct debugger *debugger)
{
    if (!debugger->transcript.records)
        add_order(debugger, FOR_LOCATING, xstrdup("-stack-list-frames 0 255"));
}

void debugger_attach(struct debugger *debugger, bool held)
{
    debugger->phase = PHASE_ATTACHING;
    if (notice_death(debugger))
        return;
    debugger->loan = loan_take(debugger->pid);
    add_order(debugger, FOR_ATTACHING, xformat("-target-attach %d", debugger->pid));
    if (!held)
        locate(debugger);
    else if (!debugger->transcript.records) /* so that `list` and `break 42` mean main's file */
        add_order(debugger, FOR_NOTHING, console_line("list main,main"));
}

/* gdb would read the body of `commands` or `define` from its input, and our end mark with it. */
static char *script_line(const struct debugger *debugger, const char *text)
{
    AUTO_FREE char *directory = cti_be_getTmpDir();
    AUTO_FREE char *path = xformat("%s/rank-%d.gdb", directory, debugger->rank);
    AUTO_FREE char *source = xformat("source %s", path);

    if (file_replace(path, text, strlen(text), S_IRUSR) < 0)
        unlink(path);
    return console_line(source);
}

static bool is_detach(const char *command)
{
    regex_t pattern;

    regcomp(&pattern, "^[0-9[:space:]]*(-target-|-interpreter-exec +console +\"?)?det(a|ach?)?\\>",
            REG_EXTENDED | REG_NOSUB);
    bool matches = regexec(&pattern, command, 0, NULL, 0) == 0;
    regfree(&pattern);
    return matches;
}

void debugger_command(struct debugger *debugger, const char *text, int breakpoints)
{
    if (debugger->phase != PHASE_ATTACHED ||
        (STAILQ_EMPTY(&debugger->orders) && notice_death(debugger)))
        return;
    for (; debugger->breakpoints < breakpoints; debugger->breakpoints++) {
        add_order(debugger, FOR_NOTHING, xstrdup("-break-insert -d *0"));
        add_order(debugger, FOR_NOTHING, xformat("-break-delete %d", debugger->breakpoints + 1));
    }
    debugger->told = NULL;
    debugger->refused = false;
    debugger->has_obeyed = true;
    if (is_detach(text))
        abandon_calls(debugger);
    if (strchr(text, '\n'))
        add_order(debugger, FOR_USER, script_line(debugger, text));
    else
        add_order(debugger, FOR_USER,
                  debugger->transcript.records ? xstrdup(text) : console_line(text));
}

bool debugger_is_busy(const struct debugger *debugger)
{
    return debugger->phase == PHASE_STARTING ||
           (is_served(debugger) && !debugger->running && !STAILQ_EMPTY(&debugger->orders));
}

char *debugger_take_output(struct debugger *debugger)
{
    free(debugger->exact);
    debugger->exact = transcript_take(&debugger->transcript, !debugger->running);
    if (has_told(debugger, GDB_TALKING))
        debugger->told = GDB_RUNNING;
    return debugger->transcript.records ? xstrdup(debugger->exact)
                                        : mask_text(debugger->exact, debugger->pid);
}

static void finish_order(struct debugger *debugger)
{
    if (!debugger->repeat || debugger->halt)
        drop_first_order(debugger);
    debugger->repeat = false;
    if (!STAILQ_EMPTY(&debugger->orders))
        send_first_order(debugger);
}

/* A stray stop comes before the rank has run at all, so the command is simply given again. */
static void on_stopped(struct debugger *debugger, const struct mi_value *stop)
{
    const char *signal = mi_text(stop, "signal-name"), *reason = mi_text(stop, "reason");

    debugger->running = false;
    if (reason && starts_with(reason, "exited"))
        debugger->fate = GDB_ENDED;
    if (!signal || strcmp(signal, "SIGSTOP") != 0)
        return;
    if (debugger->halt) {
        if (!debugger->transcript.records)
            transcript_retract(&debugger->transcript, STOP_MESSAGE);
        if (debugger->halt != HALT_SEEN)
            locate(debugger);
        debugger->halt = HALT_SEEN;
    } else if (debugger->stray_stop && !STAILQ_EMPTY(&debugger->orders)) {
        transcript_retract(&debugger->transcript, STOP_MESSAGE);
        debugger->repeat = true;
    }
    debugger->stray_stop = false;
}

static void on_frames(struct debugger *debugger, const struct mi_value *stack)
{
    size_t level;
    AUTO_FREE char *place = inspect_place(stack, &level);

    transcript_say(&debugger->transcript, place);
    add_order(debugger, FOR_NOTHING, xformat("-stack-select-frame %zu", level));
}

static void on_error(struct debugger *debugger, const char *message)
{
    debugger->running = false;
    debugger->refused |= current_purpose(debugger) == FOR_USER;
    if (current_purpose(debugger) == FOR_ATTACHING && is_served(debugger) &&
        !notice_death(debugger)) {
        if (strstr(message, "ptrace"))
            explain_refusal(debugger->pid);
        else
            error_set("%s", message);
        AUTO_FREE char *reason = xformat("gdb cannot attach: %s", error_text());
        give_up(debugger, reason);
    }
}

static void follow(struct debugger *debugger, const struct mi_record *record)
{
    const struct mi_value *results = &record->value;

    /* A breakpoint or watchpoint, whichever record brings it. */
    const char *number = results->members ? mi_text(&results->members[0], "number") : NULL;
    if (number && strtol(number, NULL, 10) > debugger->breakpoints &&
        (record->kind != MI_EXEC && strstr(results->members[0].name ?: "", "pt")))
        debugger->breakpoints = (int)strtol(number, NULL, 10);

    if (mi_is(record, MI_EXEC, "running")) {
        debugger->running = true;
        press_halt(debugger);
    } else if (mi_is(record, MI_EXEC, "stopped")) {
        on_stopped(debugger, results);
    } else if (mi_is(record, MI_RESULT, "error")) {
        on_error(debugger, mi_text(results, "msg") ?: "");
    } else if (mi_is(record, MI_RESULT, "done") && current_purpose(debugger) == FOR_LOCATING) {
        on_frames(debugger, mi_member(results, "stack"));
    } else if (mi_is(record, MI_NOTIFY, "thread-group-started")) {
        debugger->fate = NULL; /* gdb has followed a fork */
    } else if (mi_is(record, MI_NOTIFY, "thread-group-exited") &&
               strcmp(mi_text(results, "id") ?: "", "i1") == 0) {
        AUTO_FREE char *death = inspect_death(debugger->pid);
        debugger->fate = death ? GDB_ENDED : GDB_DETACHED;
    }
}

static void on_line(struct debugger *debugger, const char *line, size_t size)
{
    AUTO_MI_RECORD struct mi_record record;
    enum purpose purpose = current_purpose(debugger);

    mi_parse(&record, line, size);
    if (record.token && starts_with(record.token, END_TOKEN)) {
        if (strtoul(record.token, NULL, 10) == debugger->serial && !STAILQ_EMPTY(&debugger->orders))
            finish_order(debugger);
        return;
    }
    if (purpose == FOR_ATTACHING && !record.kind) {
        free(debugger->exact); /* these may be gdb's last words */
        debugger->exact = xstrndup(line, size - 1);
    }
    if (purpose == FOR_USER || (purpose == FOR_ATTACHING && record.kind == MI_EXEC))
        transcript_add(&debugger->transcript, &record, line, size);
    if (purpose >= FOR_FINDING_CALLS && purpose <= FOR_SEARCHING_THREAD)
        follow_abandoning(debugger, &record);
    follow(debugger, &record);
}

/* Returns whether there may be more. */
static bool read_some(struct debugger *debugger)
{
    struct writer *received = &debugger->received;
    char bytes[1 << 16];
    ssize_t size = read(debugger->from_gdb, bytes, sizeof bytes);
    size_t start = 0, searched = received->size;

    if (size == 0)
        close_descriptor(&debugger->from_gdb);
    if (size <= 0)
        return false;
    put_raw(received, bytes, (size_t)size);
    for (char *end; (end = memchr(received->data + searched, '\n', received->size - searched));) {
        searched = (size_t)(end + 1 - received->data);
        on_line(debugger, received->data + start, searched - start);
        start = searched;
        settle(debugger);
    }
    received->size -= start;
    if (start)
        memmove(received->data, received->data + start, received->size);
    return true;
}

void debugger_read(struct debugger *debugger)
{
    read_some(debugger);
}

void debugger_collect(struct debugger *debugger)
{
    int status = 0;

    while (read_some(debugger))
        continue;
    waitpid(debugger->gdb, &status, 0);
    if (is_served(debugger)) {
        const char *words = debugger->phase == PHASE_ATTACHED ? NULL : debugger->exact;
        AUTO_FREE char *how = WIFSIGNALED(status)
                                  ? xformat("died of %s", signal_name(WTERMSIG(status)).text)
                                  : xformat("exited with status %d", WEXITSTATUS(status));
        AUTO_FREE char *reason = xformat("gdb %s%s%s", how, words ? ": " : "", words ? words : "");
        notify(debugger, GDB_LOST, reason);
    }
    if (debugger->stray_stop || debugger->halt == HALT_SENT)
        signal_rank(debugger, SIGCONT);
    release(debugger);
}

/* What is left when the rank has stopped is gdb's own work: a search, a loop, a shell command. That
 * may also have eaten the end mark. */
static void force_halt(struct debugger *debugger)
{
    if (current_purpose(debugger) != FOR_USER || (debugger->running && debugger->halt != HALT_SEEN))
        return;
    killpg(debugger->gdb, SIGINT);
    send_end_mark(debugger);
    debugger->force_at = now() + HALT_SECONDS;
}

void debugger_tick(struct debugger *debugger)
{
    press_halt(debugger);
    if (debugger->halt && now() >= debugger->force_at)
        force_halt(debugger);
    if (debugger->phase != PHASE_ATTACHED)
        return;
    if (!debugger->running && STAILQ_EMPTY(&debugger->orders))
        notice_death(debugger);
    else if (debugger->running && !has_told(debugger, GDB_TALKING) &&
             transcript_has_news(&debugger->transcript) &&
             now() >= debugger->transcript.since + TALK_SECONDS)
        notify(debugger, GDB_TALKING, "");
}
