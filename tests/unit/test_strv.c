#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "common/strv.h"

static void assert_list(char *const *list, char *const *expected)
{
    assert_int_equal(strv_count(list), strv_count(expected));
    for (size_t i = 0; list && expected && expected[i]; i++)
        assert_string_equal(list[i], expected[i]);
}

static void null_is_the_empty_list(void **state)
{
    (void)state;
    char **list = NULL;
    AUTO_FREE char *joined = strv_join(NULL, ",");

    assert_string_equal(joined, "");
    assert_false(strv_contains(NULL, ""));
    assert_null(strv_copy(NULL));
    assert_null(strv_split(NULL, ","));
    assert_null(env_get(NULL, "A"));
    assert_int_equal(strv_add_words(&list, NULL), 0);
    env_unset(&list, "A");
    assert_null(list);
}

static void building(void **state)
{
    (void)state;
    AUTO_STRV char **list = strv_split(",a;;b,", ",;");

    strv_add(&list, "");
    strv_addf(&list, "%d", 7);
    strv_extend(&list, STRV("x", "y"));
    AUTO_FREE char *joined = strv_join(list, "--");
    assert_string_equal(joined, "a--b----7--x--y");
    assert_true(strv_contains(list, "y"));
    assert_false(strv_contains(list, "ab"));
}

static void words(void **state)
{
    (void)state;
    AUTO_STRV char **list = NULL;

    assert_int_equal(strv_add_words(&list, " a\\ b \"c \\\"d\" 'e\\'f '' \r\n"), 0);
    assert_list(list, STRV("a b", "c \"d", "e\\f", ""));
    assert_int_equal(strv_add_words(&list, "\"open"), -1);
    assert_non_null(strstr(error_text(), "quote"));
}

static void escaped_words_survive_a_round_trip(void **state)
{
    (void)state;
    const char alphabet[] = "ab \t\n'\"\\\xe9";
    unsigned seed = 1;

    for (int round = 0; round < 2000; round++) {
        AUTO_STRV char **expected = NULL, **parsed = NULL;
        char text[256] = "", *end = text;

        for (int left = rand_r(&seed) % 8; left > 0; left--) {
            char word[8] = "";
            int length = rand_r(&seed) % 8;
            const char *quote = !length || rand_r(&seed) % 2 ? "\"" : "";
            end = stpcpy(end, quote);
            for (int i = 0; i < length; i++) {
                *end++ = '\\';
                *end++ = word[i] = alphabet[rand_r(&seed) % strlen(alphabet)];
            }
            end = stpcpy(stpcpy(end, quote), " ");
            strv_add(&expected, word);
        }
        assert_int_equal(strv_add_words(&parsed, text), 0);
        assert_list(parsed, expected);
    }
}

static void environments(void **state)
{
    (void)state;
    AUTO_STRV char **env = strv_copy(STRV("A=1", "AB=", "A=2", "B=x=y"));

    assert_string_equal(env_get(env, "AB"), "");
    assert_null(env_value(env, "AB"));
    assert_string_equal(env_value(env, "B"), "x=y");
    env_put(&env, env[0]);
    assert_list(env, STRV("AB=", "B=x=y", "A=1"));
    env_unset_prefix(&env, "A");
    assert_list(env, STRV("B=x=y"));
}

static void an_environment_agrees_with_a_table(void **state)
{
    (void)state;
    const char *names[] = {"A", "AA", "AB", "B"}, *choices[] = {NULL, "", "1", "A=2"};
    const char *values[COUNT_OF(names)] = {0};
    AUTO_STRV char **env = NULL;
    unsigned seed = 1;

    for (int round = 0; round < 2000; round++) {
        size_t changed = rand_r(&seed) % COUNT_OF(names), count = 0;
        values[changed] = choices[rand_r(&seed) % COUNT_OF(choices)];
        if (values[changed])
            env_set(&env, names[changed], values[changed]);
        else
            env_unset(&env, names[changed]);

        for (size_t i = 0; i < COUNT_OF(names); i++) {
            const char *value = env_get(env, names[i]);
            assert_string_equal(value ? value : "unset", values[i] ? values[i] : "unset");
            count += values[i] != NULL;
        }
        assert_int_equal(strv_count(env), count);
    }
}

static void difference_keeps_order_and_drops_repeats(void **state)
{
    (void)state;
    AUTO_STRV char **rest = strv_without(STRV("c", "a", "x", "c", "b"), STRV("x", "y", "x"));
    AUTO_FREE char *text = strv_join(rest, " ");

    assert_string_equal(text, "c a b");
    assert_null(strv_without(NULL, rest));
    assert_null(strv_without(rest, rest));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_is_the_empty_list),
        cmocka_unit_test(building),
        cmocka_unit_test(difference_keeps_order_and_drops_repeats),
        cmocka_unit_test(words),
        cmocka_unit_test(escaped_words_survive_a_round_trip),
        cmocka_unit_test(environments),
        cmocka_unit_test(an_environment_agrees_with_a_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
