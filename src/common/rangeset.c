#include "common/rangeset.h"

#include <string.h>
#include <sys/param.h>

void rangeset_clear(struct rangeset *set)
{
    free(set->ranges);
    *set = (struct rangeset){0};
}

static void replace(struct rangeset *set, struct rangeset with)
{
    free(set->ranges);
    *set = with;
}

/* RANGE must not start before the last one does. */
static inline void append(struct rangeset *set, struct range range)
{
    struct range *last = set->count ? &set->ranges[set->count - 1] : NULL;

    if (!last || range.first > last->last + 1)
        *APPEND(set->ranges, set->count) = range;
    else if (range.last > last->last)
        last->last = range.last;
}

/* The index of the first range that ends at or after MEMBER. */
static size_t search(const struct rangeset *set, int64_t member)
{
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->ranges[middle].last < member)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void rangeset_add_range(struct rangeset *set, uint32_t first, uint32_t last)
{
    rangeset_unite(set, &(struct rangeset){&(struct range){first, last}, 1});
}

void rangeset_add(struct rangeset *set, uint32_t member)
{
    rangeset_add_range(set, member, member);
}

void rangeset_unite(struct rangeset *set, const struct rangeset *other)
{
    if (!other->count)
        return;
    if (!set->count || other->ranges[0].first >= set->ranges[set->count - 1].first) {
        for (size_t i = 0, count = other->count; i < count; i++)
            append(set, other->ranges[i]);
        return;
    }

    struct rangeset both = {0};
    for (size_t i = 0, j = 0; i < set->count || j < other->count;) {
        bool mine =
            j == other->count || (i < set->count && set->ranges[i].first < other->ranges[j].first);
        append(&both, mine ? set->ranges[i++] : other->ranges[j++]);
    }
    replace(set, both);
}

void rangeset_subtract(struct rangeset *set, const struct rangeset *other)
{
    struct rangeset rest = {0};

    for (size_t i = 0; i < set->count; i++) {
        struct range left = set->ranges[i];
        for (size_t j = search(other, left.first);
             j < other->count && other->ranges[j].first <= left.last; j++) {
            if (other->ranges[j].first > left.first)
                append(&rest, (struct range){left.first, other->ranges[j].first - 1});
            left.first = other->ranges[j].last + 1;
        }
        if (left.first <= left.last)
            append(&rest, left);
    }
    replace(set, rest);
}

void rangeset_intersect(struct rangeset *set, const struct rangeset *other)
{
    struct rangeset both = {0};

    for (size_t i = 0; i < set->count; i++) {
        struct range own = set->ranges[i];
        for (size_t j = search(other, own.first);
             j < other->count && other->ranges[j].first <= own.last; j++)
            append(&both, (struct range){MAX(own.first, other->ranges[j].first),
                                         MIN(own.last, other->ranges[j].last)});
    }
    replace(set, both);
}

int64_t rangeset_next(const struct rangeset *set, int64_t from)
{
    size_t i = search(set, from);
    if (i == set->count)
        return -1;
    return set->ranges[i].first > from ? set->ranges[i].first : from;
}

bool rangeset_contains(const struct rangeset *set, uint32_t member)
{
    return rangeset_next(set, member) == member;
}

bool rangeset_overlaps(const struct rangeset *set, const struct rangeset *other)
{
    for (size_t i = 0; i < set->count; i++) {
        int64_t next = rangeset_next(other, set->ranges[i].first);
        if (next >= 0 && next <= set->ranges[i].last)
            return true;
    }
    return false;
}

size_t rangeset_size(const struct rangeset *set)
{
    size_t size = 0;
    for (size_t i = 0; i < set->count; i++)
        size += set->ranges[i].last - set->ranges[i].first + 1;
    return size;
}

static bool parse_member(const char **text, uint32_t *member)
{
    const char *start = *text;
    uint64_t value = 0;

    for (; **text >= '0' && **text <= '9' && value <= RANGESET_MAX; ++*text)
        value = 10 * value + (uint64_t)(**text - '0');
    *member = (uint32_t)value;
    return *text > start && value <= RANGESET_MAX;
}

static bool parse_range(const char **text, struct range *range)
{
    if (!parse_member(text, &range->first))
        return false;
    range->last = range->first;
    if (**text != '-')
        return true;
    ++*text;
    return parse_member(text, &range->last) && range->first <= range->last;
}

void range_pile_add(struct range_pile *pile, const struct rangeset *set)
{
    for (size_t i = 0; i < set->count; i++)
        *APPEND(pile->ranges, pile->count) = set->ranges[i];
}

/* A radix sort, several times faster than qsort on the million ranges of a scattered set. */
static void sort_pile(struct range_pile *pile)
{
    enum {
        DIGIT_BITS = 8,
        DIGITS = 1 << DIGIT_BITS
    };
    uint32_t bits = 0;
    bool sorted = true;

    for (size_t i = 0; i < pile->count; i++) {
        bits |= pile->ranges[i].first;
        sorted &= i == 0 || pile->ranges[i - 1].first <= pile->ranges[i].first;
    }
    for (unsigned shift = 0; !sorted && shift < 32 && bits >> shift; shift += DIGIT_BITS) {
        struct range *moved = xrealloc(NULL, pile->count, sizeof *moved);
        size_t starts[DIGITS + 1] = {0};

        for (size_t i = 0; i < pile->count; i++)
            starts[(pile->ranges[i].first >> shift) % DIGITS + 1]++;
        for (size_t digit = 0; digit < DIGITS; digit++)
            starts[digit + 1] += starts[digit];
        for (size_t i = 0; i < pile->count; i++)
            moved[starts[(pile->ranges[i].first >> shift) % DIGITS]++] = pile->ranges[i];
        free(pile->ranges);
        pile->ranges = moved;
    }
}

void range_pile_drain(struct range_pile *pile, struct rangeset *set)
{
    AUTO_RANGESET struct rangeset piled = {0};

    sort_pile(pile);
    for (size_t i = 0; i < pile->count; i++)
        append(&piled, pile->ranges[i]);
    rangeset_unite(set, &piled);
    free(pile->ranges);
    *pile = (struct range_pile){0};
}

int rangeset_parse(struct rangeset *set, const char *text)
{
    struct range_pile pile = {0};
    const char *at = text;

    do {
        if (!parse_range(&at, APPEND(pile.ranges, pile.count)) || (*at && *at != ',')) {
            free(pile.ranges);
            return failure("'%.100s' is not a set of ranks; write one like 0-3,8", text);
        }
    } while (*at++);
    range_pile_drain(&pile, set);
    return 0;
}

static char *put_member(char *end, char before, uint32_t member)
{
    char digits[sizeof "4294967295"], *start = digits + sizeof digits;

    do
        *--start = (char)('0' + member % 10);
    while (member /= 10);
    if (before)
        *end++ = before;
    return mempcpy(end, start, (size_t)(digits + sizeof digits - start));
}

char *rangeset_format(const struct rangeset *set)
{
    char *text = xrealloc(NULL, set->count + 1, sizeof "2147483647-2147483647"), *end = text;

    for (size_t i = 0; i < set->count; i++) {
        end = put_member(end, i ? ',' : 0, set->ranges[i].first);
        if (set->ranges[i].last > set->ranges[i].first)
            end = put_member(end, '-', set->ranges[i].last);
    }
    *end = 0;
    return xrealloc(text, (size_t)(end - text) + 1, 1);
}
