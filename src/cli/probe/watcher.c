/* A stop that may mean the end of a process holds it, and is queued as an incident. Incidents are
 * looked into from the main loop, since reading threads means waiting for more stops.
 *
 * A rank that ends badly stays held until the command has read the others, since the launcher
 * kills them as soon as it sees the rank gone. */
#include "cli/probe/watcher.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/probe/family.h"
#include "cli/probe/mpi.h"
#include "cli/probe/oom.h"
#include "cli/probe/privileges.h"
#include "cli/shared/procfs.h"
#include "cli/shared/protocol.h"
#include "common/clock.h"
#include "common/strv.h"

static const double handler_seconds = 5;   /* that a fault's handler may take */
static const double hold_seconds = 120;    /* that a rank waits for a command that is silent */
static const double prompted_seconds = 60; /* for which a SIGTERM explains an end */

struct incident {
    enum {
        FATAL_FAULT,
        ENDLESS_FAULT,
        ENDING,
        TOLD_TO_END
    } kind;
    pid_t pid, tid;
    int status; /* of an ending, as from waitpid; otherwise the signal */
    STAILQ_ENTRY(incident) queue;
};

static STAILQ_HEAD(, incident) incidents = STAILQ_HEAD_INITIALIZER(incidents);
static struct stack_style style;
static bool active;
static bool writes_cores;         /* so the kernel is to write none */
static double extra_hold_seconds; /* for the command to keep a failed job */
static double next_handler_check = NEVER;

bool watcher_is_active(void)
{
    return active;
}

static bool is_child(const struct process *process)
{
    return process->pid != process->rank->pid;
}

/* These trace processes themselves, as LeakSanitizer does too. A user's program may be named rr. */
static bool must_not_be_traced(pid_t pid)
{
    if (executable_is_one_of(pid, STRV("gdb", "gdbserver", "gdb-multiarch", "cuda-gdb", "rocgdb",
                                       "gdb-oneapi", "lldb", "lldb-server", "strace", "ltrace",
                                       "proot")))
        return true;
    AUTO_FREE char *path = xformat("/proc/%d/exe", pid);
    struct module *program = module_open(path, path);
    bool traces =
        program && (module_has_symbol(program, STRV("__asan_init", "__lsan_init"), false) ||
                    (module_has_symbol(program, STRV("ptrace"), false) &&
                     executable_is_one_of(pid, STRV("rr"))));
    module_close(program);
    return traces;
}

int watcher_take(struct rank *rank, pid_t pid)
{
    if (must_not_be_traced(pid))
        return 0;
    if (tracer_watch(pid, rank) < 0)
        return errno == ESRCH ? 0 : -1;
    oom_begin(rank, pid);
    AUTO_PIDS struct pid_list children = proc_children(pid);
    for (size_t i = 0; i < children.count; i++)
        watcher_take(rank, children.pids[i]);
    return 0;
}

void watcher_begin(const struct question *question)
{
    active = true;
    style = (struct stack_style){.threads = flag_of(question->body, "threads"),
                                 .full = flag_of(question->body, "full")};
    writes_cores = flag_of(question->body, "cores");
    extra_hold_seconds = json_number_value(json_object_get(question->body, "hold"));
    NODE_FOREACH (rank) {
        if (rank_has_ended(rank))
            continue;
        if (watcher_take(rank, rank->pid) < 0)
            send_reply(question, rank->number, missing_event(error_text()));
    }
}

bool watcher_can_park(const struct process *process)
{
    const struct thread *faulted = tracer_thread(process->rank->faulted_thread);

    return !is_child(process) && faulted && faulted->stop &&
           stop_event(faulted->stop) != PTRACE_EVENT_EXIT;
}

bool watcher_park(struct process *process)
{
    struct rank *rank = process->rank;
    struct thread *thread, *faulted = tracer_thread(rank->faulted_thread);

    if (!watcher_can_park(process))
        return false;
    LIST_FOREACH (thread, &process->threads, list)
        if (thread->stop && !stop_event(thread->stop) && is_fault_signal(WSTOPSIG(thread->stop)))
            thread->stop = W_STOPCODE(SIGSTOP);
    if (faulted->stop != W_STOPCODE(SIGSTOP)) /* it is stuck in its handler */
        proc_signal(rank->pidfd, SIGSTOP);
    return rank->parked = true;
}

