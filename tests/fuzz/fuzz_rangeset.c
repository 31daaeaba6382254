/* A set of ranks on each of two lines. */
#include "common/rangeset.h"
#include "fuzz.h"

static void check_round_trip(const struct rangeset *set)
{
    AUTO_RANGESET struct rangeset again = {0};
    AUTO_FREE char *text = rangeset_format(set);

    REQUIRE(!set->count || rangeset_parse(&again, text) == 0);
    REQUIRE(again.count == set->count);
    REQUIRE(!set->count ||
            memcmp(again.ranges, set->ranges, set->count * sizeof *set->ranges) == 0);
}

void fuzz(struct input input)
{
    AUTO_STRV char **lines = strv_split(input.text, "\n");
    AUTO_RANGESET struct rangeset a = {0}, b = {0}, both = {0};

    if (!lines || rangeset_parse(&a, lines[0]) < 0 ||
        (lines[1] && rangeset_parse(&b, lines[1]) < 0))
        return;
    size_t sum = rangeset_size(&a) + rangeset_size(&b);
    rangeset_unite(&both, &a);
    rangeset_intersect(&both, &b);
    REQUIRE(rangeset_overlaps(&a, &b) == (both.count > 0));
    rangeset_unite(&a, &b);
    REQUIRE(rangeset_size(&a) + rangeset_size(&both) == sum);
    check_round_trip(&a);
    check_round_trip(&both);
}
