/* Sentences about a rank that gdb does not give. All are the caller's to free. */
#ifndef CTI_GDB_INSPECT_H
#define CTI_GDB_INSPECT_H

#include <sys/types.h>

#include "cli/gdb/mi.h"

/* How PID ended, as a line; NULL while any of its threads lives. */
char *inspect_death(pid_t pid);

/* Where a rank is, as a line that is the same for all that poll inside one library call. STACK is
 * from -stack-list-frames. LEVEL receives the innermost frame whose source is here, or 0. */
char *inspect_place(const struct mi_value *stack, size_t *level);

/* Finds the LEVEL in STACK of the outermost frame that gdb made to call a function. */
bool inspect_outermost_call(const struct mi_value *stack, size_t *level);

#endif
