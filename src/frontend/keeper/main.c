#include "frontend/keeper/keeper.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/proc.h"

enum {
    INPUT,
    OUTPUT,
    AGENT,
    LAUNCHER,
    WATCHED
};

static struct pollfd fds[WATCHED] = {{STDIN_FILENO, POLLIN, 0},
                                     {STDOUT_FILENO, POLLOUT, 0},
                                     {KEEPER_AGENT_FD, POLLIN, 0},
                                     {KEEPER_LAUNCHER_FD, POLLIN, 0}};
static bool input_open = true, copying = true, guarding = true;

/* No more than a pipe takes without blocking, so that a slow reader never keeps us from our guard.
 */
static char block[PIPE_BUF];
static long filled, passed;

static void take_input(void)
{
    passed = 0;
    filled = read(STDIN_FILENO, block, sizeof block);
    input_open = filled > 0;
    if (filled > 0 && copying)
        send(KEEPER_AGENT_FD, block, (size_t)filled, MSG_DONTWAIT);
}

static void pass_output(void)
{
    long written = write(STDOUT_FILENO, block + passed, (size_t)(filled - passed));
    if (written >= 0)
        passed += written;
    else if (errno != EAGAIN)
        passed = filled; /* nobody reads it any more */
}

static void take_order(void)
{
    char order;

    if (read(KEEPER_AGENT_FD, &order, 1) == 1) {
        copying = false;
        guarding &= order != KEEPER_LET_GO;
        return;
    }
    fds[AGENT].fd = -1;
    if (guarding) {
        proc_signal(KEEPER_LAUNCHER_FD, SIGTERM);
        proc_signal(KEEPER_LAUNCHER_FD, SIGCONT);
    }
    guarding = false;
}

static bool input_is_empty(void)
{
    int waiting = 0;
    return passed >= filled && (ioctl(STDIN_FILENO, FIONREAD, &waiting) < 0 || waiting == 0);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    while (input_open || (guarding && fds[LAUNCHER].fd >= 0)) {
        fds[INPUT].fd = input_open && passed >= filled ? STDIN_FILENO : -1;
        fds[OUTPUT].fd = passed < filled ? STDOUT_FILENO : -1;
        if (poll(fds, WATCHED, -1) < 0)
            continue;
        if (fds[AGENT].revents)
            take_order();
        if (fds[INPUT].revents)
            take_input();
        if (fds[OUTPUT].revents)
            pass_output();
        if (fds[LAUNCHER].revents)
            fds[LAUNCHER].fd = -1;
        if (fds[LAUNCHER].fd < 0 && input_is_empty())
            shutdown(KEEPER_AGENT_FD, SHUT_WR);
    }
    return 0;
}
