#include "daemon/catch.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/child.h"
#include "common/proc.h"
#include "common/strv.h"
#include "common/task.h"
#include "daemon/barrier.h"
#include "daemon/gate/meeting.h"
#include "daemon/gate/programs.h"
#include "daemon/inject.h"

enum {
    VECTORS_LIMIT = 1 << 20 /* words of arguments and variables */
};

struct catch
{
    struct rank *rank;
    struct child *tracee;
    bool stopped_at_exec;
};

static bool takes_gate(pid_t pid)
{
    AUTO_FREE char *executable = xformat("/proc/%d/exe", pid);
    return program_takes_preload(executable);
}

static bool will_load_gate(pid_t pid)
{
    AUTO_STRV char **env = proc_environment(pid);
    AUTO_FREE char *gate = xformat("/proc/%d/root%s", pid, node.job.gate_path);
    const char *preload = env_get(env, "LD_PRELOAD");

    return preload && strstr(preload, node.job.gate_path) && env_get(env, GATE_VARIABLE) &&
           access(gate, R_OK) == 0 && takes_gate(pid);
}

/* Rewrites one of the process's variables without what we added. Says whether any of it is left. */
static bool clean_variable(int memory, uint64_t address, char *variable)
{
    size_t size = strlen(variable), name = strlen("LD_PRELOAD=");

    if (strncmp(variable, "LD_PRELOAD=", name) == 0)
        preload_without_gate(variable + name, variable + name);
    else if (strncmp(variable, GATE_VARIABLE "=", strlen(GATE_VARIABLE "=")) != 0)
        return true;
    else
        *variable = 0;
    size_t kept = strlen(variable) > name ? strlen(variable) : 0;
    memset(variable + kept, 0, size - kept);
    return pwrite(memory, variable, size, (off_t)address) < 0 || kept;
}

/* Does for a program that has not begun what the gate does on release. Its stack has argc, argv,
 * the environment and the auxiliary vector in a row, so what follows a variable moves down. */
static void clean_environment(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/mem", pid);
    AUTO_CLOSE int memory = open(path, O_RDWR | O_CLOEXEC);
    AUTO_STRV char **env = proc_environment(pid);
    size_t auxiliary_size = 0, count = strv_count(env), kept = 0;
    AUTO_FREE char *auxiliary = proc_read(pid, "auxv", &auxiliary_size);
    struct proc_status status;
    uint64_t argc;

    if (!auxiliary || proc_status(pid, &status) < 0 ||
        pread(memory, &argc, sizeof argc, (off_t)status.stack_start) != sizeof argc ||
        argc > VECTORS_LIMIT)
        return;
    off_t start = (off_t)(status.stack_start + (argc + 2) * sizeof argc);
    size_t size = (count + 1) * sizeof argc + auxiliary_size;
    AUTO_FREE uint64_t *words = xcalloc(size, 1);
    if (pread(memory, words, size, start) != (long)size || words[count] != 0)
        return;

    for (size_t i = 0; i < count; i++)
        if (clean_variable(memory, words[i], env[i]))
            words[kept++] = words[i];
    memmove(words + kept, words + count, sizeof argc + auxiliary_size);
    if (pwrite(memory, words, size, start) < 0)
        return;
}

/* Waits for the stop in which nothing of the program has run. */
static bool await_start(const struct catch *catch)
{
    struct child *tracee = catch->tracee;

    while (AWAIT(tracee->stop || tracee->ended, NEVER) && !tracee->ended) {
        int event = tracee->stop >> 16, signal = WSTOPSIG(tracee->stop);
        tracee->stop = 0;
        if (catch->stopped_at_exec || event == PTRACE_EVENT_EXEC)
            return true;
        ptrace(PTRACE_CONT, tracee->pid, 0, event ? 0L : (long)signal);
    }
    return false;
}

static void run_catch(void *context)
{
    AUTO_FREE struct catch *catch = context;
    struct gate_hello hello = {GATE_HOLDING, catch->rank->number, 0};
    struct sockaddr_un address;
    socklen_t size = gate_address(&address, node.job.gate_token, 0);
    pid_t pid = catch->tracee->pid;

    task_cancel_by(&node.closing);
    if (await_start(catch)) {
        clean_environment(pid);
        bool goes_on = inject_gate(pid, &address, size, &hello, sizeof hello) == 0;
        if (!goes_on && (goes_on = barrier_missed(catch->rank, error_text())))
            ptrace(PTRACE_DETACH, pid, 0, 0);
        if (goes_on && catch->stopped_at_exec)
            kill(pid, SIGCONT);
    }
    child_release(catch->tracee);
}

static int start_catch(struct rank *rank, pid_t pid, bool stopped_at_exec)
{
    if (inject_seize(pid) < 0)
        return -1;
    struct catch *catch = xcalloc(1, sizeof *catch);
    *catch = (struct catch){rank, child_watch(pid), stopped_at_exec};
    rank->greeted = true;
    task_start(run_catch, catch);
    return 0;
}

void catch_stopped(struct rank *rank)
{
    if (proc_signal(event_get_fd(rank->alive), 0) < 0) {
        barrier_missed(rank, "its launcher has named a process that is not this user's");
    } else if (will_load_gate(rank->first)) {
        proc_signal(event_get_fd(rank->alive), SIGCONT);
    } else if (start_catch(rank, rank->first, true) < 0) {
        rank->stopped = true;
        barrier_arrived(rank);
    }
}

bool catch_at_exec(struct rank *rank, pid_t pid)
{
    if (start_catch(rank, pid, false) == 0)
        return true;
    return barrier_missed(rank, "its program takes no preload, and ptrace is not allowed here; "
                                "start it with no script or wrapper, or link it dynamically");
}

const char *catch_why_stray(const struct rank *rank)
{
    struct proc_status status;

    /* A launcher may list a rank that it has forked, ahead of its exec. */
    if (rank->greeted || proc_status(rank->first, &status) < 0 || status.only_forked)
        return NULL;
    if (!takes_gate(rank->first))
        return "its program is static or set-uid, which this launcher gives no way to hold; put "
               "`env` in front of it";

    /* The loader maps preloads ahead of everything else. */
    AUTO_FREE char *maps = proc_read(rank->first, "maps", NULL);
    if (maps && strstr(maps, "/libc.so") && !strstr(maps, GATE_FILE))
        return "it started without the gate, as LD_PRELOAD did not reach it or could not be loaded";
    return NULL;
}
