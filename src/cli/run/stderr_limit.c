#include "cli/run/stderr_limit.h"

#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <time.h>
#include <unistd.h>

static timer_t timer;
static bool has_timer;

/* With no SA_RESTART, so that the signal ends a write. */
static void interrupt_with(int signal, void (*handler)(int))
{
    sigset_t set;

    sigaction(signal, &(struct sigaction){.sa_handler = handler}, NULL);
    sigemptyset(&set);
    sigaddset(&set, signal);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

static void do_nothing(int signal)
{
    (void)signal;
}

void stderr_limit_begin(void)
{
    /* It repeats, since a long text takes several writes. */
    static const struct itimerspec limit = {.it_value.tv_sec = 2, .it_interval.tv_nsec = 10000000};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMAX};

    interrupt_with(SIGRTMAX, do_nothing);
    clearerr(stderr);
    has_timer = timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
    if (has_timer)
        timer_settime(timer, 0, &limit, NULL);
}

bool stderr_limit_end(void)
{
    bool written = fflush(stderr) == 0 && !ferror(stderr);

    if (has_timer)
        timer_delete(timer);
    __fpurge(stderr);
    return written;
}

static void close_stderr(int signal)
{
    (void)signal;
    close(STDERR_FILENO);
}

void stderr_abandon_on_signal(void)
{
    interrupt_with(SIGTERM, close_stderr);
    interrupt_with(SIGINT, close_stderr);
    interrupt_with(SIGHUP, close_stderr);
}
