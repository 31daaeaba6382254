#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "common/strv.h"
#include "daemon/gate/meeting.h"
#include "daemon/gate/programs.h"
#include "daemon/gate/script.h"

static bool ends_with(const char *text, const char *command)
{
    AUTO_STRV char **words = NULL;
    struct script script;

    assert_int_equal(strv_add_words(&words, command), 0);
    script_read(&script, text);
    return script_ends_with(&script, words, STRV("sh", "wrap", "./given", "1"));
}

/* Each has a script, the commands that are its program, and others that are not. */
static const struct {
    const char *text, *programs[4], *others[4];
} SCRIPTS[] = {
    {"", {NULL}, {"./app"}},
    {"echo only; hostname", {NULL}, {"echo only", "hostname"}},
    {"#!/bin/sh\nhostname\n./app 1 2", {"./app 1 2"}, {"hostname", "./app 1", "./app 1 2 3"}},
    {"setup; A=1 B=2 /opt/app > log; echo done # then ./other\nexit 0",
     {"/opt/app"},
     {"setup", "./other"}},
    {"cd x && \"$HOME/bin/app\" 'a;b' \\\r\n --flag\r\n\r\ncp log /y",
     {"/h/bin/app 'a;b' --flag"},
     {"cp log /y"}},
    {"./setup\nexec ./app", {NULL}, {"./setup"}},
    {"./setup\nexec $EXE", {NULL}, {"./setup", "./sourced"}},
    {"./setup\n. ./run.sh", {NULL}, {"./setup"}},
    {"./app\nexec 3>&- >log", {"./app"}, {NULL}},
    {"./app --init\n./app --run", {"./app --run"}, {"./app --init"}},
    {"python3 prep.py; python3 sim.py -n $N", {"python3 sim.py -n 4"}, {"python3 prep.py"}},
    {"./app; rc=$?; logger -t x done; sleep 1; env | sort; exit $rc",
     {"./app"},
     {"logger -t x done", "sleep 1", "env"}},
    {"echo start; sleep 100; echo end", {"sleep 100"}, {NULL}},
    {"sleep 1; ./sort in; find . | xargs rm", {"./sort in"}, {"sleep 1", "xargs rm"}},
    {"./app\nend=$(./clock -d \"a b\") list=(x y) n=`./count`",
     {"./app"},
     {"./clock -d 'a b'", "./count"}},
    {"./app\ncat <<EOF >log\nfinished run\nEOF\ncat <<-'END'\n./x\n\tEND",
     {"./app"},
     {"finished run", "./x"}},
    {"./setup <<E\nit's\nE\n./app <<<word", {"./app"}, {"./setup"}},
    {"./app\n[[ $? = 0 && -f x ]] && (( n++ ))", {"./app"}, {NULL}},
    {"exec > >(./log) 2>&1; ./app &>out", {"./app"}, {"./log"}},
    {"if true; then time ./app; fi", {"./app", "time ./app"}, {"ldd ./app"}},
    {"timeout 5 numactl -N 0 ./app; numactl --show",
     {"timeout 5 numactl -N 0 ./app"},
     {"numactl --show"}},
    {"./setup\nif [ $R = 0 ]; then ./pre; ./app 0; elif false; then :; else ./app; fi",
     {"./app 0", "./app"},
     {"./setup", "./pre"}},
    {"if a; then ./x; else ./y; fi\n./app", {"./app"}, {"a", "./x", "./y"}},
    {"case $R in\n0|1) ./app 0;;\n(x) ;;\n*) ./work\nesac", {"./app 0", "./work"}, {"0", "1", "x"}},
    {"./app || ./report\necho", {"./app"}, {"./report"}},
    {"./app ||\n{ ./report; exit 1; }", {"./app"}, {"./report"}},
    {"./setup || exit; cd x && ./pre && ./app", {"./app"}, {"./setup", "./pre"}},
    {"./pre; ./app; [ $? = 0 ] || ./post; test -f x && { ./more; }", {"./app"}, {"./pre"}},
    {"./pre; ./app\nif [ $R = 0 ]; then ./post; else echo no; fi", {"./app"}, {"./pre"}},
    {"./pre; if ! ./app; then gdb app core; fi", {"./app"}, {"./pre"}},
    {"if [ $A ]; then ./pre; ./app; exit $?; fi; ./work", {"./app", "./work"}, {"./pre"}},
    {"[ $A ] && ./pre; if [ $B ]; then ./pre; fi; ./pre || exit; ./app", {"./app"}, {"./pre"}},
    {"stdbuf -o L ./app; timeout -s KILL 9 cp a b; command -v gdb; sh -c 'echo a'; taskset -p $$",
     {"stdbuf -o L ./app"},
     {"timeout -s KILL 9 cp a b"}},
    {"APP=./app; PRE=./pre\n$PRE\n$APP", {"./app"}, {"./pre"}},
    {"run() { echo $*; \"$@\"; }; ./pre; run ./app 0", {"./app 0"}, {"./pre", "./other"}},
    {"APP=$(which x); $APP", {"/x/app"}, {NULL}},
    {"c=(./app 0); \"${c[@]}\"", {"./app 0"}, {NULL}},
    {"\"${APP:-./app}\" 0", {"./app 0", "./other 0"}, {NULL}},
    {"E=./app; time -p $E", {"./app", "time -p ./app"}, {NULL}},
    {"cat in | ./app 2>&1 | perl -pe x |& ./filter", {"./app"}, {"perl -pe x", "./filter"}},
    {"python3 make.py | ./app", {"./app"}, {"python3 make.py"}},
    {"./monitor &\nfor i in a b; do ./app $i; done; kill $!", {"./app a"}, {"./monitor"}},
    {"run()\n{\n ./app\n}\nfunction tidy { ./notify; }\n./setup\nrun",
     {"./app"},
     {"./setup", "./notify"}},
    {"again() { again; ./app; }; again", {"./app"}, {NULL}},
    {"./setup; $* --extra", {"./given 1 --extra"}, {"./setup", "./other --extra"}},
    {"./setup; EXE=./app\n\"$EXE\" 1", {"./app 1"}, {"./setup", "./sourced"}},
    {"g=$(expr 1 % 4); n=$(cat x | ./count); if x; then A=1 ./pre; fi; E=\"a app\"; $E",
     {"./app"},
     {"expr 1 % 4", "./count", "./pre"}},
    {"/home/me/test; /usr/bin/test -f x", {"/home/me/test"}, {"/usr/bin/test -f x"}},
    {"$BIND ./app", {"./app", "numactl -l ./app"}, {"./sourced", "ldd ./app"}},
};

static void the_last_program_of_a_script(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SCRIPTS); i++) {
        for (const char *const *command = SCRIPTS[i].programs; *command; command++)
            if (!ends_with(SCRIPTS[i].text, *command))
                fail_msg("`%s` should be the program of:\n%s", *command, SCRIPTS[i].text);
        for (const char *const *command = SCRIPTS[i].others; *command; command++)
            if (ends_with(SCRIPTS[i].text, *command))
                fail_msg("`%s` should not be the program of:\n%s", *command, SCRIPTS[i].text);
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
