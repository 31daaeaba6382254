/* What a line that the user gives does. */
#ifndef CTI_GDB_INTERPRET_H
#define CTI_GDB_INTERPRET_H

#include "cli/gdb/debugging.h"

/* Starts zeroed, save for DEBUGGING. */
struct interpreter {
    struct debugging *debugging;
    bool repeats;      /* an empty line steps again */
    bool asynchronous; /* a command is over once its ranks run */
    char *last;        /* what an empty line stands for, or NULL */

    char *block; /* the lines so far of a command that goes on until `end`, or NULL */
    int depth;
    bool verbatim; /* the block is not in gdb's language, so nothing nests in it */
};

void interpret(struct interpreter *interpreter, const char *line);

/* Forgets an unfinished block, and the command to repeat. */
void interpreter_clear(struct interpreter *interpreter);

#endif
