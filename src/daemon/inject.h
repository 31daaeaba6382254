/* The gate for a program that takes no preload: a stub put into a process that has just exec'd,
 * which then waits by itself, with no tracer.
 *
 * The stub connects an AF_UNIX SOCK_SEQPACKET socket, sends one message and waits for a byte. Then
 * it closes the socket and starts the program. On end of file or any error it raises SIGKILL. Its
 * one page stays mapped. */
#ifndef CTI_INJECT_H
#define CTI_INJECT_H

#include <stddef.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

enum {
    INJECT_HELLO_MAX = 64
};

/* Traces a process that is about to exec, or that its launcher has stopped right after exec. It
 * dies if the calling thread ends while tracing it. */
int inject_seize(pid_t pid);

/* Call this from the same thread, on collecting the exec event, or any stop of a process that has
 * run nothing since exec. It installs the stub and detaches. Every signal is kept, so a process
 * that was sent SIGSTOP is left stopped, for the caller to continue.
 *
 * On failure the process is still traced and stopped, for the caller to kill or detach. If it has
 * died, its status is left for the caller to collect. */
int inject_gate(pid_t pid, const struct sockaddr_un *address, socklen_t length, const void *hello,
                size_t hello_size);

#endif
