/* The gate: a library that is preloaded into every process of a job that is launched held.
 *
 * Its constructor (gate.c) decides what this process is. The rank's program waits there for the
 * release, a byte on a socket, which no signal or debugger can imitate or lose. Shells and wrappers
 * go on, and exec.c keeps the gate in whatever they start until the release has come. */
#ifndef CTI_GATE_H
#define CTI_GATE_H

#include <limits.h>
#include <stdbool.h>

#include "daemon/gate/meeting.h"
#include "daemon/gate/script.h"

enum {
    GATE_TEXT_SIZE = 1024
};

/* Heirs that no pid can name, since a container may have pids of its own. */
enum {
    HEIR_NEXT = 0, /* the next process to meet the gate */
    HEIR_ELSEWHERE = -1
};

/* Where in the job a process is. */
struct place {
    bool in_rank;
    uint32_t rank, size;
    pid_t heir; /* the process whose first program that is no wrapper is the rank's */
};

struct gate {
    bool active; /* this process went through, and what it starts must meet the gate too */
    char text[GATE_TEXT_SIZE];
    const char *field[GATE_FIELDS];
    const char *path;
    uid_t owner; /* of that file */
    struct place place;
    const volatile char *released;

    /* In a wrapper that was the heir: how to know the child that takes over from it. */
    char *const *arguments;
    struct script script;
};

extern struct gate gate;

const char *gate_getenv(char *const *env, const char *name);

/* Fills in PLACE if ENV is that of a rank that is to be held. */
void gate_locate(struct place *place, char *const *env);

/* Writes the assignment of GATE_VARIABLE for a process at PLACE, in GATE_TEXT_SIZE bytes. */
void gate_describe(const struct place *place, char *assignment);

/* Says hello to the daemon and waits for its answer. Ends the process if none can come. */
void gate_ask(const struct place *place, enum gate_intent intent);

/* The socket through which the daemon will use a remote shell to HOST, or -1. */
int gate_reach(const char *host);

/* Waits for the release, and takes the gate out of the environment. */
void gate_hold(void);

void gate_leave_no_trace(void);
_Noreturn void gate_end_rank(const struct place *place, const char *why);

/* Does not return if SELF is a runtime that is about to run a program in a container. */
void gate_enter_container(const char *self, char *const *arguments);

/* Inside a container, closes the descriptor that the gate came by. */
void gate_close_directory(void);

/* Says whether start.c will call gate_hold, after the constructors of all libraries. */
bool gate_postpone_hold(void);

#endif
