/* How the gate, inside a rank, meets its node's daemon. */
#ifndef CTI_GATE_MEETING_H
#define CTI_GATE_MEETING_H

#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* GCC's AddressSanitizer refuses to start behind a preloaded library, unless that library's path
 * has "libasan.so" in it. The gate replaces nothing that the sanitizer does, so it may go first. */
#define GATE_FILE "cti-gate-before-libasan.so"

/* Tells the gate what to do, in the fields below with ';' between them. */
#define GATE_VARIABLE "CTI_GATE"

/* In a batch script whose launches have no numbers: a file that lasts until the first of them. Only
 * that one is held. */
#define TICKET_VARIABLE "CTI_GATE_TICKET"

enum gate_field {
    GATE_TOKEN,          /* names the daemon's socket */
    GATE_HOLDS,          /* "program" or "first": see cti_hold_t */
    GATE_SECONDS,        /* how long to wait for the daemon to exist */
    GATE_RANK_VARIABLES, /* with commas between; a process that has none of them is not in a rank */
    GATE_SIZE_VARIABLES,
    GATE_CONDITION, /* "", or NAME=value: where NAME has another value, nothing is held */
    GATE_WRAPPER,   /* CTI_BACKEND_WRAPPER */
    GATE_RELAYS,    /* not empty if the gate is in an mpirun and its relays: see relay.h */
    GATE_PLACE,     /* empty at first; inside a rank, "RANK,SIZE,HEIR" */
    GATE_FIELDS
};

/* The gate connects and sends a hello. The daemon answers with one byte, or the rank must end. */
enum gate_intent {
    GATE_PASSING,  /* a wrapper. The answer is at once, with a page that shows the release */
    GATE_HOLDING,  /* the program. The answer is the release */
    GATE_STARTING, /* a relay's child, about to exec the rank. The answer is as for a wrapper */
    GATE_RELAYING, /* an mpirun or its relay, which is in no rank. The answer is as for a wrapper */
    GATE_REACHING, /* about to exec a remote shell. The answer has its input and output, if any */
    GATE_EXECUTING /* about to exec a program that takes no preload. The answer: it is traced */
};

struct gate_hello {
    uint32_t intent, rank, size; /* size is 0 if unknown */
};

/* The hello of GATE_REACHING. */
struct gate_reach {
    struct gate_hello hello;
    char host[512]; /* or a space, and why it cannot be told, which fails the launch */
};

#define GATE_NO_ALLOCATION " it leaves them to srun; run it inside salloc or sbatch"
#define GATE_UNKNOWN_AGENT                                                                         \
    " its launch agent is unknown; leave that out, or have it end with the launcher's own, as in " \
    "'WRAPPER orted' or 'WRAPPER prted'"

/* Goes ahead of the launcher's command in a remote shell, which may be sh or csh. If its settings
 * never come, the command must not run, as it would have no gate. */
#define GATE_REMOTE_PRELUDE "/bin/sh || exit 1; eval \"`grep . || echo exit 1`\";"

/* Sockets are abstract. A gate that came first waits on a bell of its own, which the daemon looks
 * for and rings once it listens. BELL is 0 for the daemon's socket. */
#define GATE_SOCKET_PREFIX "cti-gate."
socklen_t gate_address(struct sockaddr_un *address, const char *token, int bell);

/* The pid of a socket's peer, or -1 if that is another user. */
pid_t gate_peer(int socket);

#endif
