/* A report as input for flame graphs: a line for each stack, outermost frame first, and a count. */
#include <string.h>

#include "cli/output.h"
#include "cli/report/report.h"
#include "cli/report/words.h"
#include "common/wire.h"

static void put_name(struct writer *line, const char *name)
{
    AUTO_FREE char *safe = printable(name, "");

    for (char *at = safe; (at = strchr(at, ';'));)
        *at = ':';
    if (line->size)
        put_raw(line, ";", 1);
    put_raw(line, safe, strlen(safe));
}

/* Stacks that differ only in their lines become one, so COUNTS is by text. */
static void count_stack(json_t *counts, const json_t *entry)
{
    const json_t *frames = json_object_get(entry, "frames");
    AUTO_RANGESET struct rangeset ranks = ranks_of(entry);
    AUTO_WRITER struct writer line = {0};
    json_int_t weight = number_of(entry, "samples");

    for (size_t i = json_array_size(frames); i-- > 0;) {
        const json_t *frame = json_array_get(frames, i);
        AUTO_FREE char *location = words_location(frame, (struct repeat){0});
        bool is_placed = *location && !flag_of(frame, "gap");
        put_name(&line, text_or(frame, "function", is_placed ? location : words_function(frame)));
    }
    if (!line.size)
        return;
    put_raw(&line, "", 1);
    if (weight <= 0 || weight > INT32_MAX)
        weight = (json_int_t)rangeset_size(&ranks);
    json_object_set_new(counts, line.data, json_integer(number_of(counts, line.data) + weight));
}

void print_folded(FILE *out, const json_t *report)
{
    json_auto_t *counts = json_object();
    const char *stack;
    const json_t *count;

    JSON_FOREACH (failure, json_object_get(report, "failures"))
        count_stack(counts, failure);
    JSON_FOREACH (group, json_object_get(report, "groups"))
        count_stack(counts, group);
    json_object_foreach (counts, stack, count)
        fprintf(out, "%s %lld\n", stack, json_integer_value(count));
}