static void forgo_core(const struct process *process)
{
    if (writes_cores)
        prlimit(process->pid, RLIMIT_CORE, &(struct rlimit){0, 0}, NULL);
}

/* Gives it back the signal that it was to die of. */
static void unpark(struct rank *rank)
{
    if (rank->parked) {
        proc_signal(rank->pidfd, rank->fault.signal.si_signo);
        proc_signal(rank->pidfd, SIGCONT);
    }
    rank->parked = false;
}

static void release_rank(struct rank *rank)
{
    struct process *process = tracer_process(rank->pid);

    if (process && rank->held_until)
        tracer_release(process);
    rank->held_until = 0;
    unpark(rank);
}

void watcher_resume(const struct question *question)
{
    NODE_FOREACH (rank)
        if (question_is_for(question, rank))
            release_rank(rank);
}

void watcher_end(void)
{
    active = false;
    for (struct process *process = tracer_first_process(), *next; process; process = next) {
        next = LIST_NEXT(process, list);
        process->reported = true;
        if (process->rank)
            forgo_core(process);
        tracer_release(process);
    }
    NODE_FOREACH (rank)
        unpark(rank);
}

static void queue_incident(const struct thread *thread, int kind, int status)
{
    struct incident *incident = xcalloc(1, sizeof *incident);

    *incident = (struct incident){
        .kind = kind, .pid = thread->process->pid, .tid = thread->tid, .status = status};
    STAILQ_INSERT_TAIL(&incidents, incident, queue);
    thread->process->held = true;
}

static bool was_prompted(const struct process *process)
{
    return process->signalled_at && now() < process->signalled_at + prompted_seconds;
}

static bool comes_from_own_rank(const struct thread *thread)
{
    siginfo_t signal = {0};

    ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &signal);
    const struct process *sender = signal.si_code <= 0 ? tracer_process(signal.si_pid) : NULL;
    return sender && sender->rank == thread->process->rank;
}

/* A handler that returns with nothing mended makes the same fault come for ever. So might a loop
 * that jumps out of its handler, so the thread is followed through one more round to tell which. */
static void on_handled_fault(struct thread *thread, struct fault *fault)
{
    bool was_stepping = thread->steps;

    fault_remember(thread, fault);
    next_handler_check = earlier(next_handler_check, fault->time + handler_seconds);
    thread->steps = false;
    if (fault->time < fault->since + handler_seconds || fault->signal.si_code <= 0 ||
        fault_may_be_by_design(fault))
        return;
    if (!was_stepping)
        thread->steps = true;
    else if (thread->back_at_fault)
        queue_incident(thread, ENDLESS_FAULT, fault->signal.si_signo);
    else
        thread->faults[thread->fault_count - 1].since = fault->time;
    thread->back_at_fault = false;
}

static void on_syscall(struct thread *thread)
{
    struct registers registers;

    if (thread->must_exec_again) {
        thread->must_exec_again = thread->steps = false;
        if (repeat_exec(thread->tid) == 0)
            family_leave_untraced(thread->process);
    } else if (registers_read(thread->tid, &registers) == 0) {
        thread->back_at_fault = fault_returned_to(thread, &registers);
    }
}

static void on_signal(struct thread *thread, int signal)
{
    bool is_request_to_end = signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
    struct fault fault;

    if (!is_request_to_end && !is_fault_signal(signal))
        return;
    AUTO_FREE char *status = proc_read(thread->tid, "status", NULL);
    bool caught = status_field(status, "SigCgt", 16) >> (signal - 1) & 1;
    bool ignored = status_field(status, "SigIgn", 16) >> (signal - 1) & 1;

    if (is_request_to_end) {
        if (caught && !was_prompted(thread->process) && !comes_from_own_rank(thread))
            queue_incident(thread, TOLD_TO_END, signal);
    } else if (caught && fault_read(&fault, thread) == 0) {
        on_handled_fault(thread, &fault);
    } else if (!caught && !ignored) {
        queue_incident(thread, FATAL_FAULT, signal);
    }
}

