/* This runs in someone else's debugger. It has no thread, no signal handler and no lasting child,
 * and it never exits. */
#include "frontend/client.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/node_info.h"

enum {
    SILENCE_SECONDS = 60 /* for the agent to show that it runs, unless CTI_AGENT_TIMEOUT is set */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int control = -1;
static pid_t owner; /* a forked child has our descriptors, but not our agent */
static char own_directory[PATH_MAX];
static _Thread_local int cancel_fd = -1;

/* Off the standard streams, which a tool may have closed and will then write to. */
static int above_streams(int fd)
{
    if (fd < 0 || fd > CONTROL_FD)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, CONTROL_FD + 1);
    close(fd);
    return moved;
}

static int make_pair(int type, int *ours, int *theirs)
{
    int pair[2];

    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair) < 0)
        return failure("cannot make a socket: %m");
    *ours = above_streams(pair[0]);
    *theirs = above_streams(pair[1]);
    return *ours < 0 || *theirs < 0 ? failure("cannot make a socket: %m") : 0;
}

static void limit_waits(int socket, int seconds)
{
    struct timeval limit = {.tv_sec = seconds};

    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

/* However often the tool's signals interrupt it. */
static int poll_second(struct pollfd *fds, size_t count)
{
    struct timespec left = {.tv_sec = 1};

    /* The system call counts LEFT down, which the library's ppoll hides. */
    return (int)TEMP_FAILURE_RETRY(syscall(SYS_ppoll, fds, count, &left, NULL, 0));
}

/* It forks and leaves at once. The status is not needed, so the tool may have taken it. */
static void await_first_process(pid_t pid, int limit)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    struct pollfd ended = {.fd = process, .events = POLLIN};

    for (int seconds = 0; process >= 0 && seconds < limit && poll_second(&ended, 1) == 0; seconds++)
        syscall(SYS_pidfd_send_signal, process, SIGCONT, NULL, 0);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, process < 0 ? 0 : WNOHANG));
}

/* The tool's preloads are for the tool and its job. */
static char **agent_environment(void)
{
    size_t count = 0, kept = 0;

    while (environ && environ[count])
        count++;
    char **env = allocated(calloc(count + 1, sizeof *env));
    for (size_t i = 0; env && i < count; i++)
        if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            env[kept++] = environ[i];
    return env;
}

static int spawn_agent(const char *path, int socket, int limit)
{
    AUTO_FREE char **env = agent_environment();
    char tool[16];
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    pid_t pid;

    if (!env)
        return -1;
    sprintf(tool, "%d", getpid());
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, CONTROL_FD);
    for (int fd = 0; fd < CONTROL_FD; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int cause =
        posix_spawn(&pid, path, &actions, &attributes, (char *[]){(char *)path, tool, NULL}, env);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (cause)
        return failure("cannot start %s: %s; is the installation whole?", path, strerror(cause));

    await_first_process(pid, limit);
    return 0;
}

static int start_agent(int limit)
{
    const char *prefix = getenv(CTI_BASE_DIR_ENV_VAR);
    char path[2 * PATH_MAX];
    AUTO_CLOSE int ours = -1, theirs = -1;

    if (getenv(NODE_INFO_VARIABLE))
        return failure("the front-end calls are not for tool daemons");
    snprintf(path, sizeof path, "%s/" CTI_LIBEXEC "/cti-agent", prefix ? prefix : "");
    if (!prefix || access(path, X_OK) < 0)
        snprintf(path, sizeof path, "%s/../" CTI_LIBEXEC "/cti-agent", own_directory);
    if (make_pair(SOCK_SEQPACKET, &ours, &theirs) < 0 || spawn_agent(path, theirs, limit) < 0)
        return -1;
    limit_waits(ours, limit);
    control = ours;
    ours = -1;
    owner = getpid();
    return 0;
}

static int control_socket(int limit)
{
    pthread_mutex_lock(&lock);
    int fd = owner == getpid() || start_agent(limit) == 0 ? control : -1;
    pthread_mutex_unlock(&lock);
    return fd;
}

static void reset_lock(void)
{
    pthread_mutex_init(&lock, NULL);
}

/* Now, since the path that we were loaded by may be relative. */
__attribute__((constructor)) static void find_self(void)
{
    Dl_info self;

    if (dladdr(&control, &self) && realpath(self.dli_fname, own_directory))
        *strrchr(own_directory, '/') = 0;
    pthread_atfork(NULL, NULL, reset_lock);
}

static int silence_limit(void)
{
    const char *text = getenv("CTI_AGENT_TIMEOUT");
    char *end;
    long seconds = text && *text ? strtol(text, &end, 10) : SILENCE_SECONDS;

    if (text && *text && (*end || seconds < 1 || seconds > INT_MAX))
        return failure("CTI_AGENT_TIMEOUT must be whole seconds, from 1 up, and not '%s'", text);
    return (int)seconds;
}

/* A call with no request. The socket polls readable once the agent has taken it. */
static int ping(void)
{
    AUTO_CLOSE int theirs = -1;
    int ours = -1;

    if (make_pair(SOCK_STREAM, &ours, &theirs) < 0 || shutdown(ours, SHUT_WR) < 0 ||
        descriptors_send(control, "", 1, &theirs, 1) < 0)
        close_descriptor(&ours);
    return ours;
}

/* Waits for as long as the agent shows that it runs, for SOCKET to be readable; -1 with EAGAIN if
 * it does not. Asks for the call to be cancelled once CANCEL is readable. Seconds are counted and
 * not read from a clock, so that a suspension of both processes is no silence. */
