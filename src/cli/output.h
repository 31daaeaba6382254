/* Writing for people: messages, colour, and text that came from a job. */
#ifndef CTI_CLI_OUTPUT_H
#define CTI_CLI_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

#include "common/error.h"

/* Prints "cti: MESSAGE" on stderr. */
void complain(const char *format, ...) PRINTF_LIKE(1);

/* Prints error_text() so, and returns EXIT_FAILURE. */
int complain_of_error(void);

/* Escape sequences, all empty unless the stream is a terminal and NO_COLOR is unset. */
struct palette {
    const char *bold, *dim, *alarm, *notice, *good, *plain;
};
const struct palette *palette_for(FILE *stream);

/* A copy of TEXT in which control characters, save those in KEEP, are spelled out. */
char *printable(const char *text, const char *keep);

/* "" for one thing and "s" for any other number. */
const char *plural(size_t count);

/* Until progress_end, a terminal shows WHAT once a second has passed. */
void progress_begin(const char *what);
void progress_end(void);

#endif
