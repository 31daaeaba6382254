/* Builds small programs in a scratch directory, and takes the real loader as the judge. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/strv.h"
#include "frontend/elf/dependencies.h"
#include "frontend/elf/loader_cache.h"
#include "frontend/elf/symbols.h"

static char scratch[] = "/tmp/cti-test-elf-XXXXXX";

static void shell(const char *script)
{
    AUTO_FREE char *command =
        xformat("set -e; link() { " COMPILER " -Wl,--no-as-needed \"$@\"; };"
                "program() { link main.o -Wl,--allow-shlib-undefined -o \"$@\" 2>/dev/null; };"
                "library() { mkdir -p \"${1%%/*}\";"
                "  link -shared empty.o -Wl,-soname,\"${1##*/}\" -o \"$@\"; }; %s",
                script);
    assert_int_equal(system(command), 0);
}

static int enter_scratch(void **state)
{
    (void)state;
    if (!mkdtemp(scratch) || chdir(scratch) < 0)
        return -1;
    shell("echo 'int main(void) { return 0; }' >main.c; echo 'int x;' >empty.c;"
          "link -fPIC -c main.c empty.c;"
          "library a/libleaf.so; library b/libleaf.so; library a/libmid.so a/libleaf.so;"
          "program plain a/libmid.so");
    return 0;
}

static int remove_scratch(void **state)
{
    (void)state;
    AUTO_FREE char *command = xformat("rm -r %s", scratch);
    shell(command);
    return 0;
}

/* Under qemu-user, the machine's ldd, ldconfig and libraries are not for what we build. */
static void need_our_loader(void)
{
    if (system("LD_LIBRARY_PATH=a ldd plain >/dev/null 2>&1") != 0)
        skip();
}

/* Lines of "NAME PATH". */
static char *ours(const char *program, const char *library_path)
{
    AUTO_STRV char **lines = NULL;
    struct dependency *list;
    size_t count;

    assert_int_equal(elf_dependencies(program, library_path, scratch, &list, &count), 0);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *real = list[i].path ? realpath(list[i].path, NULL) : xstrdup("missing");
        assert_true(!list[i].path || *list[i].path == '/');
        strv_addf(&lines, "%s %s\n", list[i].name, real);
    }
    elf_dependencies_free(list, count);
    return strv_join(lines, "");
}

static void assert_as_ldd(const char *program, const char *library_path)
{
    need_our_loader();
    AUTO_STRV char **lines = NULL;
    AUTO_FREE char *command = xformat(
        "LD_LIBRARY_PATH='%s' ldd %s | grep -Ev 'vdso|ld-linux|lib(c|m|dl|rt|pthread|util|resolv)"
        "\\.so'",
        library_path, program);
    FILE *output = popen(command, "r");
    char line[1024];

    assert_non_null(output);
    while (fgets(line, sizeof line, output)) {
        AUTO_STRV char **words = strv_split(line, " \t\n");
        AUTO_FREE char *real = realpath(words[strstr(line, "=>") ? 2 : 0], NULL);
        strv_addf(&lines, "%s %s\n", basename(words[0]), real ? real : "missing");
    }
    pclose(output);
    assert_non_null(lines);

    AUTO_FREE char *expected = strv_join(lines, ""), *actual = ours(program, library_path);
    assert_string_equal(actual, expected);
}

static void real_programs(void **state)
{
    (void)state;
    assert_as_ldd("/bin/ls", "");
    assert_as_ldd(CMAKE_PROGRAM, "");
}

static void library_path(void **state)
{
    (void)state;
    const char *paths[] = {"", "a", "b:a", "none;b/;a", "$ORIGIN/b:${ORIGIN}/a", "$ORIGINAL/a"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_as_ldd("./plain", paths[i]);

    shell("cp b/libleaf.so .");
    assert_as_ldd("./plain", ":a");
    shell("rm libleaf.so");
}

static void rpath_and_runpath(void **state)
{
    (void)state;
    shell("program rpath a/libmid.so -Wl,--disable-new-dtags,-rpath,'$ORIGIN/a';"
          "program runpath a/libmid.so -Wl,--enable-new-dtags,-rpath,'$ORIGIN/a';"
          "library c/libmid.so a/libleaf.so -Wl,--enable-new-dtags,-rpath,'$ORIGIN/../b';"
          "program mixed a/libmid.so -Wl,--disable-new-dtags,-rpath,'$ORIGIN/c:$ORIGIN/a'");
    const char *programs[] = {"./rpath", "./runpath", "./mixed"};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        assert_as_ldd(programs[i], "");
        assert_as_ldd(programs[i], "b");
    }

    shell("mkdir links; ln -s ../rpath links/rpath; links/rpath");
    AUTO_FREE char *direct = ours("rpath", NULL), *linked = ours("links/rpath", NULL);
    assert_string_equal(linked, direct);
}

static void lib_token(void **state)
{
    (void)state;
    shell("for d in lib lib64 lib/$(uname -m)-linux-gnu; do mkdir -p t/$d; cp a/* t/$d; done");
    assert_as_ldd("./plain", "t/$LIB");
}

static void cycles_and_paths(void **state)
{
    (void)state;
    shell("library d/libone.so; library d/libtwo.so d/libone.so; library d/libone.so d/libtwo.so;"
          "link -shared empty.o -o d/libnameless.so; program cycle d/libone.so d/libnameless.so");
    assert_as_ldd("./cycle", "d");
}

