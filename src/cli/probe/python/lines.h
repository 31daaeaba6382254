/* The tables in CPython's code objects that give each instruction's line. */
#ifndef CTI_PROBE_PYTHON_LINES_H
#define CTI_PROBE_PYTHON_LINES_H

#include <stddef.h>
#include <stdint.h>

struct line_table {
    const uint8_t *bytes;
    size_t size;
    int64_t first_line;
};

/* The line of the instruction with that INDEX in Python 3.MINOR, or 0 if it has none. INDEX is
 * negative in a function that has not begun. The table may be damaged. */
int64_t python_line(struct line_table table, int minor, int64_t index);

#endif
