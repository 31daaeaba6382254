#include "cli/report/rows.h"

#include <string.h>

#include "cli/report/report.h"
#include "common/strv.h"

enum {
    LEAST_REPEATS = 4,
    LONGEST_CYCLE = 128 /* of frames: so many repeats fill one end of a very deep stack */
};

/* The recursion that covers most of the COUNT frames with these KEYS, from the first onward. */
static struct repeat find_repeat(char *const *keys, size_t count)
{
    struct repeat best = {0};

    for (size_t cycle = 1; cycle <= LONGEST_CYCLE && cycle * LEAST_REPEATS <= count; cycle++) {
        size_t end = cycle;
        while (end < count && strcmp(keys[end], keys[end - cycle]) == 0)
            end++;
        if (end / cycle >= LEAST_REPEATS && end / cycle * cycle > best.rows * best.times)
            best = (struct repeat){cycle, end / cycle};
    }
    return best;
}

struct rows rows_of(const json_t *frames, enum row_order order)
{
    size_t count = json_array_size(frames);
    struct rows rows = {.rows = xcalloc(count, sizeof *rows.rows)};
    AUTO_STRV char **keys = xcalloc(count + 1, sizeof *keys);

    for (size_t i = 0, depth = 0; i < count; i++) {
        const json_t *frame = json_array_get(frames, i);
        size_t place = order == INNERMOST_FIRST ? i : count - 1 - i;
        rows.rows[place] = (struct row){.frame = frame, .depth = depth};
        keys[place] = frame_key(frame);
        depth += number_of(frame, "left_out") > 0 ? (size_t)number_of(frame, "left_out") : 1;
    }
    for (size_t at = 0; at < count;) {
        struct repeat repeat = find_repeat(keys + at, count - at);
        size_t shown = repeat.rows ? repeat.rows : 1;
        memmove(rows.rows + rows.count, rows.rows + at, shown * sizeof *rows.rows);
        rows.count += shown;
        rows.rows[rows.count - 1].repeat = repeat;
        at += repeat.rows ? repeat.rows * repeat.times : 1;
    }
    return rows;
}

void rows_clear(struct rows *rows)
{
    free(rows->rows);
    *rows = (struct rows){0};
}
