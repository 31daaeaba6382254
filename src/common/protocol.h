/* What the agent and the node daemons say to each other. Each comment lists the fields in order. */
#ifndef CTI_PROTOCOL_H
#define CTI_PROTOCOL_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    PROTOCOL_VERSION = 1
};

#define NO_NODE UINT32_MAX

/* Starts the name of every directory that we make on a node. */
#define WORKDIR_PREFIX "cti-job-"

/* Whether the gate at PATH is a job's own copy, to be removed with it, and not the installed one.
 */
static inline bool gate_is_copy(const char *path)
{
    const char *name = strrchr(path, '/');

    return name && strncmp(name + 1, WORKDIR_PREFIX, strlen(WORKDIR_PREFIX)) == 0;
}

/* How a daemon is given its key, and how it starts a line that says why it could not join. */
#define KEY_VARIABLE "CTI_DAEMON_KEY"
#define DAEMON_FAILED "cti-daemon failed on "

/* What the script that starts it prints where the daemon is not installed. */
#define DAEMON_WANTED "cti-daemon wanted"

/* For a daemon that a remote shell starts: its node's name, and when it lets that shell go on. */
#define NAME_VARIABLE "CTI_DAEMON_NAME"
#define DETACH_VARIABLE "CTI_DAEMON_DETACH"
#define DETACH_WHEN_JOINED "joined"
#define DETACH_WHEN_SET_UP "set-up"

enum message {
    MESSAGE_HELLO,   /* to the agent: version, name, port; for each directory, room and fault */
    MESSAGE_PLACE,   /* from the agent: node, fan-out, the parent's address ("" for itself), port */
    MESSAGE_JOIN,    /* to a parent: node */
    MESSAGE_WELCOME, /* from that parent */
    MESSAGE_PLACED,  /* to the agent: whether this link stays, as the parent was out of reach */
    MESSAGE_RECALL,  /* from the agent, on a link of its own: leave your parent and join me */
    MESSAGE_REQUEST, /* down: id, operation, seconds, nodes, count of (node, part), the body */
    MESSAGE_RESULT,  /* up: id, fold of enum result */
    MESSAGE_NOTICES  /* up: fold of enum notice */
};

enum operation {
    OP_SETUP,           /* struct job_setup; part: the node's name, its (rank, pid) pairs */
    OP_CATCH_RANKS,     /* part: pairs, of ranks that were stopped at exec after the set-up */
    OP_FIND_RANKS,      /* whether to search; part: pairs. Done: size, pairs. Replies: programs */
    OP_SETTLE,          /* the job's id and directory, where the setup had none */
    OP_SURVEY,          /* a token, the contact; part: the launcher's pid. Done: struct survey */
    OP_RUN,             /* argv. Done: its output */
    OP_RELEASE,         /* whether to forget that the ranks were held */
    OP_SIGNAL,          /* signal, ranks */
    OP_END_RANKS,       /* grace */
    OP_QUIT,            /* whether the ranks end too */
    OP_CREATE_SESSION,  /* session */
    OP_DESTROY_SESSION, /* session */
    OP_OFFER,           /* session, whether to deduplicate, offers. Done: the numbers wanted */
    OP_CHUNK,           /* session, sequence number, more of the archive */
    OP_COMMIT,          /* session, whether to keep what came, the lock file's name */
    OP_START_TOOL,      /* struct tool_start */
    OP_STOP_TOOL,       /* tool */
    OP_ASK,             /* tool, ranks, question. Replies: the tool's */
    OP_COUNT
};

enum result {
    RESULT_DONE,   /* by node: the operation's answer */
    RESULT_FAILED, /* by node: why */
    RESULT_REPLY,  /* by rank */
    RESULT_ABSENT  /* by node: why it gave no result. Only the agent adds these */
};

enum notice {
    NOTICE_HELD,        /* by rank; the tag is the job's size, where the ranks know it */
    NOTICE_NOT_HELD,    /* by rank: why, which fails the launch; the tag is 1 if it has ended */
    NOTICE_RANKS_ENDED, /* by rank, once all on a node have */
    NOTICE_NODE_LOST,   /* by node: why */
    NOTICE_NODE_SOUGHT, /* by node: the name of a further one, which the launcher reaches for */
    NOTICE_NOT_REACHED, /* by node: such a name and why no daemon runs there */
    NOTICE_TOOL_ENDED,  /* by node, tagged with the tool: its shell status, as text */
    NOTICE_FROM_TOOL    /* by rank, tagged with the tool */
};

/* A grace lies between SIGTERM and SIGKILL. After that, a process has the second time to go. */
enum {
    TOOL_GRACE_SECONDS = 10,
    TOOL_KILL_SECONDS = 5,
    RANK_GRACE_SECONDS = 3,
    RANK_KILL_SECONDS = 10
};

#endif
