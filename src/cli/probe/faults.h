/* Faults that were passed on to a program's own handler. Java and Julia fault in normal running, so
 * one counts as a crash only while its signal frame is still on the thread's stack. */
#ifndef CTI_PROBE_FAULTS_H
#define CTI_PROBE_FAULTS_H

#include <signal.h>

#include "cli/probe/tracer.h"

/* A thread that is only passing through a handler is not still in it after this long. */
#define HANDLER_GLIMPSE_SECONDS 0.2

struct fault {
    siginfo_t signal;
    struct registers registers;
    double time, cpu_time;
    double since; /* when it first came, if it has come again and again with nothing changed */
    double seen;  /* when it was found in progress; the thread may have moved on since */
};

bool is_fault_signal(int signal);

/* Describes the signal that THREAD has stopped to receive. */
int fault_read(struct fault *fault, const struct thread *thread);

/* Sets FAULT's `since`. */
void fault_remember(struct thread *thread, struct fault *fault);

/* The first of the thread's faults whose handler has not finished, given its TRACE; or NULL. */
const struct fault *fault_in_progress(const struct thread *thread, const struct snapshot *snapshot,
                                      const struct trace *trace);

/* The fault that the thread has just come back to from its handler, or NULL. */
const struct fault *fault_returned_to(const struct thread *thread,
                                      const struct registers *registers);

/* Collectors make threads wait, or try again, by protecting a page. */
bool fault_may_be_by_design(const struct fault *fault);

/* Whether a fault in progress has lasted for SECONDS with no sign that this is by design. */
bool fault_is_stuck(const struct fault *fault, pid_t pid, double seconds);

#endif
