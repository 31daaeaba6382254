/* A node's ranks, their startup barrier, and the faults put into it. */
#include <err.h>
#include <event2/bufferevent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "common/rangeset.h"
#include "rank_link.h"
#include "shepherd.h"

struct rank {
    int number, link;
    pid_t pid;
    const struct command *command;
    struct event *question;
    struct stream *output, *errors;
    int escapes; /* stops still to be undone */
    bool late, in_init, at_barrier, arrived, ended;
};

static struct rank *ranks;
static size_t rank_count;
static bool continued; /* whether SIGCONT has been sent */

static enum stop_place stop_place(void)
{
    static const char *const names[] = {[STOP_CTOR] = "ctor",
                                        [STOP_INIT] = "init",
                                        [STOP_EXEC] = "exec",
                                        [STOP_PRELOAD] = "preload"};
    for (size_t place = 0; setting("STOP") && place < COUNT_OF(names); place++)
        if (strcmp(setting("STOP"), names[place]) == 0)
            return place;
    return STOP_CTOR;
}

static bool has_fault(const struct rank *rank, const char *fault)
{
    AUTO_RANGESET struct rangeset set = {0};
    return setting(fault) && rangeset_parse(&set, setting(fault)) == 0 &&
           rangeset_contains(&set, (uint32_t)rank->number);
}

static void answer(const struct rank *rank, unsigned char byte)
{
    send(rank->link, &byte, 1, MSG_NOSIGNAL);
}

static void let_stop(struct rank *rank)
{
    unsigned char stops = has_fault(rank, "PRESTOP") ? 2 : 1;
    rank->late = false;
    rank->escapes = has_fault(rank, "ESCAPE") ? stops : 0;
    answer(rank, stops);
}

static void on_late_enough(int fd, short what, void *rank)
{
    (void)fd, (void)what;
    let_stop(rank);
}

static void enter_barrier(struct rank *rank)
{
    rank->at_barrier = true;
    if (!setting("armed") || has_fault(rank, "SKIP")) {
        answer(rank, 0);
    } else if (has_fault(rank, "LATE") && setting("LATE_MS")) {
        long ms = whole_number("delay", setting("LATE_MS"));
        rank->late = true;
        event_base_once(shepherd.base, -1, EV_TIMEOUT, on_late_enough, rank,
                        &(struct timeval){ms / 1000, ms % 1000 * 1000});
    } else if (has_fault(rank, "LATE") && !continued) {
        rank->late = true;
    } else {
        let_stop(rank);
    }
}

static void on_question(int fd, short what, void *context)
{
    (void)what;
    struct rank *rank = context;
    unsigned char question;
    if (read(fd, &question, 1) != 1) {
        event_del(rank->question);
    } else if (question == WHERE_TO_STOP) {
        /* The preload is inherited by all that the rank runs, but stops only the first. */
        answer(rank,
               stop_place() == STOP_PRELOAD && rank->at_barrier ? STOP_NOWHERE : stop_place());
    } else if (question == HOW_MANY_STOPS) {
        enter_barrier(rank);
    } else {
        rank->in_init = true;
        tell_launcher(IN_INIT, rank->number, NULL, 0);
    }
}

static void set_number(const char *name, long value)
{
    AUTO_FREE char *text = xformat("%ld", value);
    env_set(&environ, name, text);
}

