#include "cli/probe/tracer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/probe/waits.h"
#include "cli/shared/loan.h"
#include "cli/shared/procfs.h"
#include "common/clock.h"

enum {
    BUCKETS = 1024,
    WATCH_OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                    PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD
};

/* How long a thread may take to stop: one that the kernel has blocked, and any other. */
static const double blocked_seconds = 0.25, stop_seconds = 10;

static const struct tracer_hooks *hooks;
static int child_signals = -1;
static LIST_HEAD(, process) processes, process_buckets[BUCKETS];
static LIST_HEAD(, thread) buckets[BUCKETS];

/* A stopped thread waits for us, and on a busy node we wait for a processor. From Linux 6.12,
 * asking for short turns gets them sooner. */
static void ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t turn_nanoseconds, deadline, period;
    } attributes = {.size = sizeof attributes,
                    .nice = getpriority(PRIO_PROCESS, 0),
                    .turn_nanoseconds = 100000};

    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void tracer_start(const struct tracer_hooks *new_hooks)
{
    sigset_t set;

    hooks = new_hooks;
    ask_for_short_turns();
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, NULL);
    child_signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

int tracer_descriptor(void)
{
    return child_signals;
}

int stop_event(int stop)
{
    return WSTOPSIG(stop) == (SIGTRAP | 0x80) ? SYSCALL_EVENT : stop >> 16;
}

struct thread *tracer_thread(pid_t tid)
{
    struct thread *thread;

    LIST_FOREACH (thread, &buckets[tid % BUCKETS], bucket)
        if (thread->tid == tid)
            break;
    return thread;
}

struct process *tracer_process(pid_t pid)
{
    struct process *process;

    LIST_FOREACH (process, &process_buckets[(unsigned)pid % BUCKETS], bucket)
        if (process->pid == pid)
            break;
    return process;
}

struct process *tracer_first_process(void)
{
    return LIST_FIRST(&processes);
}

static struct thread *add_thread(pid_t pid, pid_t tid, struct rank *rank)
{
    struct process *process = tracer_process(pid);
    struct thread *thread = xcalloc(1, sizeof *thread);

    if (!process) {
        process = xcalloc(1, sizeof *process);
        *process = (struct process){.pid = pid, .rank = rank};
        LIST_INSERT_HEAD(&processes, process, list);
        LIST_INSERT_HEAD(&process_buckets[pid % BUCKETS], process, bucket);
    }
    *thread = (struct thread){.tid = tid, .process = process};
    LIST_INSERT_HEAD(&process->threads, thread, list);
    LIST_INSERT_HEAD(&buckets[tid % BUCKETS], thread, bucket);
    return thread;
}

static void read_python(struct reading *reading)
{
    python_thread_read(&reading->python, reading->snapshot.registers.general[REGISTER_SP]);
}

static void finish_reading(struct thread *thread)
{
    struct reading *reading = thread->reading;

    if (reading && reading->taken)
        read_python(reading);
    if (reading)
        reading->pending = false;
    thread->reading = NULL;
}

/* The process goes with its last thread. */
static void remove_thread(struct thread *thread)
{
    struct process *process = thread->process;

    finish_reading(thread);
    wait_stop_following(thread->tid);
    LIST_REMOVE(thread, list);
    LIST_REMOVE(thread, bucket);
    free(thread->faults);
    free(thread);
    if (LIST_EMPTY(&process->threads)) {
        LIST_REMOVE(process, list);
        LIST_REMOVE(process, bucket);
        free(process);
    }
}

static void resume(struct thread *thread)
{
    int event = stop_event(thread->stop);
    long signal = event ? 0 : WSTOPSIG(thread->stop);
    bool job_control_stop = event == PTRACE_EVENT_STOP && WSTOPSIG(thread->stop) != SIGTRAP;

    if (!thread->stop)
        return;
    thread->stop = 0;
    thread->dying = event == PTRACE_EVENT_EXIT;
    if (thread->process->rank)
        ptrace(job_control_stop                                 ? PTRACE_LISTEN
               : thread->steps || wait_is_followed(thread->tid) ? PTRACE_SYSCALL
                                                                : PTRACE_CONT,
               thread->tid, NULL, signal);
    else if (ptrace(PTRACE_DETACH, thread->tid, NULL, signal) == 0)
        remove_thread(thread);
}

