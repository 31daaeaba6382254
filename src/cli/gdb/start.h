/* From the command line to a gdb on each chosen rank. */
#ifndef CTI_GDB_START_H
#define CTI_GDB_START_H

#include "cli/gdb/debugging.h"

struct target {
    const char *job; /* to attach to, if there is no command */
    char **command;  /* as for cti_launchCommand */
    const char *ranks;
    const char *gdb;
};

/* Returns once each rank is stopped under its gdb, or is lost. Any signal makes it fail. */
int debugging_start(struct debugging *debugging, const struct target *target);

#endif
