/* Our use of ptrace. A process is either watched, with its threads and descendants, or attached for
 * the one moment that it takes to read it. Every stop passes through one place, which takes the
 * snapshot if one is wanted and then lets the thread go on exactly as it would have.
 *
 * No process's memory is ever changed, so if we are killed the kernel just lets it run on. */
#ifndef CTI_PROBE_TRACER_H
#define CTI_PROBE_TRACER_H

#include <sys/queue.h>

#include "cli/probe/python/calls.h"
#include "cli/probe/unwind.h"

struct rank;

struct process {
    pid_t pid;
    struct rank *rank; /* NULL unless it is watched; its threads are detached as they stop */
    bool held;         /* its threads stay stopped as they stop */
    LIST_HEAD(, thread) threads;
    LIST_ENTRY(process) list, bucket;

    /* The watcher's. */
    bool reported;
    double signalled_at;
    uint64_t bytes_when_killed; /* resident; see oom.h */
};

struct thread {
    pid_t tid;
    struct process *process;
    int stop;             /* as from waitpid; 0 while it runs */
    bool dying;           /* past its last stop */
    bool steps;           /* stops at system calls too */
    bool was_interrupted; /* a handler has ended one of its waits; see waits.h */
    struct reading *reading;
    LIST_ENTRY(thread) list, bucket;

    /* The watcher's: see faults.h. */
    struct fault *faults;
    size_t fault_count;
    bool back_at_fault;   /* while it steps: a handler's return is the last thing that it did */
    bool must_exec_again; /* see privileges.h */
};

/* A request for one thread's snapshot. */
struct reading {
    pid_t pid, tid;
    bool keep_stopped; /* until tracer_resume_thread */

    bool pending, taken;
    struct snapshot snapshot;
    struct python_thread python; /* read with the snapshot, if it was found before */
    char *refusal;               /* why it was not taken; NULL if the thread has ended */
};

struct tracer_hooks {
    /* For watched processes. They must not wait for other stops. */
    void (*stopped)(struct thread *thread);
    void (*ended)(struct process *process, int status);
};

void tracer_start(const struct tracer_hooks *hooks);

/* Polls readable when tracer_collect has work. */
int tracer_descriptor(void);
void tracer_collect(void);

struct process *tracer_process(pid_t pid);
struct thread *tracer_thread(pid_t tid);
struct process *tracer_first_process(void);

/* Starts to watch PID. Fails with errno ESRCH if it has ended. */
int tracer_watch(pid_t pid, struct rank *rank);

/* Stops watching. Each thread is detached at its next stop, which tracer_await_leave waits for. */
void tracer_leave(struct process *process);
void tracer_await_leave(pid_t pid);

/* Stops all the threads at once, and returns when each has been taken or refused. */
void tracer_read(struct reading *readings, size_t count);
void reading_clear(struct reading *reading);

void tracer_resume_thread(pid_t tid);
void tracer_release(struct process *process); /* ends a hold */

/* For a ptrace stop: its PTRACE_EVENT, SYSCALL_EVENT, or 0 if it is the delivery of a signal. */
#define SYSCALL_EVENT (-1)
int stop_event(int stop);

#endif
