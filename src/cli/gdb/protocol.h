/* What a front end and cti-gdb, the program on each node, say to each other. It is all text, and
 * other tools use it too: docs/tool-authors.md is the reference. */
#ifndef CTI_GDB_PROTOCOL_H
#define CTI_GDB_PROTOCOL_H

#define GDB_HELPER "cti-gdb"

/* A question is one of these words and, after a space, its operand. */
#define GDB_CHECK "check"         /* Replies: why gdb cannot be run */
#define GDB_ATTACH "attach"       /* "held", or nothing */
#define GDB_COMMAND "command"     /* its text */
#define GDB_ALIGN "align"         /* how many breakpoint numbers are taken, on any rank */
#define GDB_INTERRUPT "interrupt" /* nothing */
#define GDB_OUTPUT "output" /* "now", or nothing. Replies: what gdb said since the last time */
#define GDB_EXACT "exact"   /* Replies: the last output again, with nothing masked */
#define GDB_DETACH "detach" /* Finishes once the gdbs have gone */
#define GDB_KILL "kill"     /* The same, and the ranks go too */

/* A notice is one of these words, a space, the rank's highest breakpoint number and a newline. */
#define GDB_RUNNING "running"
#define GDB_TALKING "talking" /* it runs, and there is output */
#define GDB_STOPPED "stopped"
#define GDB_FAILED "failed" /* it is stopped, and the command was refused */

/* These are a rank's last, and its remaining output follows: a job that ends takes us with it. */
#define GDB_ENDED "ended"
#define GDB_DETACHED "detached"
#define GDB_LOST "lost" /* what follows is why */

/* Stands in console output for an address or a pid. */
#define GDB_MASK "..."

#endif
