#include "cli/probe/python/lines.h"

/* Pairs of bytes: the size of a run of instructions, and how far its line is from the last. */
static int64_t line_in_pairs(struct line_table table, int64_t index)
{
    int64_t line = table.first_line, end = 0;

    for (size_t i = 0; i + 1 < table.size; i += 2) {
        int step = table.bytes[i + 1] - (table.bytes[i + 1] & 0x80 ? 256 : 0);
        line += step == INT8_MIN ? 0 : step;
        end += table.bytes[i];
        if (2 * index < end)
            return step == INT8_MIN ? 0 : line;
    }
    return 0;
}

/* Six bits to a byte, the lowest first, with the sign in the lowest of all. */
static int64_t signed_number(const uint8_t *at, const uint8_t *end)
{
    int64_t value = 0;

    for (int shift = 0; at < end && shift < 36; shift += 6) {
        value |= (int64_t)(*at & 0x3f) << shift;
        if (!(*at++ & 0x40))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only the first byte of an entry has its top bit set. It holds the entry's form, and how many
 * instructions it covers. */
static int64_t line_in_locations(struct line_table table, int64_t index)
{
    enum {
        FIRST_SMALL_STEP = 10, /* the forms below this stay on the line */
        FIRST_LARGE_STEP = 13,
        NOWHERE = 15
    };
    int64_t line = table.first_line;

    for (size_t i = 0; i < table.size; i++) {
        if (!(table.bytes[i] & 0x80))
            continue;
        int form = table.bytes[i] >> 3 & 0xf;
        if (form >= FIRST_LARGE_STEP && form != NOWHERE)
            line += signed_number(table.bytes + i + 1, table.bytes + table.size);
        else if (form >= FIRST_SMALL_STEP && form != NOWHERE)
            line += form - FIRST_SMALL_STEP;
        index -= (table.bytes[i] & 7) + 1;
        if (index < 0)
            return form == NOWHERE ? 0 : line;
    }
    return 0;
}

int64_t python_line(struct line_table table, int minor, int64_t index)
{
    if (index < 0)
        return table.first_line;
    return minor == 10 ? line_in_pairs(table, index) : line_in_locations(table, index);
}
