#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "common/fold.h"
#include "common/strv.h"

/* Each entry as TEXT=SET, in order. */
static void assert_fold(const struct fold *fold, const char *expected)
{
    AUTO_STRV char **entries = NULL;

    FOLD_FOREACH (entry, fold) {
        AUTO_FREE char *set = rangeset_format(&entry->set);
        strv_addf(&entries, "%s=%s", entry->value.data, set);
    }
    AUTO_FREE char *text = strv_join(entries, " ");
    assert_string_equal(text, expected);
}

static void equal_values_fold(void **state)
{
    (void)state;
    AUTO_FOLD struct fold fold = {0};

    for (uint32_t rank = 0; rank < 6; rank++)
        fold_add_one(&fold, fold_text(0, 0, rank == 4 ? "odd" : "usual"), rank);
    fold_add_one(&fold, fold_text(1, 0, "usual"), 7);
    fold_add_one(&fold, fold_text(0, 1, "usual"), 8);
    assert_fold(&fold, "usual=0-3,5 odd=4 usual=7 usual=8");
}

static void many_values_stay_apart(void **state)
{
    (void)state;
    AUTO_FOLD struct fold fold = {0};

    for (uint32_t rank = 0; rank < 3000; rank++) {
        AUTO_FREE char *text = xformat("%u", rank % 1000);
        fold_add_one(&fold, fold_text(0, 0, text), rank);
    }
    assert_int_equal(fold.count, 1000);
    FOLD_FOREACH (entry, &fold)
        assert_int_equal(rangeset_size(&entry->set), 3);
}

static void a_sequence_keeps_each_members_order(void **state)
{
    (void)state;
    AUTO_FOLD struct fold fold = {.ordered = true};
    const char *said[] = {"a", "b", "a"};

    for (uint32_t rank = 0; rank < 2; rank++)
        for (size_t i = 0; i < COUNT_OF(said); i++)
            fold_add_one(&fold, fold_text(0, 0, said[i]), rank);

    for (uint32_t rank = 0; rank < 2; rank++) {
        char heard[8] = "";
        size_t count = 0;
        FOLD_FOREACH (entry, &fold)
            if (rangeset_contains(&entry->set, rank))
                heard[count++] = entry->value.data[0];
        assert_string_equal(heard, "aba");
    }
    assert_true(fold.count < 6);
}

static void every_truncation_is_noticed(void **state)
{
    (void)state;
    AUTO_FOLD struct fold fold = {0};
    AUTO_WRITER struct writer writer = {0};

    fold_add_one(&fold, fold_text(0, 0, "first"), 1);
    fold_add_one(&fold, fold_text(0, 0, "first"), 5);
    fold_add_one(&fold, fold_text(0, 0, ""), 2);
    put_fold(&writer, &fold);

    for (size_t size = 0; size <= writer.size; size++) {
        AUTO_FOLD struct fold read = {0};
        struct reader reader = reader_of(writer.data, size);
        get_fold(&reader, &read);
        assert_int_equal(reader.failed, size < writer.size);
        if (!reader.failed)
            assert_fold(&read, "first=1,5 =2");
    }
}

static void a_count_cannot_outgrow_its_message(void **state)
{
    (void)state;
    AUTO_WRITER struct writer writer = {0};

    put_u32(&writer, UINT32_MAX);
    struct reader reader = reader_of(writer.data, writer.size);
    assert_null(get_strv(&reader));
    assert_true(reader.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_values_fold),
        cmocka_unit_test(many_values_stay_apart),
        cmocka_unit_test(a_sequence_keeps_each_members_order),
        cmocka_unit_test(every_truncation_is_noticed),
        cmocka_unit_test(a_count_cannot_outgrow_its_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
