#include "cli/probe/waits.h"

#include <errno.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/shared/procfs.h"
#include "common/clock.h"

enum {
    BUCKETS = 1024,
    EPOLL_PWAIT2 = 441 /* older headers lack it */
};

/* The call that a thread last had started again. It outlasts our attachment. */
struct wait {
    pid_t tid;
    struct call call;
    struct call seen; /* the last whose arguments were beyond doubt */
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

static struct wait *obtain_wait(pid_t tid)
{
    struct wait *wait = find_wait(tid);

    if (!wait) {
        wait = xcalloc(1, sizeof *wait);
        wait->tid = tid;
        LIST_INSERT_HEAD(&buckets[tid % BUCKETS], wait, bucket);
    }
    return wait;
}

static bool same_site(const struct call *a, const struct call *b)
{
    return a->number == b->number && a->pc == b->pc && a->sp == b->sp;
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
        return (int)limit < 0 ? 0 : now() + (int)limit / 1e3;
    if (memory_read(tid, limit, &time, sizeof time) != sizeof time)
        return 0;
    return now() + (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static uint64_t count_sleeps(pid_t tid)
{
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    return status_field(status, "voluntary_ctxt_switches", 10);
}

/* A thread that is watched has a stop of its own for each signal that is pending. */
static bool handler_is_due(const struct thread *thread)
{
    AUTO_FREE char *status = proc_read(thread->tid, "status", NULL);
    uint64_t due = stop_event(thread->stop) ? 0 : 1ULL << (WSTOPSIG(thread->stop) - 1);

    if (!thread->process->rank)
        due |= (status_field(status, "SigPnd", 16) | status_field(status, "ShdPnd", 16)) &
               ~status_field(status, "SigBlk", 16);
    return due & status_field(status, "SigCgt", 16);
}

static bool may_be_back_from_handler(const struct thread *thread)
{
    return CALL_REWIND && (!thread->process->rank || thread->was_interrupted);
}

static void leave_to_handler(struct thread *thread, const struct call *call)
{
    call_set_result(thread->tid, call, -EINTR);
    thread->was_interrupted = true;
    wait_forget(thread->tid);
}

/* Whether the thread has stopped again before it could make the call that we set it back to. */
static bool is_rewound(const struct wait *wait)
{
    struct registers now;

    return CALL_REWIND && wait && registers_read(wait->tid, &now) == 0 &&
           same_site(&wait->call, &(struct call){.number = now.syscall,
                                                 .sp = now.general[REGISTER_SP],
                                                 .pc = now.pc + CALL_REWIND}) &&
           count_sleeps(wait->tid) == wait->sleeps + 1;
}

/* For a call that is over, the checks that the kernel makes for any other. */
static bool may_repeat(struct thread *thread, const struct call *call)
{
    const struct wait *wait = find_wait(thread->tid);

    if (handler_is_due(thread)) {
        leave_to_handler(thread, call);
        return false;
    }
    return !may_be_back_from_handler(thread) ||
           (wait && same_site(call, &wait->seen) && call->arguments[0] == wait->seen.arguments[0]);
}

void wait_expect_stop(const struct thread *thread)
{
    struct call call;

    if (may_be_back_from_handler(thread) && call_glimpse(thread->tid, &call) == 0)
        obtain_wait(thread->tid)->seen = call;
}

void wait_resume(struct thread *thread)
{
    pid_t tid = thread->tid;
    struct wait *wait = find_wait(tid);
    struct call call;

    if (is_rewound(wait)) {
        wait->sleeps++;
        if (handler_is_due(thread))
            leave_to_handler(thread, &wait->call);
        return;
    }
    if (call_read(tid, &call) < 0 || call.result != -EINTR || call.number < 0 ||
        call.number == SYS_close || call.number == SYS_connect || /* these can't be repeated */
        (call.is_over && !may_repeat(thread, &call)))
        return;
    wait = obtain_wait(tid);
    const struct timed_call *timed = find_timed_call(call.number);
    if (timed && wait->end && now() >= wait->end) {
        call_set_result(tid, &call, timed->result);
        wait_forget(tid);
        return;
    }
    if (timed && !wait->end)
        wait->end = end_of(tid, &call, timed);
    registers_read(tid, &wait->registers);
    wait->registers.pc -= CALL_REWIND; /* as at a stop */
    wait->sleeps = count_sleeps(tid);
    wait->call = wait->seen = call;
    call_restart(tid, &call);
}

bool wait_is_followed(pid_t tid)
{
    const struct wait *wait = find_wait(tid);
    return wait && wait->end;
}

void wait_follow(struct thread *thread)
{
    pid_t tid = thread->tid;
    struct wait *wait = find_wait(tid);
    struct call call;

    if (!wait || !wait->end)
        return;
    bool is_same = call_read(tid, &call) == 0 && same_site(&call, &wait->call);
    if (is_same && call.result == -ENOSYS) /* on its way in */
        wait->sleeps = count_sleeps(tid);
    else if (is_same && call.result == -EINTR)
        wait_resume(thread);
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
    struct call call;

    return call_glimpse(wait->tid, &call) == 0 && same_site(&call, &wait->call) &&
           count_sleeps(wait->tid) == wait->sleeps + 1;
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
