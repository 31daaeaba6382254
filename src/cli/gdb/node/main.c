/* cti-gdb: runs a gdb on each chosen rank of a node, for a front end that speaks ../protocol.h.
 *
 *   cti-gdb [--mi] [--directory DIRECTORY] [GDB [ARGUMENT...]]
 */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/gdb/node/debugger.h"
#include "cli/gdb/node/symbol_cache.h"
#include "cli/gdb/protocol.h"
#include "cli/shared/signals.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/proc.h"
#include "common/rangeset.h"
#include "common/spawn.h"
#include "common/strv.h"
#include "cti.h"

#define TICK_SECONDS 0.25

enum {
    LEAVE_SECONDS = 5 /* half of the time that a tool daemon has to end in */
};

static struct {
    char *const *gdb;
    const char *directory;
    struct debugger *debuggers;
    size_t count;
    bool held;
    int breakpoints;
    struct debugger *scout; /* attaches ahead of the others, to read the symbols for them */
    cti_question_t **waiting;
    size_t waiting_count;
} node;

#define DEBUGGER_FOREACH(debugger)                                                             \
    for (struct debugger *debugger = node.debuggers; (debugger) < node.debuggers + node.count; \
         (debugger)++)

static bool has_gdb(const struct debugger *debugger)
{
    return debugger->phase != PHASE_UNUSED && debugger->phase != PHASE_GONE;
}

static char **gdb_command(bool is_follower)
{
    static const char *const settings[] = {
        "set confirm off",
        "set width 0",
        "set height 0",
        "set print thread-events off",
        "set print inferior-events off",
        "set unwindonsignal on", /* an interrupted call must not stay on the rank's stack */
        "handle SIGSTOP stop print nopass",
        "handle SIGCONT nostop noprint pass"};
    char **command = NULL;

    strv_extend(&command, node.gdb);
    strv_extend(&command, STRV("--quiet", "--interpreter=mi"));
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        strv_extend(&command, STRV("-ex", settings[i]));
    if (node.scout)
        symbol_cache_add_options(&command, is_follower);
    return command;
}

static void start_debuggers(const struct rangeset *ranks)
{
    DEBUGGER_FOREACH (debugger) {
        if (debugger->phase != PHASE_UNUSED || !rangeset_contains(ranks, (uint32_t)debugger->rank))
            continue;
        if (!node.scout && rangeset_size(ranks) >= SYMBOL_CACHE_RANKS)
            node.scout = debugger;
        AUTO_STRV char **command = gdb_command(debugger != node.scout);
        debugger_start(debugger, command, node.directory);
    }
    if (node.scout && node.scout->phase == PHASE_STARTING) {
        symbol_cache_unpack(node.scout->pid);
        debugger_attach(node.scout, node.held);
    }
}

static void attach_followers(void)
{
    if (node.scout && node.scout->phase == PHASE_ATTACHING)
        return;
    DEBUGGER_FOREACH (debugger)
        if (debugger->phase == PHASE_STARTING)
            debugger_attach(debugger, node.held);
}

static void reply(const cti_question_t *question, const struct debugger *debugger, const char *text)
{
    AUTO_FREE char *rank = xformat("%d", debugger->rank);

    if (text && *text)
        cti_be_reply(question, rank, text, strlen(text));
}

static bool asks(const cti_question_t *question, const char *word)
{
    size_t length = strlen(word);

    return strncmp(question->data, word, length) == 0 &&
           (question->data[length] == ' ' || question->data[length] == '\0');
}

static const char *operand_of(const cti_question_t *question)
{
    const char *space = strchr(question->data, ' ');

    return space ? space + 1 : "";
}

static void begin_answer(const cti_question_t *question)
{
    AUTO_RANGESET struct rangeset ranks = {0};

    rangeset_parse(&ranks, question->ranks);
    if (asks(question, GDB_CHECK)) {
        AUTO_FREE char *path = path_search(node.gdb[0], getenv("PATH"), "/", X_OK);
        if (!path)
            cti_be_reply(question, question->ranks, "not found", strlen("not found"));
    } else if (asks(question, GDB_ATTACH)) {
        node.held = strcmp(operand_of(question), "held") == 0;
        start_debuggers(&ranks);
    } else if (asks(question, GDB_ALIGN)) {
        node.breakpoints = (int)strtol(operand_of(question), NULL, 10);
    }
    attach_followers();

    DEBUGGER_FOREACH (debugger) {
        if (!has_gdb(debugger) || !rangeset_contains(&ranks, (uint32_t)debugger->rank))
            continue;
        if (asks(question, GDB_COMMAND))
            debugger_command(debugger, operand_of(question), node.breakpoints);
        else if (asks(question, GDB_INTERRUPT))
            debugger_interrupt(debugger);
        else if (asks(question, GDB_EXACT))
            reply(question, debugger, debugger->exact);
        else if (asks(question, GDB_DETACH))
            debugger_detach(debugger);
        else if (asks(question, GDB_KILL))
            debugger_kill(debugger);
    }
}

