/* How libpals's callers enter the barrier. */
#ifndef PALS_BARRIER_H
#define PALS_BARRIER_H

#include <stdbool.h>

#include "libraries.h"
#include "rank_link.h"

/* Enters it if FAKEPALS_STOP names PLACE, and says whether it did. */
static inline bool barrier_at(enum stop_place place)
{
    struct pals_state *state;
    if (ask_shepherd(WHERE_TO_STOP) != (int)place || pals_init2(&state) != PALS_OK)
        return false;
    pals_start_barrier(state);
    pals_fini(state);
    return true;
}

#endif
