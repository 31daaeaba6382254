/* What the library says to its agent.
 *
 * Every call has a socket pair of its own, so threads need no lock and no reply can go astray. One
 * end travels over the control socket, with up to three of the caller's descriptors. A request is
 * the call's number, for some the caller's context, then its arguments. An empty message after it
 * cancels it. The reply is an error text, empty for success, then the results. A pair on which
 * no request comes is closed, which shows that the agent runs. */
#ifndef CTI_CALLS_H
#define CTI_CALLS_H

enum {
    CONTROL_FD = 3
};

/* The status of a failed launch whose launcher has none to give. */
enum {
    LAUNCH_NOTHING_RAN = -1,
    LAUNCH_MAY_HAVE_RUN = -2
};

/* Each comment gives the arguments, then the results. */
enum call_number {
    /* With the context: whether to log, where, whether to stage dependencies, cwd, environment. */
    CALL_WLM,              /* -> type, why */
    CALL_HOSTNAME,         /* -> address */
    CALL_CONTAINS_SYMBOLS, /* path, symbols, query -> whether */
    CALL_LAUNCH,           /* whether whole, words, hold, directory, env -> app, or the status */
    CALL_ATTACH,           /* type or CTI_WLM_NONE, job, seconds -> app */
    CALL_JOB_OF_LAUNCHER,  /* type, pid -> job */
    CALL_SUBMIT,           /* type, script, arguments, env -> job */
    CALL_LIST_JOBS,        /* -> count of (id, name) */
    CALL_ADD,              /* manifest, enum addition, name */
    CALL_SEND,             /* manifest */
    CALL_START_TOOL,       /* manifest, program, arguments, env, whether with a channel -> tool */

    CALLS_WITH_CONTEXT,
    CALL_IS_VALID = CALLS_WITH_CONTEXT, /* enum handle_kind, id -> whether */
    CALL_DESCRIBE_APP,                  /* app -> job, launcher's host, ranks, nodes */
    CALL_PLACEMENT,                     /* app -> hosts, then the number of ranks on each */
    CALL_BINARIES,                      /* app -> paths, count of indices */
    CALL_PROCESSES,                     /* app -> count of (host, pid) */
    CALL_TIME_LEFT,                     /* app -> seconds */
    CALL_RELEASE_BARRIER,               /* app */
    CALL_SIGNAL,                        /* app, ranks or "", signal */
    CALL_WAIT_APP,                      /* app, seconds -> whether ended, status */
    CALL_WATCH_APP,                     /* app, an eventfd */
    CALL_END_APP,                       /* app, grace */
    CALL_DEREGISTER,                    /* app, whether the job runs on */
    CALL_CREATE_SESSION,                /* app -> session */
    CALL_DESCRIBE_SESSION,              /* session -> root, lock files */
    CALL_DESTROY_SESSION,               /* session */
    CALL_CREATE_MANIFEST,               /* session -> manifest */
    CALL_ASK,                           /* tool, ranks or "", seconds, question -> replies */
    CALL_READ_NOTICES,                  /* tool, seconds -> replies */
    CALL_WATCH_TOOL,                    /* tool, an eventfd */
    CALL_WAIT_TOOL,                     /* tool, seconds -> whether ended, status */
    CALL_COUNT
};

/* Replies are a count of (ranks, bytes), then a count of (ranks, hosts, reason). */

enum handle_kind {
    HANDLE_APP,
    HANDLE_SESSION,
    HANDLE_MANIFEST,
    HANDLE_TOOL,
    HANDLE_KINDS
};

enum addition {
    ADD_BINARY,
    ADD_LIBRARY,
    ADD_LIBRARY_DIRECTORY,
    ADD_FILE
};

#endif