/* Takes the snapshot if one is wanted, and says whether the thread is to stay stopped for it. */
static bool serve_reading(struct thread *thread)
{
    struct reading *reading = thread->reading;

    if (!reading)
        return false;
    reading->taken = snapshot_take(&reading->snapshot, thread->tid) == 0;
    if (!reading->taken && errno != ESRCH)
        reading->refusal = xstrdup("it is not a 64-bit program");
    finish_reading(thread);
    return reading->keep_stopped;
}

/* A new thread or child is ours already. Its own first stop and its creator's report of it come in
 * either order, and whichever is first brings us here. */
static struct thread *adopt(pid_t tid, const struct process *creator)
{
    AUTO_FREE char *status = proc_read(tid, "status", NULL);

    if ((pid_t)status_field(status, "TracerPid", 10) != getpid())
        return NULL;
    if (!creator)
        creator = tracer_process((pid_t)status_field(status, "PPid", 10));
    return add_thread((pid_t)status_field(status, "Tgid", 10), tid, creator ? creator->rank : NULL);
}

static void follow_event(struct thread *thread)
{
    int event = stop_event(thread->stop);
    unsigned long message = 0;

    if (event == 0 || (event == PTRACE_EVENT_STOP && WSTOPSIG(thread->stop) == SIGTRAP))
        wait_resume(thread);
    else if (event == SYSCALL_EVENT)
        wait_follow(thread);
    if (event < PTRACE_EVENT_FORK || event > PTRACE_EVENT_EXEC ||
        ptrace(PTRACE_GETEVENTMSG, thread->tid, NULL, &message) < 0)
        return;
    struct thread *other = tracer_thread((pid_t)message);
    if (event != PTRACE_EVENT_EXEC && !other)
        adopt((pid_t)message, thread->process);
    else if (event == PTRACE_EVENT_EXEC && other && other != thread)
        remove_thread(other); /* it has taken the main thread's id */
}

static void handle_status(pid_t tid, int status)
{
    struct thread *thread = tracer_thread(tid);

    if (!WIFSTOPPED(status)) {
        wait_forget(tid);
        if (thread && thread->process->rank && tid == thread->process->pid)
            hooks->ended(thread->process, status);
        if (thread)
            remove_thread(thread);
        return;
    }
    if (!thread && !(thread = adopt(tid, NULL))) {
        ptrace(PTRACE_DETACH, tid, NULL, NULL);
        return;
    }
    thread->stop = status;
    thread->dying = false;
    follow_event(thread);
    if (thread->process->rank && (thread->steps || stop_event(status) != SYSCALL_EVENT))
        hooks->stopped(thread);
    if (!serve_reading(thread) && !thread->process->held)
        resume(thread);
}

/* None goes on until all are collected. waitpid always looks in the same order, so a few threads in
 * a storm of signals would keep the rest stopped, and leave no time for questions. */
void tracer_collect(void)
{
    struct signalfd_siginfo signals[2];
    struct change {
        pid_t tid;
        int status;
    } next;
    AUTO_FREE struct change *changes = NULL;
    size_t count = 0;

    if (read(child_signals, signals, sizeof signals) < 0 && errno != EAGAIN)
        return;
    while ((next.tid = waitpid(-1, &next.status, __WALL | WNOHANG)) > 0)
        *APPEND(changes, count) = next;
    for (size_t i = 0; i < count; i++)
        handle_status(changes[i].tid, changes[i].status);
}

static void collect_until(double deadline)
{
    poll(&(struct pollfd){child_signals, POLLIN, 0}, 1, milliseconds_until(deadline));
    tracer_collect();
}

int tracer_watch(pid_t pid, struct rank *rank)
{
    struct process *process = tracer_process(pid);

    if (process) /* some of its threads have yet to be detached */
        process->rank = rank;
    /* A thread that is not yet ours may start another, so go on until a pass finds none new. */
    for (bool found = true; found;) {
        AUTO_PIDS struct pid_list threads = threads_of(pid);
        found = false;
        for (size_t i = 0; i < threads.count; i++) {
            pid_t tid = threads.pids[i];
            if (!tracer_thread(tid) && ptrace(PTRACE_SEIZE, tid, NULL, (long)WATCH_OPTIONS) == 0) {
                add_thread(pid, tid, rank);
                found = true;
            }
        }
    }
    return tracer_process(pid) ? 0 : explain_refusal(pid);
}

