#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/strv.h"
#include "daemon/inject.h"

enum {
    SUBJECT_WELL = 42,
    SKIPPED = 77
};

/* How the process comes to us. */
enum way {
    STOPPED,
    ABOUT_TO_STOP,
    ABOUT_TO_EXEC,
    WAYS
};

static const char *const subjects[] = {SUBJECTS "/inject_static", SUBJECTS "/inject_static-pie",
                                       SUBJECTS "/inject_pie"};
static const char hello[INJECT_HELLO_MAX + 1] =
    "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static socklen_t length = sizeof address;
static int listener;

static int start_listening(void **state)
{
    (void)state;
    listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    return bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) ||
           getsockname(listener, (struct sockaddr *)&address, &length) || listen(listener, 1);
}

static int collect(pid_t pid, int options)
{
    int status;
    assert_int_equal(waitpid(pid, &status, options), pid);
    return status;
}

static void become(const char *program)
{
    sigset_t blocked;

    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGHUP, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, getppid());
    close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
    execve(program, STRV(program, "argument"), STRV("NAME=value"));
    _exit(127);
}

/* Returns with the process seized and its stop collected. EARLY is a signal sent before that. */
static pid_t start(const char *program, enum way way, int early)
{
    int go[2];
    char byte = 0;

    assert_int_equal(pipe(go), 0);
    pid_t pid = fork();
    if (pid < 0)
        abort();
    if (pid == 0) {
        close(go[1]);
        if (way != ABOUT_TO_EXEC)
            ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        else if (read(go[0], &byte, 1) != 0)
            _exit(126);
        become(program);
    }
    if (way != ABOUT_TO_EXEC) {
        assert_int_equal(WSTOPSIG(collect(pid, 0)), SIGTRAP);
        kill(pid, SIGSTOP);
        assert_int_equal(ptrace(PTRACE_DETACH, pid, NULL, NULL), 0);
    }
    if (way == STOPPED) {
        assert_true(WIFSTOPPED(collect(pid, WUNTRACED)));
        kill(pid, early);
    }
    assert_int_equal(inject_seize(pid), 0);
    close(go[0]);
    close(go[1]);
    assert_true(WIFSTOPPED(collect(pid, 0)));
    if (way != STOPPED)
        kill(pid, early);
    return pid;
}

static void gate(pid_t pid, enum way way)
{
    assert_int_equal(inject_gate(pid, &address, length, hello, INJECT_HELLO_MAX), 0);
    if (way != ABOUT_TO_EXEC)
        kill(pid, SIGCONT);
}

/* Gives our end of the connection. */
static int hold(const char *program, enum way way, pid_t *pid)
{
    char message[2 * INJECT_HELLO_MAX] = "";

    *pid = start(program, way, 0);
    gate(*pid, way);
    int link = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    assert_int_equal(read(link, message, sizeof message), INJECT_HELLO_MAX);
    assert_string_equal(message, hello);
    return link;
}

static void release(int link)
{
    assert_int_equal(write(link, "", 1), 1);
    close(link);
}

static void held_until_released(void **state)
{
    (void)state;
    for (size_t i = 0; i < 20 * COUNT_OF(subjects) * WAYS; i++) {
        pid_t pid;
        int link = hold(subjects[i / WAYS % COUNT_OF(subjects)], i % WAYS, &pid);

        for (int round = 0; round < 3; round++) {
            kill(pid, SIGCONT);
            kill(pid, SIGSTOP);
            assert_true(WIFSTOPPED(collect(pid, WUNTRACED)));
        }
        release(link);
        kill(pid, SIGCONT);
        assert_int_equal(collect(pid, 0), W_EXITCODE(SUBJECT_WELL, 0));
    }
}

static void dies_without_its_daemon(void **state)
{
    (void)state;
    for (enum way way = 0; way < WAYS; way++) {
        pid_t pid;
        close(hold(subjects[0], way, &pid));
        assert_int_equal(collect(pid, 0), SIGKILL);
    }

    struct sockaddr_un nowhere = {AF_UNIX, "/dev/null/none"};
    pid_t pid = start(subjects[0], ABOUT_TO_EXEC, 0);
    assert_int_equal(inject_gate(pid, &nowhere, sizeof nowhere, hello, 1), 0);
    assert_int_equal(collect(pid, 0), SIGKILL);
}

