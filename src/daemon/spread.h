/* Going where the launcher goes. When an mpirun or one of its relays runs a remote shell, the gate
 * in it asks us for that shell's input and output. We start a daemon there through them, and only
 * then does the launcher's own command run, with the gate preloaded. So the launcher alone decides
 * which hosts the job has and how to log in to them, and each is logged in to once. */
#ifndef CTI_SPREAD_H
#define CTI_SPREAD_H

#include <sys/types.h>

/* SHELL is the process that is about to become the remote shell to HOST. Returns the socket for it,
 * for the caller to close. */
int spread_to(const char *host, pid_t shell);

#endif
