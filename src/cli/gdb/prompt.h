/* Reading commands from standard input, while news from the ranks goes on being printed. */
#ifndef CTI_GDB_PROMPT_H
#define CTI_GDB_PROMPT_H

#include "cli/gdb/interpret.h"

/* Both run commands until `quit`, the end of the input, or a signal. */
void prompt_with_editing(struct interpreter *interpreter);
void prompt_plainly(struct interpreter *interpreter);

#endif