static void other_architectures_are_passed_over(void **state)
{
    (void)state;
    shell("mkdir class machine; cp a/* class; cp a/* machine;"
          "printf '\\1' | dd of=class/libmid.so bs=1 seek=4 conv=notrunc status=none;"
          "printf '\\25' | dd of=machine/libleaf.so bs=1 seek=18 conv=notrunc status=none");
    assert_as_ldd("./plain", "class:a");
    assert_as_ldd("./plain", "machine:a");
}

static void other_kinds_of_file(void **state)
{
    (void)state;
    struct dependency *list;
    size_t count;

    shell("program static -static; echo '#!/bin/sh' >script; : >nothing; mkfifo fifo");
    const char *without[] = {"static", "script", "nothing", "main.o"};
    for (size_t i = 0; i < COUNT_OF(without); i++) {
        AUTO_FREE char *found = ours(without[i], NULL);
        assert_string_equal(found, "");
    }
    const char *refused[] = {"fifo", "absent", "a"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_int_equal(elf_dependencies(refused[i], NULL, NULL, &list, &count), -1);
        assert_null(elf_symbols_open(refused[i]));
        assert_non_null(strstr(error_text(), refused[i]));
    }
    assert_null(elf_symbols_open("script"));
}

static void finding_a_library(void **state)
{
    (void)state;
    need_our_loader();
    AUTO_FREE char *expected = xformat("%s/b/libleaf.so", scratch);
    AUTO_FREE char *by_name = elf_find_library("libleaf.so", "b:a", scratch);
    AUTO_FREE char *by_path = elf_find_library("b/libleaf.so", "a", scratch);
    AUTO_FREE char *of_system = elf_find_library("libelf.so.1", NULL, "/");

    assert_string_equal(by_name, expected);
    assert_string_equal(by_path, expected);
    assert_non_null(of_system);
    assert_null(elf_find_library("libleaf.so", "b", "/"));
    assert_non_null(strstr(error_text(), "LD_LIBRARY_PATH"));
}

static void cache_formats(void **state)
{
    (void)state;
    const char *caches[] = {"root/new", "root/compat", "root/cut", "main.c", "absent"};

    need_our_loader();
    shell(
        "mkdir root; cp -r a root; echo /a >root/conf;"
        "for format in new compat; do /sbin/ldconfig -r root -f /conf -c $format -C /$format; done;"
        "head -c 60 root/new >root/cut");
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        AUTO(loader_cache_clear) struct loader_cache cache;
        size_t position = 0;

        loader_cache_read(&cache, caches[i]);
        if (i < 2)
            assert_string_equal(loader_cache_next(&cache, "libleaf.so", &position),
                                "/a/libleaf.so");
        assert_null(loader_cache_next(&cache, "libleaf.so", &position));
    }
}

static void symbols(void **state)
{
    (void)state;
    struct elf_symbols *own = elf_symbols_open("/proc/self/exe");

    assert_non_null(own);
    uint64_t bias = getauxval(AT_ENTRY) - elf_symbols_entry(own);
    assert_int_equal(elf_symbols_address(own, "scratch") + bias, (uintptr_t)scratch);
    assert_int_equal(elf_symbols_address(own, "strv_join") + bias, (uintptr_t)strv_join);
    assert_true(elf_symbols_mention(own, "mkdtemp"));
    assert_int_equal(elf_symbols_address(own, "mkdtemp"), 0);
    assert_false(elf_symbols_mention(own, "mkdtem"));
    assert_false(elf_symbols_mention(own, "test_elf.c"));
    assert_false(elf_symbols_mention(own, ""));
    elf_symbols_close(own);

    shell("program stripped -s -rdynamic");
    struct elf_symbols *stripped = elf_symbols_open("stripped");
    assert_int_not_equal(elf_symbols_address(stripped, "main"), 0);
    elf_symbols_close(stripped);
}

static void damaged_files(void **state)
{
    (void)state;
    static unsigned char whole[1 << 17], copy[sizeof whole];
    AUTO_CLOSE int in = open("plain", O_RDONLY), out = open("damaged", O_WRONLY | O_CREAT, 0600);
    ssize_t size = read(in, whole, sizeof whole);
    unsigned seed = 1;

    assert_in_range(size, 1, sizeof whole - 1);
    for (int round = 0; round < 1000; round++) {
        memcpy(copy, whole, (size_t)size);
        for (int i = 0; i < 100; i++)
            copy[rand_r(&seed) % size] = (unsigned char)rand_r(&seed);
        assert_int_equal(pwrite(out, copy, (size_t)size, 0), size);
        assert_int_equal(ftruncate(out, round % 2 ? size : rand_r(&seed) % size), 0);

        free(ours("damaged", "a"));
        struct elf_symbols *damaged = elf_symbols_open("damaged");
        assert_false(damaged && elf_symbols_mention(damaged, "no_such_symbol"));
        elf_symbols_close(damaged);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_programs),
        cmocka_unit_test(library_path),
        cmocka_unit_test(rpath_and_runpath),
        cmocka_unit_test(lib_token),
        cmocka_unit_test(cycles_and_paths),
        cmocka_unit_test(other_architectures_are_passed_over),
        cmocka_unit_test(other_kinds_of_file),
        cmocka_unit_test(finding_a_library),
        cmocka_unit_test(cache_formats),
        cmocka_unit_test(symbols),
        cmocka_unit_test(damaged_files),
    };
    return cmocka_run_group_tests(tests, enter_scratch, remove_scratch);
}
