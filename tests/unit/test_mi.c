#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/gdb/mi.h"
#include "cli/gdb/node/mask.h"
#include "common/wire.h"

enum {
    CASES = 2000
};

static unsigned seed;

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&seed) % limit;
}

static void put(struct writer *line, const char *text)
{
    put_raw(line, text, strlen(text));
}

/* From a block of just that size, so that a sanitizer sees any reading beyond it. */
static int parse_bytes(struct mi_record *record, const char *bytes, size_t size)
{
    AUTO_FREE char *copy = xcalloc(size ? size : 1, 1);

    return mi_parse(record, memcpy(copy, bytes, size), size);
}

static struct mi_record parsed(const char *line)
{
    struct mi_record record;

    assert_int_equal(parse_bytes(&record, line, strlen(line)), 0);
    return record;
}

/* Each generator fills in what its text should be read as. This one spells a byte in any way. */
static void generate_string(struct writer *line, struct mi_value *value)
{
    static const char codes[] = "\a\b\033\f\n\r\t\v\"\\", letters[] = "abefnrtv\"\\";

    value->shape = MI_STRING;
    value->count = below(12);
    value->text = xcalloc(value->count + 1, 1);
    put(line, "\"");
    for (size_t i = 0; i < value->count; i++) {
        unsigned byte = below(2) ? below(256) : (unsigned char)"\"\\\n,={}[]07"[below(11)];
        const char *code = memchr(codes, (int)byte, sizeof codes - 1);
        char spelling[8] = {(char)byte};
        if (code && below(4))
            snprintf(spelling, sizeof spelling, "\\%c", letters[code - codes]);
        else if (code || !byte || !below(4))
            snprintf(spelling, sizeof spelling, below(2) ? "\\%03o" : "\\x%02x", byte);
        value->text[i] = (char)byte;
        put(line, spelling);
    }
    put(line, "\"");
}

static char *generate_name(struct writer *line)
{
    static const char *const names[] = {"a", "frame", "thread-id", "has_more", "BreakpointTable"};
    const char *name = names[below(COUNT_OF(names))];

    put(line, name);
    return xstrdup(name);
}

static void generate_members(struct writer *line, struct mi_value *owner, unsigned count, int depth)
{
    for (unsigned i = 0; i < count; i++) {
        struct mi_value *value = APPEND(owner->members, owner->count);
        put(line, i ? "," : "");
        if (below(4)) {
            value->name = generate_name(line);
            put(line, "=");
        }
        if (depth == 4 || below(2)) {
            generate_string(line, value);
            continue;
        }
        value->shape = below(2) ? MI_TUPLE : MI_LIST;
        put(line, value->shape == MI_TUPLE ? "{" : "[");
        generate_members(line, value, below(4), depth + 1);
        put(line, value->shape == MI_TUPLE ? "}" : "]");
    }
}

static struct mi_record generate_record(struct writer *line)
{
    static const char *const endings[] = {"", "\n", "\r", "\r\n"};
    struct mi_record record = {.kind = (unsigned char)"^*+=~@&"[below(7)], .value.shape = MI_TUPLE};
    bool is_stream = strchr("~@&", (int)record.kind);

    if (!is_stream && below(2)) {
        record.token = xformat("%0*u", (int)below(30), below(1000));
        put(line, record.token);
    }
    put_raw(line, &(char){(char)record.kind}, 1);
    if (is_stream) {
        generate_string(line, &record.value);
    } else {
        unsigned count = below(4);
        record.class = generate_name(line);
        put(line, count ? "," : "");
        generate_members(line, &record.value, count, 0);
    }
    put(line, endings[below(COUNT_OF(endings))]);
    return record;
}

static void assert_same_text(const char *a, const char *b)
{
    assert_string_equal(a ? a : "(none)", b ? b : "(none)");
}

static void assert_same_value(const struct mi_value *a, const struct mi_value *b)
{
    assert_same_text(a->name, b->name);
    assert_int_equal(a->shape, b->shape);
    assert_int_equal(a->count, b->count);
    if (a->shape == MI_STRING)
        assert_memory_equal(a->text, b->text, a->count + 1);
    for (size_t i = 0; a->members && b->members && i < a->count; i++)
        assert_same_value(&a->members[i], &b->members[i]);
}

static void any_record_is_read_as_written(void **state)
{
    (void)state;
    seed = 1;
    for (int i = 0; i < CASES; i++) {
        AUTO_WRITER struct writer line = {0};
        AUTO_MI_RECORD struct mi_record expected = generate_record(&line), record;
        assert_int_equal(parse_bytes(&record, line.data, line.size), 0);
        assert_int_equal(record.kind, expected.kind);
        assert_same_text(record.token, expected.token);
        assert_same_text(record.class, expected.class);
        assert_same_value(&record.value, &expected.value);
    }
}

