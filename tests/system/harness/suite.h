/* What a whole-system test is written with. docs/testing.md has the overview.
 *
 * Each test runs in a process of its own, as a tool would, in an empty directory that the nodes
 * can see. It need not tidy up: once it has exited, any job, process or file of the product's that
 * stays fails it. Whatever these functions return lasts until then. */
#ifndef CTI_SUITE_H
#define CTI_SUITE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <cti.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/strv.h"

/* ---- Tests: main.c ---- */

struct test {
    const char *file, *name;
    void (*body)(void);
    bool in_rounds; /* runs SUITE_ROUNDS times, each with the next SUITE_SEED */
};

void test_register(const struct test *test);

/* Defines a test, in the group that is named after its file. */
#define TEST(test_name, ...)                                                              \
    static void test_##test_name(void);                                                   \
    __attribute__((constructor)) static void register_##test_name(void)                   \
    {                                                                                     \
        static const struct test test = {                                                 \
            .file = __FILE__, .name = #test_name, .body = test_##test_name, __VA_ARGS__}; \
        test_register(&test);                                                             \
    }                                                                                     \
    static void test_##test_name(void)

_Noreturn void skip_because(const char *reason);

/* ---- Checks: check.c ---- */

/* Seconds after which something that should happen is taken never to. */
#define PATIENCE 40

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

_Noreturn void fail_at(const char *file, int line, const char *format, ...) PRINTF_LIKE(3);
#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)

/* For a call that gives 0 on success, and for one that gives an id or a pointer, passed on. */
#define OK(call) ((call) == 0 ? (void)0 : FAIL("%s: %s", #call, cti_error_str()))
#define GOT(call)                                   \
    ({                                              \
        __auto_type got = (call);                   \
        if (!got)                                   \
            FAIL("%s: %s", #call, cti_error_str()); \
        got;                                        \
    })

#define assert_contains(text, part) check_contains(__FILE__, __LINE__, text, part, true)
#define assert_lacks(text, part) check_contains(__FILE__, __LINE__, text, part, false)
void check_contains(const char *file, int line, const char *text, const char *part, bool wanted);

/* CALL gives RESULT, with a message that has CAUSE in it. */
#define assert_refused(call, result, cause)                       \
    ((call) == (result) ? assert_contains(cti_error_str(), cause) \
                        : FAIL("%s should have failed", #call))

#define EVENTUALLY(condition)                               \
    for (double deadline = now() + PATIENCE; !(condition);) \
        if (!pause_before(deadline))                        \
    FAIL("never came true: %s", #condition)

bool pause_before(double deadline); /* false, at once, if it has passed */

/* Gives something that must not happen the time to. */
void allow_time(void);

/* ---- Text, files and processes: system.c ---- */

/* Takes over something to be released by free, and gives it back. */
void *keep(void *memory);
char **keep_list(char **list);
char *text(const char *format, ...) PRINTF_LIKE(1);
size_t count_in(const char *text, const char *part);
int to_int(const char *digits);

/* In a function that takes arguments as printf does, the text that they make. */
#define TEXT_OF_ARGUMENTS(format)                    \
    ({                                               \
        char *made;                                  \
        va_list arguments;                           \
        va_start(arguments, format);                 \
        if (vasprintf(&made, format, arguments) < 0) \
            abort();                                 \
        va_end(arguments);                           \
        (char *)keep(made);                          \
    })

char *here(const char *name);    /* the full path of NAME in the test's directory */
char *hidden(const char *name);  /* the same in a directory that the nodes may not see */
char *program(const char *name); /* one of ours from programs/, where the nodes see it */
char *beside_suite(const char *name);

bool exists(const char *path);
char *read_file(const char *path); /* empty if it cannot be read */
char *write_file(const char *path, const char *content);
char *write_script(const char *path, const char *commands);
char **matching(const char *pattern);
int count_files(const char *pattern);
int open_file(const char *path, int flags);

/* Runs shell commands, which must succeed, and gives their output less the last newline. */
char *shell(const char *format, ...) PRINTF_LIKE(1);

/* Starts a child, with no input, that writes to the file OUTPUT. */
pid_t start_child(char *const *argv, const char *output);
int wait_child(pid_t child); /* its status, as a shell gives it */

/* ---- The launcher's description, a file in launchers/: launcher.c ---- */

/* The output of shell commands that are run with the description loaded. */
char *ask_launcher(const char *format, ...) PRINTF_LIKE(1);

/* Skips the test if the description lists the ability under `lacks`. */
void need(const char *ability);
void need_nodes(int nodes);

/* The way to attach that each manager's table offers. */
cti_app_id_t attach_by_launcher(pid_t launcher);

/* ---- Jobs: job.c ---- */

struct job {
    cti_app_id_t app;
    int nodes, ranks;
    char **argv;    /* for the launcher */
    char *marks;    /* where programs/rank.c leaves its files */
    char *output;   /* a file with the job's stdout and stderr */
    pid_t launcher; /* if the test started it */
};

/* Describes a job without starting it. A launcher with fewer nodes gets as many ranks on one.
 * COMMAND is cut into words as by a shell. "@NAME" stands for that build of programs/rank.c with
 * its first argument. With no NODES, COMMAND is all of the launcher's arguments. */
struct job *plan(int nodes, int per_node, const char *command);
void plan_more(struct job *job, int nodes, int per_node, const char *command);

/* A job whose options are written out, and what they should come to. */
struct job *plan_exactly(int nodes, int ranks, const char *arguments);
#define ARGV(job) ((const char *const *)(job)->argv)

/* Gives the result of the launch, which is also kept in the job. ENV may be NULL. */
cti_app_id_t try_held(struct job *job, const char *const *env);
cti_app_id_t try_running(struct job *job, const char *const *env);
cti_app_id_t try_command(struct job *job, cti_hold_t hold, int *status);

struct job *held(int nodes, int per_node, const char *command);

/* These return once all ranks are in main. The second does not use the library. */
struct job *running(int nodes, int per_node, const char *command);
struct job *start_by_hand(struct job *job);

int marked(const struct job *job, const char *mark); /* how many ranks have left it */
int signalled(const struct job *job, int signal);
void await_main(const struct job *job);
void assert_held(const struct job *job);
void release(const struct job *job); /* checks that none was early and none is stuck */
int finish(const struct job *job);   /* lets waiting ranks return, and gives the job's status */

/* Checks that every rank lives on, and that the job then ends well. */
void assert_unharmed(const struct job *job);

/* Checks the product's ranks, hosts and pids against what the ranks themselves wrote. */
void assert_true_table(const struct job *job);
void launch_and_check(struct job *job); /* held, released, and with a true table */

/* ---- Shell scripts as tool daemons: nodes.c ----
 *
 * A script has the variables that programs/probe.c sets, and HERE for the test's directory.
 * `mark NAME` makes the file NAME.$FIRST there, and `await NAME` waits for a file there. */

struct script {
    char *results;
    int nodes;
};

cti_session_id_t new_session(const struct job *job);
cti_manifest_id_t new_manifest(const struct job *job); /* in a new session */
char *probe_path(void);

struct script start_script(const struct job *job, cti_manifest_id_t manifest, const char *commands);

/* Waits for it to succeed on all nodes, and gives its output in the order of their first ranks. */
char *finish_script(struct script script);

char *on_nodes(const struct job *job, const char *commands);
char *in_session(const struct job *job, cti_session_id_t session, const char *commands);

/* LINE and a newline, once for each node. */
char *from_each_node(const struct job *job, const char *line);

/* Says what a list has, as "RANKS=DATA ...", then "absent:RANKS ...", and destroys it. */
char *summary(cti_replyList_t *list);
char *ask(cti_tool_id_t tool, const char *ranks, const char *question);

/* Starts `probe serve`, which answers on the tool channel. */
cti_tool_id_t start_server(const struct job *job);

/* ---- What is left behind: leftovers.c ---- */

/* Waits until all is gone but the agent, which lives as long as its tool. */
void assert_nothing_left(void);

/* Among the processes that the test has caused to run on this host. To find none is a failure. */
bool is_running(const char *name);
pid_t find_process(const char *name);
pid_t find_launcher(const struct job *job);

#endif