static bool is_in_syscall(pid_t tid, long syscall)
{
    struct registers registers;
    return registers_read(tid, &registers) == 0 && registers.syscall == syscall;
}

static bool leaves_mpi_open(const struct process *process, pid_t tid)
{
    return mpi_part_of_thread(tid, is_child(process)) == PART_OPEN;
}

static void on_exit_stop(struct thread *thread)
{
    unsigned long status = 0;

    ptrace(PTRACE_GETEVENTMSG, thread->tid, NULL, &status);
    if (WIFEXITED(status) && is_in_syscall(thread->tid, SYS_exit))
        return; /* only this thread ends */
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        oom_note_size(thread);
    if (status || (is_in_syscall(thread->tid, SYS_exit_group) &&
                   (thread->fault_count || leaves_mpi_open(thread->process, thread->tid))))
        queue_incident(thread, ENDING, (int)status);
}

static void on_stop(struct thread *thread)
{
    int event = stop_event(thread->stop);

    if (!active || thread->process->reported)
        return;
    if (event == 0) {
        on_signal(thread, WSTOPSIG(thread->stop));
    } else if (event == SYSCALL_EVENT) {
        on_syscall(thread);
    } else if (event == PTRACE_EVENT_EXIT) {
        on_exit_stop(thread);
    } else if (event == PTRACE_EVENT_EXEC) {
        oom_begin(thread->process->rank, thread->process->pid);
        thread->fault_count = 0;
        thread->steps = thread->must_exec_again = program_is_privileged(thread->tid);
        if (!thread->steps && must_not_be_traced(thread->tid))
            family_leave_untraced(thread->process);
    }
}

static json_t *ending_event(const struct process *process, int status)
{
    if (WIFEXITED(status))
        return json_pack("{s:s, s:i}", "event", EVENT_EXIT, "code", WEXITSTATUS(status));
    json_t *event = json_pack("{s:s, s:i}", "event", EVENT_KILLED, "signal", WTERMSIG(status));
    if (WTERMSIG(status) == SIGKILL && process && process->rank)
        oom_explain(process, event);
    return event;
}

static void on_end(struct process *process, int status)
{
    struct rank *rank = process->rank;

    if (!active || is_child(process) || rank->end_sent)
        return;
    rank->end_sent = true;
    send_notice(rank->number, ending_event(process, status));
}

const struct tracer_hooks watcher_hooks = {.stopped = on_stop, .ended = on_end};

static json_t *crash_event(const struct fault *fault)
{
    json_t *event = json_pack("{s:s, s:i}", "event", EVENT_CRASH, "signal", fault->signal.si_signo);

    /* Only a fault that the processor raised has an address. */
    if (fault->signal.si_code > 0 && fault->signal.si_code != SI_KERNEL)
        json_object_set_new(event, "address", json_address((uintptr_t)fault->signal.si_addr));
    return event;
}

/* Sends EVENT, which it takes, with SUBJECT and the other stacks in SURVEY. */
static void announce(pid_t pid, json_t *event, json_t *subject, pid_t subject_tid,
                     const struct survey *survey)
{
    struct process *process = tracer_process(pid);
    bool is_end = !text_is(event, "event", EVENT_SIGNALLED);

    if (!process || !process->rank) {
        json_decref(event);
        return;
    }
    struct rank *rank = process->rank;
    json_t *stacks = array_at(event, "stacks");
    if (subject)
        json_array_append(stacks, subject);
    for (size_t i = 0; i < survey->count; i++) {
        const struct specimen *other = &survey->specimens[i];
        if (other->stack && other->tid != subject_tid && (other->is_main || survey->style.threads))
            json_array_append(stacks, other->stack);
    }
    if (was_prompted(process))
        json_object_set_new(event, "prompted", json_true());
    /* A script waits for ever for a program that is stuck, so that is the end of the rank. */
    if (is_child(process) && !(flag_of(event, "stuck") && is_wrapper(rank->pid))) {
        json_object_set_new(event, "child", json_true());
    } else if (text_is(event, "event", EVENT_EXIT) && !number_of(event, "code")) {
        rank->end_sent = true; /* whether it is missed shows only once it has gone */
    } else if (is_end) {
        json_object_set_new(event, "held", json_true());
        rank->end_sent = true;
        rank->held_until = now() + hold_seconds + extra_hold_seconds;
        forgo_core(process);
    }
    process->reported = is_end;
    if (!is_end)
        process->signalled_at = now();
    send_notice(rank->number, event);
}

