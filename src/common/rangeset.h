/* Sets of ranks or node numbers, kept as sorted ranges. A zeroed one is empty. */
#ifndef CTI_RANGESET_H
#define CTI_RANGESET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/memory.h"

#define AUTO_RANGESET AUTO(rangeset_clear)

enum {
    RANGESET_MAX = INT32_MAX - 1
};

struct range {
    uint32_t first, last;
};

struct rangeset {
    struct range *ranges; /* rising, and neither touching nor overlapping */
    size_t count;
};

void rangeset_clear(struct rangeset *set);

/* Cheapest in rising order. */
void rangeset_add(struct rangeset *set, uint32_t member);
void rangeset_add_range(struct rangeset *set, uint32_t first, uint32_t last);

/* These change SET, in time linear in both. */
void rangeset_unite(struct rangeset *set, const struct rangeset *other);
void rangeset_subtract(struct rangeset *set, const struct rangeset *other);
void rangeset_intersect(struct rangeset *set, const struct rangeset *other);

/* The union of many sets, in time linear in them all where uniting one by one is quadratic. */
struct range_pile {
    struct range *ranges;
    size_t count;
};

void range_pile_add(struct range_pile *pile, const struct rangeset *set);

/* Empties the pile into SET. */
void range_pile_drain(struct range_pile *pile, struct rangeset *set);

bool rangeset_contains(const struct rangeset *set, uint32_t member);
bool rangeset_overlaps(const struct rangeset *set, const struct rangeset *other);
size_t rangeset_size(const struct rangeset *set);

/* The lowest member that is at least FROM, or -1. */
int64_t rangeset_next(const struct rangeset *set, int64_t from);

#define RANGESET_FOREACH(member, set)                           \
    for (int64_t member = rangeset_next(set, 0); (member) >= 0; \
         (member) = rangeset_next(set, (member) + 1))

/* Text such as "0-3,8". Parsing adds to SET, takes any order, and refuses an empty text. */
int rangeset_parse(struct rangeset *set, const char *text);
char *rangeset_format(const struct rangeset *set);

#endif