static void a_damaged_record_is_read_whole_or_not_at_all(void **state)
{
    int refused = 0;

    (void)state;
    seed = 2;
    for (int i = 0; i < CASES; i++) {
        AUTO_WRITER struct writer line = {0};
        AUTO_MI_RECORD struct mi_record original = generate_record(&line), record;
        line.data[below((unsigned)line.size)] = "\"\\,={}[]\0\377"[below(10)];
        size_t size = below(2) ? line.size : below((unsigned)line.size);
        int result = parse_bytes(&record, line.data, size);
        assert_int_equal(result == 0, record.kind != 0);
        assert_true(result == 0 || !(record.token || record.class || record.value.count));
        refused += result < 0;
    }
    assert_in_range(refused, CASES / 2, CASES - 1);
}

static void any_bytes_survive_quoting(void **state)
{
    (void)state;
    seed = 3;
    for (int i = 0; i < CASES; i++) {
        AUTO_WRITER struct writer unused = {0};
        AUTO_MI_RECORD struct mi_record expected = {0};
        generate_string(&unused, &expected.value);
        AUTO_FREE char *quoted = mi_quote(expected.value.text, expected.value.count);
        AUTO_FREE char *line = xformat("~%s", quoted);
        AUTO_MI_RECORD struct mi_record record = parsed(line);
        assert_null(strpbrk(quoted, "\r\n"));
        assert_same_value(&record.value, &expected.value);
    }
}

static void members_are_found_by_name(void **state)
{
    (void)state;
    AUTO_MI_RECORD struct mi_record prompt = parsed("(gdb) \n");
    AUTO_MI_RECORD struct mi_record record =
        parsed("12^done,bkpt={number=\"1\",script={\"a\",\"b\"}},{number=\"1.1\"},x=[],x=\"\\1z\"");

    assert_int_equal(prompt.kind, MI_PROMPT);
    assert_true(mi_is(&record, MI_RESULT, "done"));
    assert_false(mi_is(&record, MI_EXEC, "done") || mi_is(&prompt, MI_PROMPT, "done"));
    assert_string_equal(mi_text(mi_member(&record.value, "bkpt"), "number"), "1");
    assert_null(mi_text(&record.value, "x"));
    assert_null(mi_text(mi_member(&record.value, "absent"), "number"));
    assert_string_equal(record.value.members[3].text, "\1z");
}

static void other_lines_are_refused(void **state)
{
    static const char *const lines[] = {"",
                                        "12",
                                        "^",
                                        "^done,",
                                        "^done,a",
                                        "^done,a=",
                                        "hello",
                                        "~text",
                                        "~\"a\\\"",
                                        "1~\"a\"",
                                        "(gdb) x",
                                        "^done,a={b=[}]",
                                        "(gd",
                                        "~\"a\"b",
                                        "^done x",
                                        "^done,a=[,]",
                                        "*stopped,a=\"b\"\n\n"};
    struct mi_record record;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_int_equal(parse_bytes(&record, lines[i], strlen(lines[i])), -1);
}

static void nesting_has_a_limit(void **state)
{
    static const int depths[] = {MI_DEPTH_LIMIT, MI_DEPTH_LIMIT + 1, 1000000};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        AUTO_WRITER struct writer line = {0};
        AUTO_MI_RECORD struct mi_record record;
        put(&line, "^done,a=");
        for (int at = 0; at < 2 * depths[i]; at++)
            put(&line, at < depths[i] ? "[" : "]");
        assert_int_equal(mi_parse(&record, line.data, line.size), i ? -1 : 0);
    }
}

static void only_ids_and_random_addresses_are_masked(void **state)
{
    AUTO_FREE char *text = xformat("p=%p q=0x0 r=0xdeadbeef0000000 a%p\n"
                                   "* 1    Thread 0x7f12 (LWP 77)   x\n"
                                   "process %d, process %d0, n = %d",
                                   (void *)&state, (void *)&state, getpid(), getpid(), getpid());
    AUTO_FREE char *expected = xformat("p=0x... q=0x0 r=0xdeadbeef0000000 a%p\n"
                                       "* 1 Thread 0x... (LWP ...) x\n"
                                       "process ..., process %d0, n = %d",
                                       (void *)&state, getpid(), getpid());
    AUTO_FREE char *masked = mask_text(text, getpid());

    assert_string_equal(masked, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_record_is_read_as_written),
        cmocka_unit_test(a_damaged_record_is_read_whole_or_not_at_all),
        cmocka_unit_test(any_bytes_survive_quoting),
        cmocka_unit_test(members_are_found_by_name),
        cmocka_unit_test(other_lines_are_refused),
        cmocka_unit_test(nesting_has_a_limit),
        cmocka_unit_test(only_ids_and_random_addresses_are_masked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
