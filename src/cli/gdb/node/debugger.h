/* One rank and its gdb. */
#ifndef CTI_GDB_DEBUGGER_H
#define CTI_GDB_DEBUGGER_H

#include <sys/queue.h>
#include <sys/types.h>

#include "cli/gdb/node/transcript.h"

enum debugger_phase {
    PHASE_UNUSED,
    PHASE_STARTING, /* gdb waits to be told to attach */
    PHASE_ATTACHING,
    PHASE_ATTACHED,
    PHASE_LEAVING, /* nothing more is reported */
    PHASE_GONE
};

/* How far an interrupt has got. */
enum halt {
    HALT_NONE,
    HALT_WANTED,
    HALT_SENT,
    HALT_SEEN
};

struct debugger {
    int rank;
    pid_t pid;
    int pidfd, loan;
    enum debugger_phase phase;

    pid_t gdb;
    int gdb_pidfd, to_gdb, from_gdb;
    struct writer received; /* an unfinished line */

    STAILQ_HEAD(, order) orders; /* the first is with gdb */
    unsigned serial;             /* of the last one sent */
    const char *told;            /* the last notice since the last command */
    bool running, refused;
    bool has_obeyed;  /* a user's command, which may have left a call unfinished */
    const char *fate; /* a last notice, to be sent when gdb has finished speaking */
    int breakpoints;

    enum halt halt;
    bool stray_stop; /* a SIGSTOP of ours is pending, as the rank stopped for another reason */
    bool repeat;
    double force_at; /* when to cut gdb's own work short */

    struct transcript transcript;
    char *exact; /* the last output that was taken */
};

/* Starts the gdb that COMMAND stands for. */
void debugger_start(struct debugger *debugger, char *const *command, const char *directory);
void debugger_attach(struct debugger *debugger, bool held);

/* BREAKPOINTS is how many numbers are taken on other ranks, which are not to be used again. */
void debugger_command(struct debugger *debugger, const char *text, int breakpoints);

void debugger_interrupt(struct debugger *debugger);
void debugger_detach(struct debugger *debugger);
void debugger_kill(struct debugger *debugger);

/* Whether gdb is at work, as against waiting for a command or for a rank that runs. */
bool debugger_is_busy(const struct debugger *debugger);

char *debugger_take_output(struct debugger *debugger);

/* For the loop: from_gdb is readable; gdb_pidfd is; a fraction of a second has passed. */
void debugger_read(struct debugger *debugger);
void debugger_collect(struct debugger *debugger);
void debugger_tick(struct debugger *debugger);

#endif
