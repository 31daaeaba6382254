#include "cli/shared/signals.h"

#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/memory.h"

#define NAMED(name) [SIG##name] = #name

struct signal_name signal_name(int signal)
{
    /* The C library has this table only from version 2.32. */
    static const char *const names[] = {
        NAMED(HUP),   NAMED(INT),  NAMED(QUIT), NAMED(ILL),  NAMED(TRAP),  NAMED(ABRT),
        NAMED(BUS),   NAMED(FPE),  NAMED(KILL), NAMED(USR1), NAMED(SEGV),  NAMED(USR2),
        NAMED(PIPE),  NAMED(ALRM), NAMED(TERM), NAMED(CHLD), NAMED(CONT),  NAMED(STOP),
        NAMED(TSTP),  NAMED(TTIN), NAMED(TTOU), NAMED(URG),  NAMED(XCPU),  NAMED(XFSZ),
        NAMED(PROF),  NAMED(IO),   NAMED(PWR),  NAMED(SYS),  NAMED(WINCH), NAMED(VTALRM),
        NAMED(STKFLT)};
    struct signal_name name = {"SIGRTMIN"};

    if (signal > 0 && (size_t)signal < COUNT_OF(names))
        snprintf(name.text, sizeof name.text, "SIG%s", names[signal]);
    else if (signal > SIGRTMIN)
        snprintf(name.text, sizeof name.text, "SIGRTMIN+%d", signal - SIGRTMIN);
    else if (signal != SIGRTMIN)
        snprintf(name.text, sizeof name.text, "SIG%d", signal);
    return name;
}

static sigset_t block(const int *signals, size_t count)
{
    struct sigaction action;
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < count; i++) {
        sigaction(signals[i], NULL, &action);
        if (signals[i] != SIGHUP || action.sa_handler != SIG_IGN) /* as under nohup */
            sigaddset(&set, signals[i]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

int divert(const int *signals, size_t count)
{
    sigset_t set = block(signals, count);

    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

int take_signal(int fd)
{
    struct signalfd_siginfo signal;

    return read(fd, &signal, sizeof signal) == sizeof signal ? (int)signal.ssi_signo : 0;
}

void block_node_signals(void)
{
    static const int blocked[] = {SIGTERM, SIGINT,  SIGHUP,  SIGQUIT, SIGUSR1,
                                  SIGUSR2, SIGPIPE, SIGXCPU, SIGALRM};

    block(blocked, COUNT_OF(blocked));
}
