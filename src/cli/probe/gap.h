/* Keeping only the two ends of a very deep stack. */
#ifndef CTI_PROBE_GAP_H
#define CTI_PROBE_GAP_H

#include "cli/shared/json.h"

enum {
    FRAMES_AT_EACH_END = 512
};

/* For a loop that adds the frames from FIRST to before END, and has come to NEXT. Returns the one
 * to add, after putting a gap in FRAMES if that is a later one. */
static inline size_t skip_middle(json_t *frames, size_t next, size_t first, size_t end)
{
    if (next != first + FRAMES_AT_EACH_END || end - next <= FRAMES_AT_EACH_END)
        return next;
    json_array_append_new(frames, json_pack("{s:b, s:I}", "gap", true, "left_out",
                                            (json_int_t)(end - FRAMES_AT_EACH_END - next)));
    return end - FRAMES_AT_EACH_END;
}

#endif