static void survey_process(struct survey *survey, const struct process *process)
{
    survey_add_process(survey, process->rank->number, process->pid, is_child(process));
}

static void announce_crash(const struct specimen *specimen, const struct fault *fault,
                           json_t *stack, bool stuck)
{
    AUTO_SURVEY struct survey survey = {.style = {.threads = true, .full = true}};
    struct process *process = tracer_process(specimen->pid);

    if (!process || !process->rank)
        return;
    json_t *event = crash_event(fault);
    if (stuck)
        json_object_set_new(event, "stuck", json_true());
    if (!is_child(process)) {
        process->rank->faulted_thread = specimen->tid;
        process->rank->fault = *fault;
    }
    process->held = true;
    survey_process(&survey, process);
    survey_read(&survey);
    announce(specimen->pid, event, stack, specimen->tid, &survey);
}

/* Lets a process go on, unless it is a rank that has come to its end or has more to look into. */
static void release_unless_wanted(pid_t pid)
{
    struct process *process = tracer_process(pid);
    const struct incident *incident;

    STAILQ_FOREACH (incident, &incidents, queue)
        if (incident->pid == pid)
            return;
    if (process && !(process->rank && process->rank->held_until && !is_child(process)))
        tracer_release(process);
}

bool watcher_check_handler(const struct specimen *specimen, double seconds)
{
    const struct process *process = tracer_process(specimen->pid);

    if (!process || process->reported || !specimen->fault_stack ||
        !fault_is_stuck(&specimen->fault, specimen->pid, seconds))
        return false;
    announce_crash(specimen, &specimen->fault, specimen->fault_stack, true);
    release_unless_wanted(specimen->pid);
    return true;
}

static void check_handlers(void)
{
    AUTO_SURVEY struct survey survey = {0};
    double started = now();
    struct thread *thread;

    next_handler_check = NEVER;
    for (struct process *at = tracer_first_process(); at; at = LIST_NEXT(at, list))
        LIST_FOREACH (thread, &at->threads, list)
            if (at->rank && !at->reported && thread->fault_count) {
                survey_process(&survey, at);
                break;
            }
    survey_read(&survey);
    for (size_t i = 0; i < survey.count; i++) {
        const struct specimen *specimen = &survey.specimens[i];
        if (watcher_check_handler(specimen, handler_seconds))
            continue;
        thread = tracer_thread(specimen->tid);
        if (specimen->fault_stack) {
            double due = specimen->fault.time + handler_seconds;
            next_handler_check =
                earlier(next_handler_check, due > started ? due : started + handler_seconds);
        } else if (thread && thread->fault_count &&
                   thread->faults[thread->fault_count - 1].time <= started - handler_seconds) {
            thread->fault_count = 0;
            thread->steps = false;
        }
    }
}

static bool is_fault(const struct incident *incident)
{
    return incident->kind == FATAL_FAULT || incident->kind == ENDLESS_FAULT;
}

/* The thread that called exit, or else the one that stopped first. */
static const struct specimen *find_subject(const struct survey *survey,
                                           const struct incident *incident)
{
    bool is_exit = incident->kind == ENDING && WIFEXITED(incident->status);
    const struct specimen *subject = NULL;

    for (size_t i = 0; i < survey->count; i++) {
        const struct specimen *specimen = &survey->specimens[i];
        if (specimen->pid != incident->pid)
            continue;
        if (is_exit              ? is_in_syscall(specimen->tid, SYS_exit_group)
            : is_fault(incident) ? specimen->tid == incident->tid
                                 : flag_of(specimen->stack, "aborting"))
            return specimen;
        if (specimen->is_main)
            subject = specimen;
    }
    return subject;
}

