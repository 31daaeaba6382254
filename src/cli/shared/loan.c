#include "cli/shared/loan.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/proc.h"

enum {
    WATCHER_ANSWER_SECONDS = 20,
    CALLER_SECONDS = 2 /* the watcher serves nobody else meanwhile */
};

pid_t tracer_of(pid_t pid)
{
    static const char label[] = "\nTracerPid:";
    AUTO_FREE char *status = proc_read(pid, "status", NULL);
    const char *line = status ? strstr(status, label) : NULL;

    return line ? (pid_t)strtol(line + strlen(label), NULL, 10) : 0;
}

/* An abstract name, which leaves no file behind. */
static struct sockaddr_un address_of_watcher(pid_t watcher)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "cti-watcher.%d", watcher);
    return address;
}

static void limit_waits(int socket, time_t seconds)
{
    struct timeval limit = {.tv_sec = seconds};

    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

/* The process at the other end, or 0 if it is another user's. */
static pid_t trusted_peer(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != geteuid())
        return 0;
    return peer.pid;
}

int watcher_call(pid_t watcher, const struct writer *request, struct writer *answer)
{
    struct sockaddr_un address = address_of_watcher(watcher);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    limit_waits(fd, WATCHER_ANSWER_SECONDS);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        trusted_peer(fd) != watcher || frame_send(fd, request) < 0 || frame_receive(fd, answer) < 0)
        close_descriptor(&fd);
    return fd;
}

int loan_take(pid_t pid)
{
    AUTO_WRITER struct writer request = {0}, answer = {0};
    pid_t tracer = tracer_of(pid);

    put_u32(&request, WATCHER_LEND);
    put_u32(&request, (uint32_t)pid);
    return tracer ? watcher_call(tracer, &request, &answer) : -1;
}

int watcher_listen(void)
{
    struct sockaddr_un address = address_of_watcher(getpid());
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0 &&
        (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0))
        close_descriptor(&fd);
    return fd;
}

int watcher_accept(int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    if (fd >= 0 && !trusted_peer(fd))
        close_descriptor(&fd);
    if (fd >= 0)
        limit_waits(fd, CALLER_SECONDS);
    return fd;
}
