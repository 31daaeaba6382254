/* A stack's frames as the rows that people read, each recursion being shown once. */
#ifndef CTI_CLI_ROWS_H
#define CTI_CLI_ROWS_H

#include "cli/shared/json.h"

/* On the last row of a recursion: how many rows it has, and how often they come. Otherwise zero. */
struct repeat {
    size_t rows, times;
};

struct row {
    const json_t *frame;
    size_t depth; /* the frames inside it, those that were left out included */
    struct repeat repeat;
};

struct rows {
    struct row *rows;
    size_t count;
};

enum row_order {
    INNERMOST_FIRST,
    OUTERMOST_FIRST
};

#define AUTO_ROWS AUTO(rows_clear)
struct rows rows_of(const json_t *frames, enum row_order order);
void rows_clear(struct rows *rows);

#endif
