#include "frontend/wlm/local/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/proc.h"
#include "common/spawn.h"
#include "common/strv.h"
#include "daemon/gate/meeting.h"

enum {
    USAGE_STATUS = 2,
    KILL_SECONDS = 3
};

struct program {
    char **argv;
    long count;
};

static pid_t *ranks; /* 0 once ended */
static size_t rank_count;
static bool stopping;

static bool is_count_option(const char *word)
{
    return strv_contains(STRV("-n", "-np", "--np", "--ntasks"), word);
}

/* Cuts *WORDS at the next ':', and moves it past that. */
static int parse_program(char ***words, struct program *program)
{
    char **at = *words, *end;

    for (program->count = 1; *at && **at == '-'; at++) {
        const char *count = NULL;
        if (strcmp(*at, "--") == 0) {
            at++;
            break;
        }
        if (is_count_option(*at))
            count = at[1] ? *++at : "";
        else if (strncmp(*at, "--ntasks=", strlen("--ntasks=")) == 0)
            count = *at + strlen("--ntasks=");
        else if ((*at)[1] == 'n')
            count = *at + 2;
        else
            return failure("unrecognized option '%s'; the only one is -n N", *at);
        program->count = strtol(count, &end, 10);
        if (*end || program->count < 1 || program->count > LOCAL_RANKS_LIMIT)
            return failure("'%s' is not a number of ranks from 1 to %d", count, LOCAL_RANKS_LIMIT);
    }
    program->argv = at;
    /* A lone ':' is also an ordinary argument, unless a count follows it. */
    while (*at && !(strcmp(*at, ":") == 0 && at[1] &&
                    (is_count_option(at[1]) || strncmp(at[1], "-n", 2) == 0)))
        at++;
    *words = *at ? at + 1 : NULL;
    *at = NULL;
    return *program->argv ? 0 : failure("no program was given");
}

static int trace(pid_t pid, void *context)
{
    (void)context;
    /* Where ptrace is forbidden, the gate holds the ranks alone. */
    if (ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL) == 0)
        return 0;
    stopping = false;
    return rank_count ? failure("cannot trace a rank: %m") : 0;
}

/* Leaves it in an ordinary stop, with no tracer, before its first instruction. */
static void stop_at_exec(pid_t pid)
{
    siginfo_t event;
    int status;

    /* An exec can still fail at its very end, with a signal. That end is left to be collected. */
    while (waitid(P_PID, (id_t)pid, &event, WEXITED | WNOWAIT | __WALL) == 0 &&
           event.si_code == CLD_TRAPPED && waitpid(pid, &status, __WALL) == pid) {
        if (status >> 16 == PTRACE_EVENT_EXEC) {
            kill(pid, SIGSTOP);
            ptrace(PTRACE_DETACH, pid, 0, 0);
            return;
        }
        ptrace(PTRACE_CONT, pid, 0, status >> 16 ? 0 : WSTOPSIG(status));
    }
}

static int start_ranks(const struct program *programs, size_t count, long size, int input)
{
    AUTO_STRV char **env = strv_copy(environ);
    AUTO_FREE char *total = xformat("%ld", size);
    const char *tracer = getenv(LOCAL_TRACER_VARIABLE);
    pid_t tracer_pid = tracer ? (pid_t)strtol(tracer, NULL, 10) : 0;

    if (getenv(LOCAL_PRELOAD_VARIABLE))
        env_set(&env, "LD_PRELOAD", getenv(LOCAL_PRELOAD_VARIABLE));
    env_unset(&env, LOCAL_PRELOAD_VARIABLE);
    env_unset(&env, LOCAL_TRACER_VARIABLE);
    env_set(&env, LOCAL_SIZE_VARIABLE, total);
    stopping = getenv(GATE_VARIABLE) != NULL;

    for (const struct program *program = programs; program < programs + count; program++) {
        for (long i = 0; i < program->count; i++) {
            AUTO_FREE char *number = xformat("%zu", rank_count);
            env_set(&env, LOCAL_RANK_VARIABLE, number);
            pid_t pid =
                spawn(&(struct spawn){.argv = program->argv,
                                      .env = env,
                                      .fds = {rank_count ? 0 : input, STDOUT_FILENO, STDERR_FILENO},
                                      .parent_death_signal = SIGKILL,
                                      .tracer = tracer_pid,
                                      .before_exec = stopping ? trace : NULL});
            if (pid < 0)
                return -1;
            *APPEND(ranks, rank_count) = pid;
            if (stopping)
                stop_at_exec(pid);
        }
    }
    return 0;
}

static void report_ranks(void)
{
    FILE *report = fdopen(LOCAL_REPORT_FD, "w");

    if (!report)
        return;
    fprintf(report, "%d", stopping);
    for (size_t i = 0; i < rank_count; i++)
        fprintf(report, " %d", ranks[i]);
    fputc('\n', report);
    fclose(report);
}

static void signal_ranks(int signal)
{
    for (size_t i = 0; i < rank_count; i++) {
        struct proc_status status;
        if (ranks[i] <= 0)
            continue;
        /* A stopped rank would have to be continued to end, and it may be stopped before main. */
        bool stuck =
            signal == SIGTERM && proc_status(ranks[i], &status) == 0 && status.state == 'T';
        kill(ranks[i], stuck ? SIGKILL : signal);
    }
}

/* Returns the highest status of any rank. */
static int await_ranks(const sigset_t *signals)
{
    int highest = 0, status;
    pid_t pid;

    for (size_t left = rank_count; left > 0;) {
        int signal = sigwaitinfo(signals, NULL);
        if (signal == SIGTERM)
            alarm(KILL_SECONDS);
        if (signal > 0 && signal != SIGCHLD)
            signal_ranks(signal == SIGALRM ? SIGKILL : signal);
        while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
            for (size_t i = 0; i < rank_count; i++) {
                if (ranks[i] != pid)
                    continue;
                ranks[i] = 0;
                left--;
                highest = shell_status(status) > highest ? shell_status(status) : highest;
            }
        }
    }
    return highest;
}

static int give_up(int status)
{
    fprintf(stderr, LOCAL_LAUNCHER ": %s\n", error_text());
    proc_kill_descendants();
    return status;
}

int main(int argc, char **argv)
{
    static const int HANDLED[] = {SIGCHLD, SIGALRM, SIGTERM, SIGINT, SIGHUP,
                                  SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE};
    AUTO_FREE struct program *programs = xcalloc((size_t)argc, sizeof *programs);
    size_t count = 0;
    long size = 0;
    sigset_t signals;

    for (char **words = argv + 1; words; size += programs[count++].count)
        if (parse_program(&words, &programs[count]) < 0)
            return give_up(USAGE_STATUS);

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(HANDLED); i++)
        sigaddset(&signals, HANDLED[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    sigdelset(&signals, SIGPIPE);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    /* Only rank 0 has the input, and we keep no copy that would stop its writer from noticing. */
    int input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, LOCAL_REPORT_FD + 1);
    close(STDIN_FILENO);
    if (open("/dev/null", O_RDWR) != STDIN_FILENO || start_ranks(programs, count, size, input) < 0)
        return give_up(errno == ENOENT ? 127 : 126);
    close(input);
    report_ranks();

    int status = await_ranks(&signals);
    proc_kill_descendants();
    /* Whoever ends us also sends SIGCONT, which would undo the stop that a leak check waits for. */
    _exit(status);
}
