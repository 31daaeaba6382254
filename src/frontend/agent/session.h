/* Sessions: a directory on each of a job's nodes, and what is in it or meant for it. */
#ifndef CTI_SESSION_H
#define CTI_SESSION_H

#include "frontend/agent/job.h"

/* One name in a session. All its manifests share these, so a name has one meaning. */
struct session_entry {
    char *name;   /* within the session */
    char *source; /* here */
    enum offer_kind kind;
    bool staged;
    struct digest digest; /* once staged */

    char *library_directory; /* for a program or library: where its clashing dependencies are */
    char **shared_libraries; /* and the names of the others */
    bool unchecked;          /* some of its dependencies are not staged */
};

struct session {
    LIST_ENTRY(session) list;
    uint32_t handle;
    struct job *job;
    char *root;
    struct users users;

    struct rangeset nodes; /* those that still take part */
    struct fold absent;    /* and why the others do not */

    void *entries;
    unsigned library_directories;
    bool busy; /* a task is adding to it or sending to it */
    char **lock_files;
    LIST_HEAD(, manifest) manifests;
    LIST_HEAD(, tool) tools;
};

struct session *session_create(struct job *job);
int session_destroy(struct session *session);

/* For a job that is going: first no call can find its sessions, and later they are freed. */
void sessions_retire(struct job *job);
void sessions_free(struct job *job);

/* Waits for a request. A node that fails it fails this; one that is absent leaves the session. */
int session_finish(struct session *session, struct request *request, const char *doing);

/* Takes a session's turn, which lasts until the variable leaves its scope. NULL if cancelled. */
#define AUTO_TURN AUTO(session_end_turn)
struct session *session_take_turn(struct session *session);
void session_end_turn(struct session **session);

struct session_entry *session_entry(const struct session *session, const char *name);
struct session_entry *session_add_entry(struct session *session, const char *name,
                                        const char *source, enum offer_kind kind);

/* The name for the next lock file, and the step that makes it one of the session's. */
char *session_next_lock(const struct session *session);
void session_add_lock(struct session *session, const char *name);

#endif