static void set_environment(const struct rank *rank, int link)
{
    environ = shepherd.environment;
    env_set(&environ, "PALS_APID", setting("apid"));
    env_set(&environ, "PALS_NODEID", setting("node"));
    env_set(&environ, "PALS_DEPTH", setting("depth"));
    env_set(&environ, "PALS_SPOOL_DIR", shepherd.spool);
    AUTO_FREE char *apinfo = xformat("%s/apinfo", shepherd.spool);
    env_set(&environ, "PALS_APINFO", apinfo);
    AUTO_FREE char *temporary = xformat("%s/tmp", shepherd.spool);
    env_set(&environ, "TMPDIR", temporary);
    set_number("PALS_RANKID", rank->number);
    set_number("PALS_LOCAL_RANKID", rank - ranks);
    set_number("PALS_LOCAL_SIZE", (long)rank_count);
    set_number("PALS_FD", link);
    if (!setting("pmi") || strcmp(setting("pmi"), "pmix") != 0) {
        env_set(&environ, "PMI_SIZE", setting("size"));
        set_number("PMI_RANK", rank->number);
        set_number("PMI_LOCAL_RANK", rank - ranks);
        set_number("PMI_LOCAL_SIZE", (long)rank_count);
    }
    if (setting("armed") && stop_place() == STOP_PRELOAD) {
        /* First in the list, so its constructor runs after those of any other preloads. */
        const char *others = env_value(environ, "LD_PRELOAD");
        AUTO_FREE char *preloads = xformat("%s/lib/libpalsstop.so%s%s", standin_root(),
                                           others ? ":" : "", others ? others : "");
        env_set(&environ, "LD_PRELOAD", preloads);
    }
}

