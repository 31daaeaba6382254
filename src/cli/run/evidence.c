#include "cli/run/evidence.h"

#include "cli/shared/protocol.h"

enum {
    CHILDREN_KEPT = 16 /* for each rank: so many that may be a cause, and so many others */
};

json_t *subject_of(json_t *event)
{
    return text_is(event, "event", EVENT_STACK)
               ? event
               : json_array_get(json_object_get(event, "stacks"), 0);
}

const json_t *mpi_call_in(json_t *event)
{
    JSON_FOREACH (frame, json_object_get(subject_of(event), "frames"))
        if (flag_of(frame, "cut") || flag_of(frame, "mpi"))
            return frame;
    return NULL;
}

bool uses_mpi(json_t *event)
{
    return flag_of(subject_of(event), "uses_mpi");
}

bool is_clean_exit(const json_t *event)
{
    return text_is(event, "event", EVENT_EXIT) && number_of(event, "code") == 0;
}

/* Leaves NOTICE the ranks whose COUNTS have room for it. Returns whether there are any. */
static bool find_room(json_t *notice, uint8_t *counts)
{
    AUTO_RANGESET struct rangeset ranks = ranks_of(notice), kept = {0};
    bool is_grave =
        text_is(notice, "event", EVENT_CRASH) || flag_of(notice, "oom") || uses_mpi(notice);

    RANGESET_FOREACH (rank, &ranks) {
        if (counts[2 * rank + is_grave] < CHILDREN_KEPT) {
            counts[2 * rank + is_grave]++;
            rangeset_add(&kept, (uint32_t)rank);
        }
    }
    json_object_set_new(notice, "ranks", json_ranks(&kept));
    return kept.count > 0;
}

/* Only when their number has doubled, so that each costs the same however many there are. */
void evidence_thin(struct evidence *evidence, int rank_count)
{
    size_t count = json_array_size(evidence->notices);

    if (count <= 2 * evidence->thinned_count + CHILDREN_KEPT)
        return;
    AUTO_FREE uint8_t *counts = xcalloc((size_t)rank_count, 2);
    json_auto_t *backwards = json_array();
    while (count-- > 0) {
        json_t *notice = json_array_get(evidence->notices, count);
        if (!flag_of(notice, "child") || find_room(notice, counts))
            json_array_append(backwards, notice);
    }
    json_array_clear(evidence->notices);
    evidence->thinned_count = json_array_size(backwards);
    for (size_t i = evidence->thinned_count; i-- > 0;)
        json_array_append(evidence->notices, json_array_get(backwards, i));
}
