/* A job that hangs or crashes on request. Tests find a line by the name in its comment.
 *
 *   subject ACTION [RANK [ARGUMENT]]
 *
 * RANK, or every rank if it is "all", does ACTION. The others wait. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "rank_number.h"

#define OWN_FRAME __attribute__((noinline))

/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static const char *argument = "";
static int *volatile nowhere;
static volatile int forever = 1;

static void say(const char *word)
{
    dprintf(STDOUT_FILENO, "%s %s\n", word, rank_number());
}

static OWN_FRAME void wait_here(void)
{
    say("ready");
    while (forever)
        pause(); /* wait_here */
}

static inline __attribute__((always_inline)) void inlined_step(void)
{
    wait_here(); /* inlined_step */
    STAY();
}

static OWN_FRAME void act_inlined(void)
{
    inlined_step(); /* act_inlined */
}

static OWN_FRAME void act_null(void)
{
    volatile int answer = 42;
    nowhere[4] = answer; /* act_null */
}

static OWN_FRAME void act_abort(void)
{
    abort(); /* act_abort */
}

static OWN_FRAME void act_exit(void)
{
    exit((int)strtol(argument, NULL, 10)); /* act_exit */
}

static OWN_FRAME void act_null_call(void)
{
    void (*volatile function)(void) = NULL;
    function(); /* NOLINT(clang-analyzer-core.CallAndMessage) */ /* act_null_call */
    STAY();
}

static OWN_FRAME int descend(long levels)
{
    volatile char room[64] = {1};

    if (levels == 0)
        wait_here();
    else
        descend(levels - 1); /* descend */
    return room[0];
}

static OWN_FRAME void act_descend(void)
{
    descend(strtol(argument, NULL, 10));
    STAY();
}

static int ping(long levels);

static OWN_FRAME int pong(long levels)
{
    volatile char room[32] = {2};

    ping(levels - 1);
    return room[0];
}

static OWN_FRAME int ping(long levels)
{
    volatile char room[64] = {1};

    if (levels == 0)
        act_null();
    else
        pong(levels - 1);
    return room[0];
}

static OWN_FRAME void act_rally(void)
{
    ping(strtol(argument, NULL, 10));
    STAY();
}

static OWN_FRAME void act_plugin(void)
{
    void (*entry)(void);

    *(void **)&entry = dlsym(dlopen(argument, RTLD_NOW), "plugin_entry");
    entry(); /* act_plugin */
    STAY();
}

static OWN_FRAME void on_fault(int number)
{
    if (strcmp(argument, "block") == 0)
        wait_here();
    if (strcmp(argument, "abort") == 0)
        abort();
    if (strcmp(argument, "exit") == 0)
        _exit(7);
    if (strcmp(argument, "succeed") == 0)
        _exit(0);
    if (strcmp(argument, "return") == 0)
        return;
    signal(number, SIG_DFL);
    if (strcmp(argument, "raise") == 0)
        raise(number);
}

static void handle(int number, void (*handler)(int))
{
    static char stack[1 << 16];

    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
}

static OWN_FRAME void act_handled(void)
{
    handle(SIGSEGV, on_fault);
    act_null();
    STAY();
}

static OWN_FRAME void act_handled_null_call(void)
{
    handle(SIGSEGV, on_fault);
    act_null_call();
    STAY();
}

static OWN_FRAME void act_in_handler(void)
{
    argument = "block";
    handle(SIGALRM, on_fault);
    raise(SIGALRM); /* act_in_handler */
    STAY();
}

