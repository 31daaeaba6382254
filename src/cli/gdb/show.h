/* Printing what the gdbs have said, equal answers once, each line behind its set of ranks. */
#ifndef CTI_GDB_SHOW_H
#define CTI_GDB_SHOW_H

#include "cli/gdb/debugging.h"

/* Fetches and prints what is unread from RANKS, and then the farewells. */
void show_news(struct debugging *debugging, const struct rangeset *ranks);
void show_farewells(struct debugging *debugging);

/* Prints TEXT, which is lines, as said by RANKS. */
void show_answer(const struct debugging *debugging, const struct rangeset *ranks, const char *text);

/* Ends the line on which a terminal has echoed a Ctrl-C. */
void show_interrupt(const struct debugging *debugging);

#endif
