#include "cli/probe/waits.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/syscall.h>

#include "cli/shared/clock.h"
#include "cli/shared/procfs.h"

enum {
    BUCKETS = 1024,
    RESTART_UNLESS_HANDLED = -514, /* the kernel's ERESTARTNOHAND */
    EPOLL_PWAIT2 = 441             /* older headers lack it */
};

/* The call that a thread last had started again. It outlasts our attachment. */
struct wait {
    pid_t tid;
    struct registers registers;
    uint64_t sleeps; /* the thread's count, at its last stop */
    double end;      /* by when the time-out has surely passed; 0 unless the call is followed */
    LIST_ENTRY(wait) bucket;
};

static LIST_HEAD(, wait) buckets[BUCKETS];

static const struct timed_call {
    long number;
    int argument;         /* which one is the time-out */
    bool in_milliseconds; /* or else it points to a timespec */
    long result;          /* when the time is up */
} timed_calls[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, 3, true, 0},
#endif
    {SYS_epoll_pwait, 3, true, 0},       {EPOLL_PWAIT2, 3, false, 0},
    {SYS_io_getevents, 4, false, 0},     {SYS_rt_sigtimedwait, 2, false, -EAGAIN},
    {SYS_semtimedop, 3, false, -EAGAIN},
};

static struct wait *find_wait(pid_t tid)
{
    struct wait *wait;

    LIST_FOREACH (wait, &buckets[tid % BUCKETS], bucket)
        if (wait->tid == tid)
            break;
    return wait;
}

static const struct timed_call *find_timed_call(long number)
{
    for (size_t i = 0; i < COUNT_OF(timed_calls); i++)
        if (timed_calls[i].number == number)
            return &timed_calls[i];
    return NULL;
}

/* When the call would time out if it began now; 0 if never. */
static double end_of(pid_t tid, const struct call *call, const struct timed_call *timed)
{
    uint64_t limit = call->arguments[timed->argument];
    struct timespec time;

    if (timed->in_milliseconds)
        return (int)limit < 0 ? 0 : clock_now() + (int)limit / 1e3;
    if (memory_read(tid, limit, &time, sizeof time) != sizeof time)
        return 0;
    return clock_now() + (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static uint64_t count_sleeps(pid_t tid)
{
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    return status_field(status, "voluntary_ctxt_switches", 10);
}

void wait_resume(pid_t tid)
{
    struct wait *wait = find_wait(tid);
    struct call call;

    if (call_read(tid, &call) < 0 || call.result != -EINTR || call.number < 0 ||
        call.number == SYS_close || call.number == SYS_connect) /* these can't be repeated */
        return;
    if (!wait) {
        wait = xcalloc(1, sizeof *wait);
        wait->tid = tid;
        LIST_INSERT_HEAD(&buckets[tid % BUCKETS], wait, bucket);
    }
    const struct timed_call *timed = find_timed_call(call.number);
    if (timed && wait->end && clock_now() >= wait->end) {
        call_set_result(tid, timed->result);
        wait_forget(tid);
        return;
    }
    if (timed && !wait->end)
        wait->end = end_of(tid, &call, timed);
    registers_read(tid, &wait->registers);
    wait->sleeps = count_sleeps(tid);
    call_set_result(tid, RESTART_UNLESS_HANDLED);
}

bool wait_is_followed(pid_t tid)
{
    const struct wait *wait = find_wait(tid);
    return wait && wait->end;
}

void wait_follow(pid_t tid)
{
    struct wait *wait = find_wait(tid);
    struct registers now;
    struct call call;

    if (!wait || !wait->end)
        return;
    bool is_same = call_read(tid, &call) == 0 && registers_read(tid, &now) == 0 &&
                   call.number == wait->registers.syscall && now.pc == wait->registers.pc &&
                   now.general[REGISTER_SP] == wait->registers.general[REGISTER_SP];
    if (is_same && call.result == -ENOSYS) /* on its way in */
        wait->sleeps = count_sleeps(tid);
    else if (is_same && call.result == -EINTR)
        wait_resume(tid);
    else
        wait_forget(tid);
}

void wait_stop_following(pid_t tid)
{
    struct wait *wait = find_wait(tid);

    if (wait)
        wait->end = 0;
}

/* Whether the thread is in its first sleep since the stop, and in the same place. */
static bool still_sleeps(const struct wait *wait)
{
    AUTO_FREE char *line = proc_line(wait->tid, "syscall");
    AUTO_FREE char *place = xformat(" 0x%" PRIx64 " 0x%" PRIx64,
                                    wait->registers.general[REGISTER_SP], wait->registers.pc);

    return strstr(line, place) && count_sleeps(wait->tid) == wait->sleeps + 1;
}

bool wait_snapshot(struct snapshot *snapshot, pid_t tid)
{
    const struct wait *wait = find_wait(tid);

    if (!wait || !still_sleeps(wait))
        return false;
    snapshot_copy(snapshot, tid, &wait->registers);
    return still_sleeps(wait);
}

void wait_forget(pid_t tid)
{
    struct wait *wait = find_wait(tid);

    if (wait)
        LIST_REMOVE(wait, bucket);
    free(wait);
}
