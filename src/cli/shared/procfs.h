/* What our programs on the nodes need from /proc beyond common/proc.h. */
#ifndef CTI_CLI_PROCFS_H
#define CTI_CLI_PROCFS_H

#include "common/proc.h"

struct pid_list threads_of(pid_t pid); /* the first is the main one */

/* A number from STATUS, the text of /proc/PID/status, which may be NULL. 0 if it is not there. */
uint64_t status_field(const char *status, const char *name, int base);

/* The first line of /proc/PID/NAME, such as "comm"; "?" if there is none. */
char *proc_line(pid_t pid, const char *name);

/* The letter for a thread's state; 'Z' also if it has gone. */
char state_letter(pid_t tid);

/* "running", "sleeping", "uninterruptible", "stopped", "traced" or "exited". */
const char *state_name(pid_t pid);

/* Whether the last part of the path of its executable is one of NAMES. */
bool executable_is_one_of(pid_t pid, char *const *names);

/* Records why TID could not be traced, and the cure. errno is ESRCH if it has ended. */
int explain_refusal(pid_t tid);

int yama_scope(void); /* kernel.yama.ptrace_scope, or 0 if there is no Yama */

#endif
