/* Hides what differs between ranks for no reason of the program's, so that equal answers fold. */
#ifndef CTI_GDB_MASK_H
#define CTI_GDB_MASK_H

#include <sys/types.h>

/* TEXT, which gdb said about PID, with GDB_MASK for the ids of the process and its threads, and for
 * addresses in memory that the kernel placed at random. Other numbers stay, as do wild pointers. */
char *mask_text(const char *text, pid_t pid);

#endif