static void signals_are_kept(void **state)
{
    (void)state;
    for (enum way way = 0; way < WAYS; way++) {
        pid_t pid = start(subjects[0], way, SIGTERM);
        gate(pid, way);
        assert_int_equal(collect(pid, 0), SIGTERM);
    }

    pid_t pid = start(subjects[0], ABOUT_TO_EXEC, SIGSTOP);
    gate(pid, ABOUT_TO_EXEC);
    assert_int_equal(collect(pid, WUNTRACED), W_STOPCODE(SIGSTOP));
    kill(pid, SIGKILL);
    assert_int_equal(collect(pid, 0), SIGKILL);
}

static void failures_leave_the_process_to_the_caller(void **state)
{
    (void)state;
    pid_t pid = start(subjects[0], ABOUT_TO_EXEC, SIGKILL);
    assert_int_equal(inject_gate(pid, &address, length, hello, 1), -1);
    assert_non_null(strstr(error_text(), "has ended"));
    assert_int_equal(collect(pid, 0), SIGKILL);

    pid = start(subjects[0], ABOUT_TO_EXEC, 0);
    assert_int_equal(inject_seize(pid), -1);
    assert_int_equal(inject_gate(pid, &address, length, hello, sizeof hello), -1);
    assert_int_equal(ptrace(PTRACE_DETACH, pid, NULL, NULL), 0);
    assert_int_equal(collect(pid, 0), W_EXITCODE(SUBJECT_WELL, 0));
}

static void a_32_bit_program_is_refused(void **state)
{
    (void)state;
#ifdef __x86_64__
    const char *program = SUBJECTS "/inject_32";
    if (system(SUBJECTS "/inject_32") != W_EXITCODE(SUBJECT_WELL, 0))
        skip(); /* this kernel runs none */
    for (enum way way = 0; way < WAYS; way++) {
        pid_t pid = start(program, way, 0);
        assert_int_equal(inject_gate(pid, &address, length, hello, 1), -1);
        assert_non_null(strstr(error_text(), "32-bit"));
        assert_int_equal(ptrace(PTRACE_DETACH, pid, NULL, NULL), 0);
        kill(pid, SIGCONT);
        assert_int_equal(collect(pid, 0), W_EXITCODE(SUBJECT_WELL, 0));
    }
#else
    skip();
#endif
}

static FILE *debug(pid_t pid, const char *commands)
{
    AUTO_FREE char *command = xformat(
        "exec gdb -nx -batch -iex 'set debuginfod enabled off' -p %d %s 2>&1", pid, commands);
    return popen(command, "r");
}

static void await_text(FILE *output, const char *text)
{
    char line[1024];

    while (fgets(line, sizeof line, output))
        if (strstr(line, text))
            return;
    fail_msg("gdb did not say: %s", text);
}

static void a_debugger_neither_releases_nor_misses_main(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        pid_t pid;
        int link = hold(subjects[i], i % WAYS, &pid);

        FILE *gdb = debug(pid, "-ex detach");
        await_text(gdb, "detached");
        pclose(gdb);

        gdb = debug(pid, "-ex 'break main' -ex 'shell echo ready' -ex continue -ex detach");
        await_text(gdb, "ready");
        release(link);
        await_text(gdb, "Breakpoint 1, ");
        await_text(gdb, "detached");
        pclose(gdb);
        assert_int_equal(collect(pid, 0), W_EXITCODE(SUBJECT_WELL, 0));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(held_until_released),
        cmocka_unit_test(dies_without_its_daemon),
        cmocka_unit_test(signals_are_kept),
        cmocka_unit_test(failures_leave_the_process_to_the_caller),
        cmocka_unit_test(a_32_bit_program_is_refused),
        cmocka_unit_test(a_debugger_neither_releases_nor_misses_main),
    };
    if (ptrace(PTRACE_CONT, getpid(), NULL, NULL) < 0 && errno == ENOSYS) {
        puts("There is no ptrace here, as under qemu-user.");
        return SKIPPED;
    }
    return cmocka_run_group_tests(tests, start_listening, NULL);
}
