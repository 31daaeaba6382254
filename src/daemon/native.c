#include "daemon/native.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/proc.h"
#include "common/strv.h"
#include "common/task.h"
#include "daemon/barrier.h"
#include "daemon/gate/programs.h"

#define BARRIER_LIBRARY "/libpals"

/* Only a parent or a tracer is told of a stop, so we have to look. These bound only how long a rank
 * stays stopped. */
static const double STARTING_PAUSE = 0.05, RUNNING_PAUSE = 1;

static bool is_static(const char *maps)
{
    return !strstr(maps, "/ld-");
}

/* A program may stop itself too, to wait for a debugger. */
static bool called_from_library(pid_t pid, uint64_t stack, char *maps)
{
#ifdef __x86_64__
    AUTO_FREE char *path = xformat("/proc/%d/mem", pid);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t caller;

    if (pread(memory, &caller, sizeof caller, (off_t)stack) != sizeof caller)
        return false;
    for (char *line, *end; (line = strsep(&maps, "\n"));)
        if (strtoull(line, &end, 16) <= caller && *end && caller < strtoull(end + 1, NULL, 16))
            return strstr(line, BARRIER_LIBRARY) != NULL;
    return false;
#else
    /* The caller is in a register, which only a tracer can read. */
    (void)pid, (void)stack;
    return strstr(maps, BARRIER_LIBRARY) != NULL;
#endif
}

/* Whether a stopped process is stopped by the launcher's barrier: before or at its exec, or by a
 * signal to itself from the launcher's library. */
static bool is_at_barrier(pid_t pid, const struct proc_status *status, bool first)
{
    AUTO_FREE char *maps = proc_read(pid, "maps", NULL);
    struct proc_call call;
    bool untraced = status->state == 'T';

    if (first && untraced && status->only_forked)
        return true;
    if (!maps)
        return false;
    /* Yama hides the call. A stop that is undone does less harm than a job that never starts. */
    if (proc_call(pid, &call) < 0)
        return untraced && (strstr(maps, BARRIER_LIBRARY) || !strstr(maps, "/libc.so"));
    if (first && untraced && call.sp && call.sp == status->stack_start)
        return true;
    return call.number == SYS_kill && (pid_t)call.arguments[0] == pid &&
           (int)call.arguments[1] == SIGSTOP &&
           (is_static(maps) || called_from_library(pid, call.sp, maps));
}

static bool continue_if_due(const struct rank *rank, pid_t pid)
{
    struct proc_status status;

    if (proc_status(pid, &status) < 0 || (status.state != 'T' && status.state != 't'))
        return false;
    /* No tool has the job yet, so ahead of the gate every stop is the launcher's. */
    AUTO_CLOSE int pidfd = proc_open(pid);
    bool due =
        barrier_is_closed() ? status.state == 'T' : is_at_barrier(pid, &status, pid == rank->first);
    /* One that is traced stays as it is until its tracer resumes it. */
    return due && proc_signal(pidfd, SIGCONT) == 0 && status.state == 'T';
}

static bool is_watched(const struct rank *rank)
{
    return rank->alive && !(barrier_is_closed() && rank->held);
}

static bool any_rank(bool (*test)(const struct rank *))
{
    for (size_t i = 0; i < rank_count; i++)
        if (test(ranks[i]))
            return true;
    return false;
}

/* Says whether any rank has moved. */
static bool continue_ranks(void)
{
    bool moved = false;

    for (size_t i = 0; i < rank_count; i++) {
        if (!is_watched(ranks[i]))
            continue;
        AUTO_PIDS struct pid_list below = proc_descendants(ranks[i]->first);
        moved |= continue_if_due(ranks[i], ranks[i]->first);
        for (size_t j = 0; j < below.count; j++)
            moved |= continue_if_due(ranks[i], below.pids[j]);
    }
    return moved;
}

static void watch(void *context)
{
    (void)context;
    double pause = 0;

    task_cancel_by(&node.closing);
    do {
        if (continue_ranks() || !any_rank(is_watched))
            pause = 0;
        /* Nothing runs while all are held. */
        AWAIT(!barrier_is_closed() || any_rank(is_watched), NEVER);
    } while (task_pace(&pause, barrier_is_closed() ? STARTING_PAUSE : RUNNING_PAUSE, NEVER) &&
             !ranks_all_ended());
}

static bool is_only_forked(const struct rank *rank)
{
    struct proc_status status;
    return rank->alive && proc_status(rank->first, &status) == 0 && status.only_forked;
}

void native_start(double deadline)
{
    double pause = 0;

    task_start(watch, NULL);
    while (!barrier_is_closed() && any_rank(is_only_forked) &&
           task_pace(&pause, STARTING_PAUSE, deadline))
        continue;
}

static bool may_yet_stop(const struct rank *rank)
{
    if (!rank->alive)
        return false;
    AUTO_FREE char *executable = proc_executable(rank->first);
    AUTO_FREE char *maps = proc_read(rank->first, "maps", NULL);
    /* Without libc, it is static or has not yet loaded its libraries. */
    return is_only_forked(rank) ||
           (executable && program_is_wrapper(executable, node.job.wrapper)) ||
           (maps && (strstr(maps, BARRIER_LIBRARY) || !strstr(maps, "/libc.so")));
}

void native_see_out(void)
{
    double pause = 0;

    task_cancel_by(NULL);
    while (task_pace(&pause, RUNNING_PAUSE, NEVER) && any_rank(may_yet_stop))
        if (continue_ranks())
            pause = 0;
}