/* The last stop is made by the shepherd, out of the trap that ends a traced exec. */
static void arrange_stop_at_exec(void)
{
    for (int stops = ask_shepherd(HOW_MANY_STOPS); stops > 0; stops--)
        if (stops > 1 || ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
            kill(getpid(), SIGSTOP);
}

static _Noreturn void become_rank(const struct rank *rank, int link)
{
    dup2(link, STDERR_FILENO + 1);
    link = STDERR_FILENO + 1;
    fcntl(link, F_SETFD, 0);
    closefrom(link + 1);
    set_environment(rank, link);
    const char *directory = setting("wdir") ? setting("wdir") : ".";
    if ((*directory != '/' && chdir(setting("directory")) < 0) || chdir(directory) < 0) {
        warn("Couldn't change directory to %s",
             *directory == '/' ? directory : setting("directory"));
        _exit(127);
    }
    if (stop_place() == STOP_EXEC)
        arrange_stop_at_exec();
    execvp(rank->command->path, rank->command->arguments);
    warn("Couldn't execute %s", rank->command->path);
    _exit(127);
}

static void start_rank(struct rank *rank)
{
    int link[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0)
        err(1, "socketpair");
    int streams[] = {rank->number == 0 ? input_open() : -1,
                     output_open(&rank->output, rank->number, STDOUT_FILENO),
                     output_open(&rank->errors, rank->number, STDERR_FILENO)};
    rank->pid = fork_child(streams);
    if (rank->pid == 0)
        become_rank(rank, link[1]);
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        close_descriptor(&streams[i]);
    close(link[1]);
    rank->link = link[0];
    rank->question = event_new(shepherd.base, link[0], EV_READ | EV_PERSIST, on_question, rank);
    event_add(rank->question, NULL);
    AUTO_FREE char *pid = xformat("%d", rank->pid);
    frame_put_strings(bufferevent_get_output(shepherd.launcher), FORKED, rank->number,
                      STRV(pid, rank->command->path));
}

static const struct command *command_of(int rank)
{
    const struct command *command = shepherd.commands;
    for (; rank >= command->ranks; command++)
        rank -= command->ranks;
    return command;
}

/* libfakepmi publishes this as pmi_attribs. */
static void prepare_attributes(void)
{
    struct evbuffer *text = evbuffer_new();
    evbuffer_add_printf(text, "1\n%s\n%td\n%zu\n", setting("node"),
                        ranks->command - shepherd.commands, rank_count);
    for (struct rank *rank = ranks; rank < ranks + rank_count; rank++)
        evbuffer_add_printf(text, "%d %d\n", rank->number, rank->pid);
    AUTO_FREE char *path = xformat("%s/.ranks", shepherd.spool);
    if (write_file(path, 0600, evbuffer_pullup(text, -1), evbuffer_get_length(text)) < 0)
        err(1, "%s", path);
    evbuffer_free(text);
}

void ranks_start(void)
{
    AUTO_RANGESET struct rangeset numbers = {0};
    if (rangeset_parse(&numbers, setting("ranks")) < 0)
        errx(1, "%s", error_text());
    RANGESET_FOREACH (number, &numbers)
        *APPEND(ranks, rank_count) =
            (struct rank){.number = (int)number, .command = command_of((int)number)};
    for (struct rank *rank = ranks; rank < ranks + rank_count; rank++)
        start_rank(rank);
    prepare_attributes();
}

void ranks_signal(int number)
{
    continued |= number == SIGCONT;
    for (struct rank *rank = ranks; rank < ranks + rank_count; rank++) {
        if (rank->pid > 0 && !rank->ended)
            kill(rank->pid, number);
        if (number == SIGCONT && rank->late && !setting("LATE_MS"))
            let_stop(rank);
    }
}

void ranks_leave_init(void)
{
    for (struct rank *rank = ranks; rank < ranks + rank_count; rank++) {
        rank->in_init = false;
        answer(rank, 0);
    }
}

/* Gives false for a stop that is not a ptrace stop of ours. */
static bool pass_exec_trap(pid_t pid, long number)
{
    if (stop_place() != STOP_EXEC)
        return false;
    return number == SIGTRAP ? ptrace(PTRACE_DETACH, pid, NULL, (long)SIGSTOP) == 0
                             : ptrace(PTRACE_CONT, pid, NULL, number) == 0;
}

void ranks_note_status(pid_t pid, int wait_status)
{
    for (struct rank *rank = ranks; rank < ranks + rank_count; rank++) {
        if (rank->pid != pid || rank->ended)
            continue;
        if (WIFSTOPPED(wait_status) && pass_exec_trap(pid, WSTOPSIG(wait_status)))
            return;
        rank->ended = WIFEXITED(wait_status) || WIFSIGNALED(wait_status);
        if (!rank->arrived)
            tell_launcher(ARRIVED, rank->number, NULL, 0);
        rank->arrived = true;
        if (WIFSTOPPED(wait_status) && rank->escapes > 0) {
            rank->escapes--;
            kill(pid, SIGCONT);
        }
        if (rank->ended) {
            output_drain(rank->output);
            output_drain(rank->errors);
            AUTO_FREE char *text = xformat("%d", wait_status);
            tell_launcher(ENDED, rank->number, text, strlen(text));
        }
    }
}

bool ranks_alive(void)
{
    for (struct rank *rank = ranks; rank < ranks + rank_count; rank++)
        if (!rank->ended)
            return true;
    return false;
}

void ranks_print_table(struct evbuffer *out)
{
    for (struct rank *rank = ranks; rank < ranks + rank_count; rank++)
        evbuffer_add_printf(out, "%d %s %s %d\n", rank->number, setting("host"),
                            rank->command->path, rank->pid);
}

static char kernel_state(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/stat", pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[128] = "";
    const char *name_end =
        fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    if (!name_end)
        return '?';
    return name_end[2];
}

/* A rank that the shepherd itself is about to move on counts as running. */
static const char *state_of(const struct rank *rank)
{
    if (rank->ended)
        return "ended";
    char state = kernel_state(rank->pid);
    int unread = 0;
    ioctl(rank->link, FIONREAD, &unread);
    if (state == 'T')
        return rank->escapes ? "running" : "stopped";
    if (state == 't')
        return stop_place() == STOP_EXEC && !rank->arrived ? "running" : "traced";
    if (state != 'S' || unread)
        return "running";
    if (rank->late)
        return "late";
    return rank->in_init ? "init" : "asleep";
}

void ranks_print_states(struct evbuffer *out)
{
    for (struct rank *rank = ranks; rank < ranks + rank_count; rank++)
        evbuffer_add_printf(out, "%d %s %d %s %d\n", rank->number, setting("host"), rank->pid,
                            state_of(rank), continued);
}
