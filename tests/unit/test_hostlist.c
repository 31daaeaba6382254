#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/strv.h"

static void assert_expands(const char *text, const char *expected)
{
    AUTO_STRV char **names = NULL;

    assert_int_equal(hostlist_expand(&names, text), 0);
    AUTO_FREE char *joined = strv_join(names, " ");
    assert_string_equal(joined, expected);
}

static void assert_refused(const char *text, const char *cause)
{
    AUTO_STRV char **names = strv_copy(STRV("kept"));

    assert_int_equal(hostlist_expand(&names, text), -1);
    assert_non_null(strstr(error_text(), cause));
    assert_int_equal(strv_count(names), 1);
}

static void expanding(void **state)
{
    (void)state;
    assert_expands("", "");
    assert_expands("n[1-3,07],login", "n1 n2 n3 n07 login");
    assert_expands("r[1-2]n[09-10].x", "r1n09.x r1n10.x r2n09.x r2n10.x");
    assert_expands("[9-10],a,a", "9 10 a a");
    assert_expands("a\r\n\r\n b[1],,c\n", "a b1 c");
}

static void bad_lists(void **state)
{
    (void)state;
    const char *bad[] = {"n[",     "n[1",  "n[]",    "n]",      "n[1,]",
                         "n[2-1]", "n[a]", "n[[1]]", "a,n[1-]", "n[99999999999999999999]"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_refused(bad[i], "not a list of hosts");
}

static void limits(void **state)
{
    (void)state;
    AUTO_FREE char *too_long = xformat("%0254d[9-10]", 0), *longest = xformat("%0253d[9-10]", 0);
    AUTO_STRV char **names = NULL;

    assert_refused("n[0-1000000]", "more than");
    assert_refused("a,n[1-1000]x[1-1000]", "more than");
    assert_refused("[1-4294967296][1-4294967296]", "more than");
    assert_refused(too_long, "longer than");
    assert_int_equal(hostlist_expand(&names, longest), 0);
    assert_int_equal(hostlist_expand(&names, "n[1-1000000]"), 0);
    assert_int_equal(strv_count(names), 2 + HOSTLIST_MAX);
    assert_string_equal(names[HOSTLIST_MAX + 1], "n1000000");
}

static void compressing(void **state)
{
    (void)state;
    const char *texts[] = {
        "",         "n1",       "n[1-3,07],login,n4", "n[098-101]",   "n[9-10]",
        "n[3,2,2]", "n[9,010]", "n[1-2].x,n3.y",      "10.0.0.[1-4]", "r1n[1-2],r2n[1-2]"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        AUTO_STRV char **names = NULL;
        assert_int_equal(hostlist_expand(&names, texts[i]), 0);
        AUTO_FREE char *text = hostlist_compress(names);
        assert_string_equal(text, texts[i]);
    }
}

static void any_names_survive_a_round_trip(void **state)
{
    (void)state;
    const char *prefixes[] = {"", "n", "r1n", "a.b", "n99999999999999999"};
    const char *suffixes[] = {"", "", ".x", "-ib", ".dc2"};
    unsigned seed = 1;

    for (int round = 0; round < 2000; round++) {
        AUTO_STRV char **names = NULL;
        for (int runs = rand_r(&seed) % 6; runs > 0; runs--) {
            const char *prefix = prefixes[rand_r(&seed) % COUNT_OF(prefixes)];
            const char *suffix = suffixes[rand_r(&seed) % COUNT_OF(suffixes)];
            int number = rand_r(&seed) % 105, width = rand_r(&seed) % 4;
            for (int left = rand_r(&seed) % 12; left > 0; left--) {
                strv_addf(&names, "%s%0*d%s", prefix, rand_r(&seed) % 8 ? width : 3, number,
                          suffix);
                number += rand_r(&seed) % 4 ? 1 : rand_r(&seed) % 3;
            }
        }
        AUTO_FREE char *text = hostlist_compress(names), *expected = strv_join(names, " ");
        assert_expands(text, expected);
    }
}

static void same_host(void **state)
{
    (void)state;
    assert_true(hostlist_same_host("n1", "n1.cluster"));
    assert_true(hostlist_same_host("n1.a", "n1.b"));
    assert_true(hostlist_same_host("10.0.0.1", "10.0.0.1"));
    assert_false(hostlist_same_host("n1", "n10"));
    assert_false(hostlist_same_host("10.0.0.1", "10.0.0.2"));
    assert_false(hostlist_same_host("10", "10.0.0.2"));
    assert_false(hostlist_same_host("::ffff:10.0.0.1", "::ffff:10.0.0.2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expanding),
        cmocka_unit_test(bad_lists),
        cmocka_unit_test(limits),
        cmocka_unit_test(compressing),
        cmocka_unit_test(any_names_survive_a_round_trip),
        cmocka_unit_test(same_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
