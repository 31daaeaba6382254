/* Which other hosts have a TCP connection to a process. */
#ifndef CTI_CALLERS_H
#define CTI_CALLERS_H

#include <sys/types.h>

/* Their numeric addresses. If there are any, an empty *CALLED gets the address that one of them
 * called, and then ":PORT". */
char **callers_of(pid_t pid, char ***called);

#endif