static void look_into_fault(const struct specimen *subject, bool stuck)
{
    const struct thread *thread = tracer_thread(subject->tid);
    struct fault fault;

    if (!thread || fault_read(&fault, thread) < 0)
        return;
    /* A handler that raises the signal again gets it on returning. A fault that happens again by
     * itself is described best by this occurrence. */
    const struct fault *first = fault_returned_to(thread, &fault.registers);
    if (first && fault.signal.si_code <= 0)
        fault = *first;
    json_auto_t *stack = stack_at_fault(subject, &fault);
    announce_crash(subject, &fault, stack, stuck);
}

/* The thread whose fault the process is ending with, or NULL. */
static const struct specimen *find_faulted(const struct survey *survey,
                                           const struct specimen *subject, bool is_clean_exit)
{
    if (subject->fault_stack)
        return subject;
    for (size_t i = 0; i < survey->count && !is_clean_exit; i++) {
        const struct specimen *other = &survey->specimens[i];
        if (other->fault_stack &&
            fault_is_stuck(&other->fault, other->pid, HANDLER_GLIMPSE_SECONDS))
            return other;
    }
    return NULL;
}

/* Commands in scripts fail and are killed by broken pipes all the time. */
static bool is_routine(const struct process *process, const struct incident *incident)
{
    const struct thread *thread;

    if (incident->kind != ENDING || !is_child(process))
        return false;
    LIST_FOREACH (thread, &process->threads, list)
        if (thread->fault_count)
            return false;
    if (WIFSIGNALED(incident->status))
        return WTERMSIG(incident->status) == SIGPIPE;
    return !process_has_mpi(incident->tid);
}

static void look_into(const struct incident *incident, const struct process *process)
{
    AUTO_SURVEY struct survey survey = {.style = {.threads = true, .full = style.full}};
    bool leaves_open = !incident->status && leaves_mpi_open(process, incident->tid);

    survey_process(&survey, process);
    survey.style = style;
    if (!is_fault(incident) && !is_child(process)) {
        AUTO_PIDS struct pid_list family = family_of(process->rank);
        AUTO_PIDS struct pid_list shown = processes_to_show(&family);
        for (size_t i = 0; i < shown.count; i++)
            if (shown.pids[i] != process->pid)
                survey_add_process(&survey, process->rank->number, shown.pids[i], true);
    }
    survey_read(&survey);

    const struct specimen *subject = find_subject(&survey, incident);
    if (!subject)
        return;
    const struct specimen *faulted = find_faulted(&survey, subject, incident->status == 0);
    if (faulted && incident->kind != TOLD_TO_END)
        announce_crash(faulted, &faulted->fault, faulted->fault_stack, false);
    else if (is_fault(incident))
        look_into_fault(subject, incident->kind == ENDLESS_FAULT);
    else if (incident->kind == TOLD_TO_END)
        announce(incident->pid,
                 json_pack("{s:s, s:i}", "event", EVENT_SIGNALLED, "signal", incident->status),
                 subject->stack, subject->tid, &survey);
    else if (incident->status || leaves_open)
        announce(incident->pid, ending_event(tracer_process(incident->pid), incident->status),
                 subject->stack, subject->tid, &survey);
}

static void work_off_incidents(void)
{
    while (!STAILQ_EMPTY(&incidents)) {
        AUTO_FREE struct incident *incident = STAILQ_FIRST(&incidents);
        STAILQ_REMOVE_HEAD(&incidents, queue);

        struct process *process = tracer_process(incident->pid);
        if (process && process->rank && !process->reported && !is_routine(process, incident))
            look_into(incident, process);
        release_unless_wanted(incident->pid);
    }
}

bool watcher_is_blind_to(const struct rank *rank)
{
    const struct process *process = active && !rank->end_sent ? tracer_process(rank->pid) : NULL;
    return active && !rank->end_sent && !(process && process->rank);
}

double watcher_work(void)
{
    work_off_incidents();
    if (active && now() >= next_handler_check) {
        check_handlers();
        work_off_incidents();
    }

    double next = active ? next_handler_check : NEVER;
    NODE_FOREACH (rank) {
        if (rank->held_until && now() >= rank->held_until)
            release_rank(rank);
        if (rank->held_until)
            next = earlier(next, rank->held_until);
        if (watcher_is_blind_to(rank) && rank_has_ended(rank)) {
            rank->end_sent = true;
            send_notice(rank->number, json_pack("{s:s}", "event", EVENT_EXIT));
        }
    }
    return next;
}
