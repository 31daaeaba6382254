/* What /proc says about other processes. Any of them may end at any time: that is NULL or -1. It
 * is no failure, and leaves the cause of an earlier one as it is. */
#ifndef CTI_PROC_H
#define CTI_PROC_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct proc_status {
    char state;
    pid_t parent, session;
    bool only_forked;         /* it still runs its parent's program */
    uint64_t started;         /* in clock ticks since boot */
    uint64_t stack_start;     /* where exec put argc; 0 without the right to look */
    uint64_t ticks;           /* on a processor, with the children that it has waited for */
    uint64_t pages;           /* resident */
    uint64_t ignored, caught; /* signals below 32 */
};

#define SIGNAL_BIT(number) ((uint64_t)1 << ((number)-1))

/* Where a thread is, as far as that shows without a stop. */
struct proc_call {
    long number; /* negative if it is in no system call */
    uint64_t arguments[6];
    uint64_t sp, pc; /* 0 while it runs */
};

struct pid_list {
    pid_t *pids;
    size_t count;
};

#define AUTO_PIDS __attribute__((cleanup(pid_list_clear)))
void pid_list_clear(struct pid_list *list);

int proc_status(pid_t pid, struct proc_status *status);
int proc_call(pid_t tid, struct proc_call *call); /* needs the right to trace it */

/* The contents of /proc/PID/NAME. */
char *proc_read(pid_t pid, const char *name, size_t *size);

/* An entry of its auxiliary vector, such as AT_ENTRY, or 0. */
uint64_t proc_auxiliary_value(pid_t pid, uint64_t type);

/* The pid that the process has for itself: in a container, not PID. If it has ended, a pid that no
 * process can have. */
pid_t proc_inner_pid(pid_t pid);

char *proc_executable(pid_t pid);
char **proc_arguments(pid_t pid);
char **proc_environment(pid_t pid);

/* Whether the process, its executable or its script goes by NAME. */
bool proc_is_named(pid_t pid, const char *name);

struct pid_list proc_owned(void); /* this user's processes */
struct pid_list proc_children(pid_t pid);
struct pid_list proc_descendants(pid_t pid); /* parents before their children */

struct pid_list proc_descriptors(pid_t pid); /* their numbers, 0 aside */

/* A descriptor that names one process for good, and polls readable once it has ended. */
int proc_open(pid_t pid);
int proc_signal(int pidfd, int signal);
int proc_copy_descriptor(int pidfd, int number);
bool proc_ended(int pidfd);

/* Has the kernel continue PID, should it be stopped, whenever FD gets input or loses its peer. */
void proc_continue_on_input(pid_t pid, int fd);

/* Kills every descendant of this process, a subreaper, and returns when they are gone. */
void proc_kill_descendants(void);

/* A wait status as a shell gives it: the exit code, or 128 plus the signal. */
int shell_status(int wait_status);

#endif