static OWN_FRAME void act_raise_trap(void)
{
    argument = "block";
    handle(SIGTRAP, on_fault);
    raise(SIGTRAP);
    STAY();
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static OWN_FRAME void act_recover(void)
{
    handle(SIGSEGV, recover);
    for (volatile int i = 0; i < 1000; i++)
        if (!sigsetjmp(recovery, 1))
            act_null();
    if (*argument)
        act_exit();
    wait_here();
}

/* Keeps a new thread back until its creator has left clone, where no stack can be unwound. */
static pthread_mutex_t creation = PTHREAD_MUTEX_INITIALIZER;

static OWN_FRAME void *in_thread(void *action)
{
    pthread_mutex_lock(&creation);
    pthread_setname_np(pthread_self(), action ? "faulty" : "idler");
    if (action)
        act_null();
    wait_here();
    return NULL;
}

static OWN_FRAME void act_threads(void)
{
    pthread_t thread;

    pthread_mutex_lock(&creation);
    pthread_create(&thread, NULL, in_thread, *argument ? &thread : NULL);
    pthread_mutex_unlock(&creation);
    pthread_join(thread, NULL); /* act_threads */
    STAY();
}

static OWN_FRAME void act_child_crash(void)
{
    if (fork() == 0)
        act_null();
    wait(NULL);
    act_exit();
}

static OWN_FRAME void act_epoll(void)
{
    struct epoll_event event;
    int fd = epoll_create1(0);

    say("ready");
    epoll_wait(fd, &event, 1, -1);
    exit(errno);
}

/* Waits for ARGUMENT milliseconds, and fails if the wait ends early or with an error. */
static OWN_FRAME void act_timed_wait(void)
{
    long limit = strtol(argument, NULL, 10);
    struct epoll_event event;
    struct timespec start, end;
    int fd = epoll_create1(0);

    signal(SIGUSR1, SIG_IGN);
    argument = "return";
    handle(SIGUSR2, on_fault);
    say("ready");
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (epoll_wait(fd, &event, 1, (int)limit) < 0)
        exit(errno);
    clock_gettime(CLOCK_MONOTONIC, &end);
    say("woke");
    exit((end.tv_sec - start.tv_sec) * 1000 + (end.tv_nsec - start.tv_nsec) / 1000000 < limit);
}

static OWN_FRAME void act_undumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    wait_here();
}

static void on_notice(int number)
{
    say(number == SIGUSR1 ? "usr1" : number == SIGCONT ? "cont" : "term");
}

static OWN_FRAME void act_listen(void)
{
    handle(SIGUSR1, on_notice);
    handle(SIGCONT, on_notice);
    handle(SIGSEGV, on_notice);
    if (*argument)
        handle(SIGTERM, on_notice);
    wait_here();
}

/* Faults once it has been sent SIGUSR1. */
static OWN_FRAME void act_later(void)
{
    sigset_t set;
    int number;

    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    say("ready");
    sigwait(&set, &number);
    act_null();
    STAY();
}

/* The parent of a vfork cannot be stopped, just like a process that waits for a disk. */
static OWN_FRAME void act_unstoppable(void)
{
    say("ready");
    if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        while (forever)
            pause(); /* NOLINT(clang-analyzer-unix.Vfork) */
    STAY();
}

static OWN_FRAME void act_compute(void)
{
    say("ready");
    while (forever)
        continue;
}

static OWN_FRAME void act_call_out(void)
{
    say("ready");
    while (forever)
        fileno(stdin);
}

static OWN_FRAME void act_doze(void)
{
    say("ready");
    while (forever)
        usleep(200000);
}

static const struct {
    const char *name;
    void (*act)(void);
} actions[] = {
    {"wait", wait_here},
    {"inlined", act_inlined},
    {"null", act_null},
    {"abort", act_abort},
    {"exit", act_exit},
    {"null-call", act_null_call},
    {"descend", act_descend},
    {"rally", act_rally},
    {"plugin", act_plugin},
    {"handled", act_handled},
    {"handled-null-call", act_handled_null_call},
    {"in-handler", act_in_handler},
    {"raise-trap", act_raise_trap},
    {"recover", act_recover},
    {"threads", act_threads},
    {"child-crash", act_child_crash},
    {"epoll", act_epoll},
    {"timed-wait", act_timed_wait},
    {"undumpable", act_undumpable},
    {"listen", act_listen},
    {"compute", act_compute},
    {"call-out", act_call_out},
    {"doze", act_doze},
    {"later", act_later},
    {"unstoppable", act_unstoppable},
};

int main(int argc, char **argv)
{
    bool chosen = argc < 3 || strcmp(argv[2], "all") == 0 || strcmp(argv[2], rank_number()) == 0;
    const char *name = argc > 1 && chosen ? argv[1] : "wait";

    if (argc > 3)
        argument = argv[3];
    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++)
        if (strcmp(name, actions[i].name) == 0)
            actions[i].act(); /* main */
    return 99;
}
