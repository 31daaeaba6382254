/* gdb's machine interface: reads a line of its output, and quotes text for its input. */
#ifndef CTI_GDB_MI_H
#define CTI_GDB_MI_H

#include <stdbool.h>
#include <stddef.h>

#include "common/memory.h"

#define AUTO_MI_RECORD AUTO(mi_record_clear)

enum {
    MI_DEPTH_LIMIT = 256 /* of tuples and lists within each other */
};

/* Each is the character that starts it. */
enum mi_kind {
    MI_RESULT = '^',
    MI_EXEC = '*',
    MI_STATUS = '+',
    MI_NOTIFY = '=',
    MI_CONSOLE = '~',
    MI_TARGET = '@',
    MI_LOG = '&',
    MI_PROMPT = '('
};

enum mi_shape {
    MI_STRING = '"',
    MI_TUPLE = '{',
    MI_LIST = '['
};

/* Names may repeat. gdb also leaves them out where its grammar has them, so any may be NULL. */
struct mi_value {
    char *name;
    enum mi_shape shape;
    char *text; /* of a string; followed by a NUL, and may have some within */
    struct mi_value *members;
    size_t count; /* of bytes or of members */
};

struct mi_record {
    enum mi_kind kind;
    char *token;           /* digits, or NULL */
    char *class;           /* such as "done" or "stopped"; NULL for a stream and the prompt */
    struct mi_value value; /* a stream's string, or else a tuple of the results */
};

/* LINE may end in CR, LF or both. If it is no record, RECORD is left empty. */
int mi_parse(struct mi_record *record, const char *line, size_t size);
void mi_record_clear(struct mi_record *record);

bool mi_is(const struct mi_record *record, enum mi_kind kind, const char *class);

/* The first member of that name, or NULL. Both take NULL. */
const struct mi_value *mi_member(const struct mi_value *value, const char *name);
const char *mi_text(const struct mi_value *value, const char *name);

/* TEXT as a C string, quotes included. */
char *mi_quote(const char *text, size_t size);

#endif
