/* Runs the groups and tests that are named, each test in a new process, and prints a line for each.
 * The script `run` sets the scene for it. */
#include <errno.h>
#include <fnmatch.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "leftovers.h"
#include "suite.h"

enum {
    SKIPPED = 77,
    TEST_SECONDS = 3 * PATIENCE
};

static const struct test **tests;
static size_t test_count;
static int passed, failed, skipped;

void test_register(const struct test *test)
{
    *APPEND(tests, test_count) = test;
}

void skip_because(const char *reason)
{
    write_file(here("skipped"), reason);
    exit(SKIPPED);
}

static int setting(const char *name, int fallback)
{
    const char *value = env_value(environ, name);
    return value ? to_int(value) : fallback;
}

static void call_body(void **state)
{
    ((const struct test *)*state)->body();
}

/* Reports from the agent, the daemons and the tools go to files, since their streams are lost. */
static void catch_sanitizer_reports(void)
{
#ifdef __SANITIZE_ADDRESS__
    /* GCC's UBSan ignores log_path beside ASan, so it aborts and has ASan report that. */
    setenv("ASAN_OPTIONS", text("handle_abort=1:log_path=%s", here("sanitizer")), 1);
    setenv("UBSAN_OPTIONS", text("abort_on_error=1:log_path=%s", here("sanitizer")), 1);
#endif
}

static _Noreturn void be_test(const struct test *test, const char *directory)
{
    if (chdir(directory) != 0)
        FAIL("%s: %m", directory);
    setenv("PWD", directory, 1);
    setenv("SUITE_HERE", directory, 1);
    int input = open_file("/dev/null", O_RDONLY);
    int log = open_file("log", O_WRONLY | O_CREAT | O_APPEND);
    dup2(input, STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    catch_sanitizer_reports();
    const struct CMUnitTest one[] = {
        {.name = test->name, .test_func = call_body, .initial_state = (void *)test}};
    exit(cmocka_run_group_tests(one, NULL, NULL) != 0);
}

static void show_files(const char *pattern)
{
    for (char **path = matching(pattern); *path; path++)
        printf("%s\n", shell("tail -v -n 60 '%s' | cut -c -400 | sed 's/^/    /'", *path));
}

/* A process that is killed during its leak check leaves a line too, but every report has one of
 * these. */
static bool sanitizer_has_reported(const char *directory)
{
    for (char **path = matching(text("%s/sanitizer.*", directory)); *path; path++)
        if (strstr(read_file(*path), "ERROR: ") || strstr(read_file(*path), "runtime error") ||
            strstr(read_file(*path), "CHECK failed"))
            return true;
    return false;
}

/* Gives the test's status, and says in FAULT what else is wrong. */
static int supervise(const struct test *test, const char *directory, const char **fault)
{
    pid_t child = fork();
    if (child < 0)
        FAIL("fork: %m");
    if (child == 0)
        be_test(test, directory);

    AUTO_CLOSE int fd = pidfd_open(child, 0);
    if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, TEST_SECONDS * 1000) == 0) {
        *fault = "it hung";
        kill(child, SIGKILL);
    }
    int status = wait_child(child);
    const char *left = leftovers_collect();
    if (left)
        *fault = text("%s\nleft behind:\n%s", *fault ? *fault : "", left);
    if (!*fault && sanitizer_has_reported(directory))
        *fault = "a sanitizer has reported";
    return status;
}

static void run(const struct test *test, const char *name)
{
    char *directory = text("%s/%s", getenv("SUITE_WORK"), name);
    if (mkdir(directory, 0755) != 0 && errno == EEXIST)
        return; /* it was named twice */

    double start = now();
    const char *fault = NULL;
    int status = supervise(test, directory, &fault);
    if (!fault && status == 0) {
        printf("ok    %-70s %5.2f s\n", name, now() - start);
        passed++;
    } else if (!fault && status == SKIPPED) {
        printf("skip  %-70s %s\n", name, read_file(text("%s/skipped", directory)));
        skipped++;
    } else {
        printf("FAIL  %-70s %s\n", name, fault ? fault : text("status %d", status));
        show_files(text("%s/log", directory));
        show_files(text("%s/job*/output", directory));
        show_files(text("%s/sanitizer.*", directory));
        failed++;
    }
}

static void run_rounds(const struct test *test, const char *name)
{
    int first = setting("SUITE_SEED", 1), rounds = setting("SUITE_ROUNDS", 5);
    for (int seed = first; seed < first + rounds; seed++) {
        setenv("SUITE_SEED", text("%d", seed), 1);
        run(test, text("%s.%d", name, seed));
    }
    setenv("SUITE_SEED", text("%d", first), 1);
}

static bool run_matching(const char *pattern)
{
    bool found = false;
    for (size_t i = 0; i < test_count; i++) {
        const char *file = basename(tests[i]->file);
        char *group = keep(xstrndup(file, strcspn(file, ".")));
        char *name = text("%s.%s", group, tests[i]->name);
        if (strcmp(pattern, group) != 0 && fnmatch(pattern, name, 0) != 0)
            continue;
        found = true;
        (tests[i]->in_rounds ? run_rounds : run)(tests[i], name);
    }
    return found;
}

int main(int argc, char **argv)
{
    if (argc < 2 || !getenv("SUITE_WORK")) {
        fprintf(stderr, "suite: start me through the script `run`\n");
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    leftovers_begin();
    for (int i = 1; i < argc; i++) {
        if (!run_matching(argv[i])) {
            printf("FAIL  no group or test is called %s\n", argv[i]);
            failed++;
        }
    }
    leftovers_end();
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    return failed > 0;
}
