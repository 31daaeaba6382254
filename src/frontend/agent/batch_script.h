/* A user's batch script, wrapped in a shell script of ours that runs first. */
#ifndef CTI_BATCH_SCRIPT_H
#define CTI_BATCH_SCRIPT_H

#include <stddef.h>

enum {
    BATCH_SCRIPT_LIMIT = 2 << 20
};

/* The wrapper for the script at PATH. It has DIRECTIVES, then the comments that head the script,
 * where the manager looks for options; then the commands in PREAMBLE; then it becomes the script.
 */
char *batch_script_wrap(const char *path, const char *directives, const char *preamble);

/* A shell command that prints these bytes. */
char *batch_script_printer(const void *data, size_t size);

#endif