/* Returns false while the answer has to wait for a gdb. */
static bool finish_answer(const cti_question_t *question)
{
    AUTO_RANGESET struct rangeset ranks = {0};
    bool is_output = asks(question, GDB_OUTPUT);
    bool is_leave = asks(question, GDB_DETACH) || asks(question, GDB_KILL);
    bool waits = is_output && strcmp(operand_of(question), "now") != 0;

    rangeset_parse(&ranks, question->ranks);
    DEBUGGER_FOREACH (debugger)
        if (rangeset_contains(&ranks, (uint32_t)debugger->rank) &&
            ((is_leave && has_gdb(debugger)) || (waits && debugger_is_busy(debugger))))
            return false;
    DEBUGGER_FOREACH (debugger) {
        if (is_output && has_gdb(debugger) && rangeset_contains(&ranks, (uint32_t)debugger->rank)) {
            AUTO_FREE char *output = debugger_take_output(debugger);
            reply(question, debugger, output);
        }
    }
    cti_be_finishAnswer(question);
    return true;
}

static void finish_answers(void)
{
    size_t kept = 0;

    for (size_t i = 0; i < node.waiting_count; i++) {
        if (finish_answer(node.waiting[i]))
            free(node.waiting[i]);
        else
            node.waiting[kept++] = node.waiting[i];
    }
    node.waiting_count = kept;
}

/* Returns false once the front end has gone. */
static bool take_question(void)
{
    cti_question_t *question = cti_be_readQuestion();

    if (!question)
        return false;
    begin_answer(question);
    node.waiting = xrealloc(node.waiting, node.waiting_count + 1, sizeof *node.waiting);
    node.waiting[node.waiting_count++] = question;
    return true;
}

static size_t count_gdbs(void)
{
    size_t count = 0;

    DEBUGGER_FOREACH (debugger)
        count += has_gdb(debugger);
    return count;
}

/* Waits for something to do, and does it. Returns false when it is time to end. */
static bool serve(int channel)
{
    static double next_tick;
    AUTO_FREE struct pollfd *fds = xcalloc(1 + 2 * node.count, sizeof *fds);
    struct pollfd *next = fds;

    *next++ = (struct pollfd){channel, POLLIN, 0};
    DEBUGGER_FOREACH (debugger) {
        *next++ = (struct pollfd){debugger->from_gdb, POLLIN, 0};
        *next++ = (struct pollfd){debugger->gdb_pidfd, POLLIN, 0};
    }
    poll(fds, (nfds_t)(next - fds), count_gdbs() ? milliseconds_until(next_tick) : -1);

    bool ticks = now() >= next_tick;
    next_tick = ticks ? now() + TICK_SECONDS : next_tick;
    next = fds + 1;
    DEBUGGER_FOREACH (debugger) {
        if (next[1].revents)
            debugger_collect(debugger);
        else if (next[0].revents)
            debugger_read(debugger);
        if (ticks && has_gdb(debugger))
            debugger_tick(debugger);
        next += 2;
    }
    if (fds[0].revents && !take_question())
        return false;
    attach_followers();
    finish_answers();
    return true;
}

/* A gdb that is still there afterwards gets SIGHUP as we exit. */
static void leave(void)
{
    double deadline = now() + LEAVE_SECONDS;

    DEBUGGER_FOREACH (debugger)
        debugger_detach(debugger);
    while (count_gdbs() && now() < deadline)
        serve(-1);
}

static int load_ranks(bool records)
{
    cti_pidList_t *ranks = cti_be_findAppPids();

    if (!ranks)
        return -1;
    for (int i = 0; i < ranks->numPids; i++)
        *APPEND(node.debuggers, node.count) = (struct debugger){.rank = ranks->pids[i].rank,
                                                                .pid = ranks->pids[i].pid,
                                                                .pidfd = -1,
                                                                .loan = -1,
                                                                .gdb_pidfd = -1,
                                                                .to_gdb = -1,
                                                                .from_gdb = -1,
                                                                .transcript.records = records};
    cti_be_destroyPidList(ranks);
    return 0;
}

int main(int argc, char **argv)
{
    static char *const plain_gdb[] = {"gdb", NULL};
    block_node_signals();
    int channel = cti_be_getChannelDescriptor();
    bool records = false;
    int at = 1;

    for (; at < argc && argv[at][0] == '-'; at++) {
        if (strcmp(argv[at], "--mi") == 0)
            records = true;
        else if (strcmp(argv[at], "--directory") == 0 && ++at < argc && access(argv[at], X_OK) == 0)
            node.directory = argv[at];
    }
    node.gdb = at < argc ? argv + at : plain_gdb;
    if (channel < 0 || load_ranks(records) < 0) {
        fputs(GDB_HELPER ": `cti gdb`, or another tool, starts this on a job's nodes\n", stderr);
        return EXIT_FAILURE;
    }
    unsetenv("DEBUGINFOD_URLS"); /* or every rank would fetch the same files */
    spawn_raise_descriptor_limit();
    while (serve(channel))
        continue;
    leave();
    return EXIT_SUCCESS;
}
