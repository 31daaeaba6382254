#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "common/rangeset.h"

static void assert_text(const struct rangeset *set, const char *expected)
{
    AUTO_FREE char *text = rangeset_format(set);
    assert_string_equal(text, expected);
}

static void parsing(void **state)
{
    (void)state;
    AUTO_RANGESET struct rangeset set = {0};
    const char *bad[] = {"",    ",", "1,", "-1",         "1-",         "3-2",
                         "1 2", "x", "+1", "2147483647", "4294967296", "99999999999999999999"};

    assert_text(&set, "");
    assert_int_equal(rangeset_parse(&set, "8,2-3,0-1,3"), 0);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(rangeset_parse(&set, bad[i]), -1);
    assert_text(&set, "0-3,8");
}

static void the_largest_set(void **state)
{
    (void)state;
    AUTO_RANGESET struct rangeset all = {0}, top = {0};

    rangeset_add_range(&all, 0, RANGESET_MAX);
    rangeset_add(&top, RANGESET_MAX);
    assert_int_equal(rangeset_size(&all), RANGESET_MAX + 1);
    assert_int_equal(rangeset_next(&all, RANGESET_MAX + 1), -1);
    rangeset_subtract(&all, &top);
    assert_text(&all, "0-2147483645");
}

/* The model is a word with a bit for each member. */
static uint64_t fill(struct rangeset *set, unsigned *seed)
{
    uint64_t bits = 0;

    for (int left = rand_r(seed) % 10; left > 0; left--) {
        uint32_t first = rand_r(seed) % 58, last = first + rand_r(seed) % 7;
        rangeset_add_range(set, first, last);
        for (uint32_t member = first; member <= last; member++)
            bits |= 1ULL << member;
    }
    return bits;
}

static void assert_members(const struct rangeset *set, uint64_t bits)
{
    uint64_t visited = 0;

    RANGESET_FOREACH (member, set)
        visited |= 1ULL << member;
    assert_int_equal(visited, bits);
    assert_int_equal(rangeset_size(set), __builtin_popcountll(bits));
    assert_int_equal(set->count, __builtin_popcountll(bits & ~(bits << 1)));
    for (uint32_t member = 0; member < 64; member++)
        assert_int_equal(rangeset_contains(set, member), bits >> member & 1);
}

static void operations_agree_with_bits(void **state)
{
    (void)state;
    unsigned seed = 1;

    for (int round = 0; round < 6000; round++) {
        AUTO_RANGESET struct rangeset set = {0}, second = {0}, parsed = {0};
        uint64_t bits = fill(&set, &seed);
        const struct rangeset *other = round % 10 ? &second : &set;
        uint64_t other_bits = round % 10 ? fill(&second, &seed) : bits;

        assert_int_equal(rangeset_overlaps(&set, other), (bits & other_bits) != 0);
        if (round % 3 == 0) {
            rangeset_unite(&set, other);
            bits |= other_bits;
        } else if (round % 3 == 1) {
            rangeset_subtract(&set, other);
            bits &= ~other_bits;
        } else {
            rangeset_intersect(&set, other);
            bits &= other_bits;
        }
        assert_members(&set, bits);

        AUTO_FREE char *text = rangeset_format(&set);
        assert_int_equal(rangeset_parse(&parsed, text), bits ? 0 : -1);
        assert_members(&parsed, bits);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parsing),
        cmocka_unit_test(the_largest_set),
        cmocka_unit_test(operations_agree_with_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
