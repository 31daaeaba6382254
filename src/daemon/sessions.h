/* Sessions on this node: a directory each, and the processes that were started in it. */
#ifndef CTI_DAEMON_SESSIONS_H
#define CTI_DAEMON_SESSIONS_H

#include <sys/queue.h>

#include "daemon/node.h"

struct session {
    LIST_ENTRY(session) list;
    uint32_t id;
    char *root;
    struct intake *intake; /* the files on their way */
    void *contents;        /* those that have come, by digest */
};

LIST_HEAD(session_list, session);
extern struct session_list sessions;

struct session *session_find(uint32_t id);

/* NAME within the session, or NULL if it would lead outside. */
char *session_path(const struct session *session, const char *name);

/* Makes the file that shows a step to be complete. */
int session_write_lock(const struct session *session, const char *name);

int handle_create_session(struct work *work);
int handle_destroy_session(struct work *work);

#endif
