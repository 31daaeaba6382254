#include "cli/probe/faults.h"

#include <string.h>
#include <sys/ptrace.h>

#include "common/clock.h"

enum {
    FAULTS_KEPT = 32,       /* for each thread; a handler may cause faults of its own */
    HANDLER_STACK = 1 << 20 /* bytes to search for a signal frame */
};

bool is_fault_signal(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
           signal == SIGTRAP || signal == SIGSYS || signal == SIGABRT;
}

static double cpu_time_of(pid_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0 ? seconds_on(clock) : 0;
}

int fault_read(struct fault *fault, const struct thread *thread)
{
    *fault = (struct fault){.time = now(), .cpu_time = cpu_time_of(thread->process->pid)};
    if (ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &fault->signal) < 0)
        return -1;
    return registers_read(thread->tid, &fault->registers);
}

static bool same_place(const struct registers *a, const struct registers *b)
{
    return a->pc == b->pc && a->general[REGISTER_SP] == b->general[REGISTER_SP];
}

const struct fault *fault_returned_to(const struct thread *thread,
                                      const struct registers *registers)
{
    for (size_t i = 0; i < thread->fault_count; i++)
        if (same_place(&thread->faults[i].registers, registers))
            return &thread->faults[i];
    return NULL;
}

void fault_remember(struct thread *thread, struct fault *fault)
{
    const struct fault *stale = fault_returned_to(thread, &fault->registers);
    bool is_repeat = stale && stale == &thread->faults[thread->fault_count - 1] &&
                     memcmp(stale->registers.general, fault->registers.general,
                            sizeof fault->registers.general) == 0;

    fault->since = is_repeat ? stale->since : fault->time;
    /* A handler that raises the signal again gets it on returning, in the same place. */
    if (stale && stale->signal.si_code > 0 && fault->signal.si_code <= 0)
        return;
    if (!thread->faults)
        thread->faults = xcalloc(FAULTS_KEPT, sizeof *thread->faults);
    if (stale || thread->fault_count == FAULTS_KEPT) {
        size_t gap = stale ? (size_t)(stale - thread->faults) : 0;
        memmove(thread->faults + gap, thread->faults + gap + 1,
                (--thread->fault_count - gap) * sizeof *thread->faults);
    }
    thread->faults[thread->fault_count++] = *fault;
}

/* For when unwinding ends at the signal frame, as after a call through a null pointer. The kernel
 * saves the stack pointer and the pc there side by side. */
static const struct fault *search_saved_context(const struct thread *thread, uint64_t from)
{
    AUTO_FREE char *stack = xrealloc(NULL, HANDLER_STACK, 1);
    size_t size = memory_read(thread->tid, from, stack, HANDLER_STACK);

    for (size_t i = 0; i < thread->fault_count; i++) {
        const struct registers *registers = &thread->faults[i].registers;
        const uint64_t saved[] = {registers->general[REGISTER_SP], registers->pc};
        if (memmem(stack, size, saved, sizeof saved))
            return &thread->faults[i];
    }
    return NULL;
}

const struct fault *fault_in_progress(const struct thread *thread, const struct snapshot *snapshot,
                                      const struct trace *trace)
{
    if (!thread->fault_count)
        return NULL;
    for (size_t depth = trace->count; depth-- > 0;) {
        const struct frame *frame = &trace->frames[depth];
        const struct frame *victim = depth + 1 < trace->count ? frame + 1 : NULL;
        bool unwound_through = victim && victim->interrupted;

        if ((unwound_through && !frame->interrupted) ||
            !is_signal_trampoline(thread->tid, frame->pc))
            continue;
        for (size_t i = thread->fault_count; unwound_through && i-- > 0;)
            if (thread->faults[i].registers.pc == victim->pc)
                return &thread->faults[i];
        const struct fault *found =
            unwound_through
                ? NULL
                : search_saved_context(thread, snapshot->registers.general[REGISTER_SP]);
        if (found)
            return found;
    }
    return NULL;
}

bool fault_may_be_by_design(const struct fault *fault)
{
    return fault->signal.si_signo == SIGSEGV && fault->signal.si_code == SEGV_ACCERR;
}

bool fault_is_stuck(const struct fault *fault, pid_t pid, double seconds)
{
    double age = now() - fault->time;
    bool is_working = cpu_time_of(pid) - fault->cpu_time > age / 100;
    /* A signal that was merely sent has broken nothing, so its handler may take its time. */
    bool is_failure = fault->signal.si_code > 0 || fault->signal.si_signo == SIGABRT;

    return is_failure && fault->seen - fault->time >= seconds &&
           !(fault_may_be_by_design(fault) && is_working);
}