void tracer_release(struct process *process)
{
    process->held = false;
    for (struct thread *thread = LIST_FIRST(&process->threads), *next; thread; thread = next) {
        next = LIST_NEXT(thread, list);
        resume(thread);
    }
}

void tracer_resume_thread(pid_t tid)
{
    struct thread *thread = tracer_thread(tid);

    if (thread && !thread->process->held)
        resume(thread);
}

static void interrupt(const struct thread *thread)
{
    wait_expect_stop(thread);
    ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
}

void tracer_leave(struct process *process)
{
    struct thread *thread;

    process->rank = NULL;
    LIST_FOREACH (thread, &process->threads, list)
        if (!thread->stop)
            interrupt(thread);
}

static bool has_living_thread(const struct process *process)
{
    const struct thread *thread = NULL;

    if (process)
        LIST_FOREACH (thread, &process->threads, list)
            if (!thread->dying)
                break;
    return thread != NULL;
}

void tracer_await_leave(pid_t pid)
{
    double deadline = now() + stop_seconds;

    while (has_living_thread(tracer_process(pid)) && now() < deadline)
        collect_until(deadline);
}

static void begin_reading(struct reading *reading)
{
    struct thread *thread = tracer_thread(reading->tid);

    reading->taken = !reading->keep_stopped && wait_snapshot(&reading->snapshot, reading->tid);
    if (reading->taken) {
        read_python(reading);
        return;
    }
    if (!thread && ptrace(PTRACE_SEIZE, reading->tid, NULL, NULL) < 0) {
        if (explain_refusal(reading->tid) < 0 && errno != ESRCH)
            reading->refusal = xstrdup(error_text());
        return;
    }
    if (!thread)
        thread = add_thread(reading->pid, reading->tid, NULL);
    if (thread->dying)
        return;
    thread->reading = reading;
    reading->pending = true;
    if (thread->stop)
        serve_reading(thread);
    else
        interrupt(thread);
}

/* A thread that waits for a disk or a file server cannot be stopped, but neither does it move, and
 * the kernel tells where it is. */
static bool read_blocked(struct reading *reading)
{
    struct registers *registers = &reading->snapshot.registers;
    struct proc_call call;

    if (proc_call(reading->tid, &call) < 0 || !call.pc)
        return false;
    snapshot_clear(&reading->snapshot);
    reading->snapshot.time = now();
    *registers = (struct registers){.pc = call.pc, .partial = true};
    registers->general[REGISTER_SP] = call.sp;
    return reading->taken = true;
}

static void check_laggard(struct reading *reading, bool out_of_time)
{
    char state = state_letter(reading->tid);

    if (state == 'Z' || (state == 'D' && read_blocked(reading))) {
        finish_reading(tracer_thread(reading->tid));
    } else if (out_of_time) {
        reading->refusal = xformat("it did not stop within %g s", stop_seconds);
        finish_reading(tracer_thread(reading->tid));
    }
}

void tracer_read(struct reading *readings, size_t count)
{
    double deadline = now() + stop_seconds, next_check = now() + blocked_seconds;

    for (size_t i = 0; i < count; i++) {
        begin_reading(&readings[i]);
        tracer_collect(); /* the first to stop need not wait until the last has been asked */
    }
    for (size_t first = 0; first < count;) {
        if (!readings[first].pending) {
            first++;
        } else if (now() < next_check) {
            collect_until(next_check);
        } else {
            for (size_t i = first; i < count; i++)
                if (readings[i].pending)
                    check_laggard(&readings[i], next_check > deadline);
            next_check = now() + blocked_seconds;
        }
    }
}

void reading_clear(struct reading *reading)
{
    snapshot_clear(&reading->snapshot);
    python_thread_clear(&reading->python);
    free(reading->refusal);
    reading->refusal = NULL;
}