static int await_agent(int socket, int cancel, int limit)
{
    struct pollfd fds[] = {{socket, POLLIN, 0}, {cancel, POLLIN, 0}, {-1, POLLIN, 0}};
    int *pong = &fds[2].fd, silence = 0;

    while (!fds[0].revents && silence <= limit) {
        if (poll_second(fds, COUNT_OF(fds)) == 0) {
            *pong = *pong < 0 ? ping() : *pong;
            silence++;
        }
        if (fds[1].revents && !fds[0].revents) {
            frame_send(socket, &(struct writer){0});
            fds[1].fd = -1;
        }
        if (fds[2].revents) {
            close_descriptor(pong);
            silence = 0;
        }
    }
    close_descriptor(pong);
    errno = EAGAIN;
    return fds[0].revents ? 0 : -1;
}

/* The agent would notice our end by itself. This is so that all is gone by the time we are. */
__attribute__((destructor)) static void dismiss_agent(void)
{
    struct pollfd gone = {.fd = control, .events = POLLIN};
    int limit = silence_limit() < 0 ? SILENCE_SECONDS : silence_limit();

    if (owner != getpid())
        return;
    AUTO_CLOSE int pong = ping();
    shutdown(control, SHUT_WR);
    if (pong < 0 || await_agent(pong, -1, limit) < 0)
        return;
    /* Each further shutdown continues an agent that has been stopped since. */
    for (long seconds = 0; seconds < 2L * limit && poll_second(&gone, 1) == 0; seconds++)
        shutdown(control, SHUT_WR);
}

void cti_setCancelDescriptor(int fd)
{
    cancel_fd = fd;
}

struct call call_begin(enum call_number number)
{
    struct call call = {.results = reader_of(NULL, 0)};

    put_u32(&call.request, number);
    if (number < CALLS_WITH_CONTEXT) {
        AUTO_FREE char *directory = getcwd(NULL, 0);
        put_u32(&call.request, strcmp(cti_getAttribute(CTI_DEBUG), "1") == 0);
        put_text(&call.request, cti_getAttribute(CTI_LOG_DIR));
        put_u32(&call.request, strcmp(cti_getAttribute(CTI_ATTR_STAGE_DEPENDENCIES), "1") == 0);
        put_text(&call.request, directory ? directory : "/");
        put_strv(&call.request, environ);
    }
    return call;
}

void call_clear(struct call *call)
{
    writer_clear(&call->request);
    writer_clear(&call->reply);
}

int call_make(struct call *call)
{
    bool cancellable = call->cancellable && cancel_fd >= 0;
    AUTO_CLOSE int ours = -1, theirs = -1;

    if (call->request.failed)
        return failure("the call's arguments are too large");
    if (cancellable && poll(&(struct pollfd){.fd = cancel_fd, .events = POLLIN}, 1, 0) == 1)
        return failure("cancelled");
    int limit = silence_limit(), agent = limit < 0 ? -1 : control_socket(limit);
    if (agent < 0 || make_pair(SOCK_STREAM, &ours, &theirs) < 0)
        return -1;
    limit_waits(ours, limit);

    int fds[] = {theirs, call->fds[0], call->fds[1], call->fds[2]};
    long sent = descriptors_send(agent, "", 1, fds, 1 + call->fd_count);
    close_descriptor(&theirs);
    if (sent < 0 && errno == EBADF)
        return failure("a descriptor that was passed is not open");
    call->unanswered = sent > 0;
    if (sent <= 0 || frame_send(ours, &call->request) < 0 ||
        await_agent(ours, cancellable ? cancel_fd : -1, limit) < 0 ||
        frame_receive(ours, &call->reply) < 0)
        return errno == EAGAIN
                   ? failure(
                         "cti-agent, the process that owns this tool's jobs, has not run for %d "
                         "s; if it is not frozen or traced, raise CTI_AGENT_TIMEOUT",
                         limit)
                   : failure("lost cti-agent, the process that owns this tool's jobs: %m");

    call->unanswered = false;
    call->results = reader_of(call->reply.data, call->reply.size);
    const char *error = get_text(&call->results);
    return *error ? failure("%s", error) : 0;
}

int call_for_status(struct call *call)
{
    return call_make(call) < 0;
}

int64_t call_for_id(struct call *call)
{
    return call_make(call) < 0 ? 0 : (int64_t)get_u64(&call->results);
}

char *call_for_text(struct call *call)
{
    return call_make(call) < 0 ? NULL : allocated(strdup(get_text(&call->results)));
}

int call_for_descriptor(struct call *call)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (fd < 0)
        return failure("cannot make a descriptor: %m");
    call->fds[call->fd_count++] = fd;
    if (call_make(call) < 0)
        close_descriptor(&fd);
    return fd;
}

int call_for_end(struct call *call, double seconds, int *status)
{
    put_double(&call->request, seconds);
    call->cancellable = true;
    if (call_make(call) < 0)
        return 1;
    if (!get_u32(&call->results))
        return 2;
    if (status)
        *status = (int)get_u32(&call->results);
    return 0;
}

int handle_is_valid(enum handle_kind kind, int64_t id)
{
    CALL(call, CALL_IS_VALID);
    put_u32(&call.request, kind);
    put_u64(&call.request, (uint64_t)id);
    return id > 0 && call_make(&call) == 0 && get_u32(&call.results);
}

bool is_present(const void *pointer, const char *what)
{
    if (!pointer)
        error_set("no %s was given", what);
    return pointer;
}

bool is_given(const char *text, const char *what)
{
    return is_present(text && *text ? text : NULL, what);
}

void *allocated(void *memory)
{
    if (!memory)
        error_set("out of memory");
    return memory;
}
