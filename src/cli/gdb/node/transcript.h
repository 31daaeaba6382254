/* What one gdb has said that the front end has yet to take: MI records, or the console's text. */
#ifndef CTI_GDB_TRANSCRIPT_H
#define CTI_GDB_TRANSCRIPT_H

#include "cli/gdb/mi.h"
#include "common/wire.h"

struct transcript {
    bool records;
    struct writer text;
    bool cut;
    double since; /* when the oldest of the text came */
};

/* LINE ends in a newline. RECORD is what it says, and is empty if it is no record. */
void transcript_add(struct transcript *transcript, const struct mi_record *record, const char *line,
                    size_t size);

/* Adds words of our own, as if gdb had printed them. */
void transcript_say(struct transcript *transcript, const char *text);

/* Forgets everything from the last line that has WORDS in it. */
void transcript_retract(struct transcript *transcript, const char *words);

/* Whether there is a whole line. */
bool transcript_has_news(const struct transcript *transcript);

/* Removes and returns the text: all of it, or only the whole lines. */
char *transcript_take(struct transcript *transcript, bool all);

#endif
