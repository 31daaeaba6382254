/* The one way that our programs start a child. */
#ifndef CTI_SPAWN_H
#define CTI_SPAWN_H

#include <stdbool.h>
#include <sys/types.h>

enum {
    SPAWN_DESCRIPTORS = 5
};

struct spawn {
    char *const *argv;
    char *const *env;      /* also gives the PATH that argv[0] is looked for on */
    const char *directory; /* NULL: ours */

    /* fds[N] becomes the child's descriptor N, and it gets no others. Our own 0 is /dev/null, so
     * 0 here gives that to the standard streams, and nothing beyond them. */
    int fds[SPAWN_DESCRIPTORS];

    bool new_session;
    int parent_death_signal;
    int blocked_signal; /* the one that it starts with blocked, or 0 */
    pid_t tracer;       /* under Yama, it and its descendants may attach; 0: only ancestors */
    pid_t limits_from;  /* whose resource limits and umask it gets; 0: those that we started with */

    /* Runs in the parent while the child waits to exec. A failure ends the child. */
    int (*before_exec)(pid_t child, void *context);
    void *context;
};

/* Returns once the child has exec'd, with default signal handling and none of our mask. If it could
 * not, errno says why. */
pid_t spawn(const struct spawn *how);

/* Lifts our own limit on descriptors as far as it goes, without passing that on to children. */
void spawn_raise_descriptor_limit(void);

#endif
