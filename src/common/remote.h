/* Starting a daemon through a shell on another host, whatever carries the shell's input and output.
 * The key and, where it is wanted, the daemon itself go as input. The daemon then detaches, so the
 * connection is free to end or to do something else. */
#ifndef CTI_REMOTE_H
#define CTI_REMOTE_H

#include <stdbool.h>
#include <stddef.h>

#define REMOTE_SHELL "/bin/sh"

/* HOST without any USER@ before it. */
const char *remote_host_name(const char *host);

/* Both functions wait until DEADLINE at most. read gives 0 at the end. */
struct remote_shell {
    long (*read)(void *context, void *data, size_t size, double deadline);
    int (*write)(void *context, const void *data, size_t size, double deadline);
    void *context;
};

/* A shell at the other end of a socket that does not block. */
struct remote_shell remote_shell_on(int *socket);

struct remote_start {
    const char *command; /* a line for the shell, whose daemon takes its name from NAME_VARIABLE */
    const char *key, *name;
    const char *daemon; /* the file to send */
    bool awaits_setup;  /* and not only its place in the tree */
    double deadline;
};

enum remote_end {
    REMOTE_STARTED,
    REMOTE_SILENT, /* the shell ended with nothing to say */
    REMOTE_FAILED
};

/* LOGIN_SHELL, unless NULL, receives the path of the user's shell there. */
enum remote_end remote_start(const struct remote_shell *shell, const struct remote_start *start,
                             char **login_shell);

#endif
