/* A set-uid or set-gid program, or one with file capabilities, gets none of its privileges if it is
 * traced when it starts. By the time that we see which program it is, the kernel has decided. So it
 * is made to start once more, untraced, before it has run a single instruction. */
#ifndef CTI_PROBE_PRIVILEGES_H
#define CTI_PROBE_PRIVILEGES_H

#include <stdbool.h>
#include <sys/types.h>

bool program_is_privileged(pid_t pid);

/* PID has stopped on its way out of execve. It will repeat the call when it is resumed. */
int repeat_exec(pid_t pid);

#endif
