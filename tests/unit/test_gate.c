#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "common/strv.h"
#include "daemon/gate/meeting.h"
#include "daemon/gate/programs.h"

static void the_last_program_of_a_script(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"#!/bin/sh\nhostname\n./app 1 2\n", "app"},
        {"setup; A=1 B=2 /opt/app > log; echo done # then ./other\nexit 0", "app"},
        {"cd x && \"$HOME/bin/app\" 'a;b' \\\n --flag\r\n\r\ncp log /y", "app"},
        {"./setup\nexec ./app", ""},
        {"./app --init\n./app --run", ""},
        {"./app\nsort log | tail; [ $? = 0 ] || echo bad", "app"},
        {"if true; then time ./app; fi", "app"},
        {"cat in | ./app 2>&1 | tee log", "app"},
        {"EXE=./app\n\"$EXE\" 1", "$EXE"},
        {"echo only", ""},
        {"", ""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char name[64];
        script_last_program(cases[i][0], name, sizeof name);
        assert_string_equal(name, cases[i][1]);
    }
}

static void wrappers_and_libraries(void **state)
{
    (void)state;
    assert_true(program_is_wrapper("/usr/bin/taskset", ""));
    assert_true(program_is_wrapper("/x/mine", "/y/mine"));
    assert_false(program_is_wrapper("/usr/bin/task", ""));
    assert_false(program_is_wrapper("/usr/bin/ssh", ""));
    assert_true(library_is_parallel("/lib/libmpi.so.40"));
    assert_false(library_is_parallel("/libmpi.so/libcompiler.so"));
    assert_true(command_runs(STRV("time", "./app"), "app", ""));
    assert_false(command_runs(STRV("ldd", "./app"), "app", ""));
    assert_true(command_runs(STRV("./app"), "$EXE", "./setup; EXE=./app; $EXE"));
    assert_false(command_runs(STRV("./setup"), "$EXE", "./setup; EXE=./app; $EXE"));
    assert_true(command_is_tail_of(STRV("app", "1"), STRV("sh", "wrap", "app", "1")));
    assert_false(command_is_tail_of(STRV("app"), STRV("sh", "wrap", "app", "1")));
}

static void only_the_gate_leaves_a_preload(void **state)
{
    (void)state;
    const char *cases[][2] = {{"/x/" GATE_FILE, ""},
                              {"/x/" GATE_FILE ":a.so b.so", "a.so b.so"},
                              {"a.so:/x/" GATE_FILE ":b.so", "a.so:b.so"},
                              {"a.so /x/" GATE_FILE, "a.so"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = xstrdup(cases[i][0]);
        preload_without_gate(text, text);
        assert_string_equal(text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_program_of_a_script),
        cmocka_unit_test(wrappers_and_libraries),
        cmocka_unit_test(only_the_gate_leaves_a_preload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
