#include "common/child.h"

#include <signal.h>
#include <sys/wait.h>

#include "common/memory.h"
#include "common/proc.h"
#include "common/task.h"

static LIST_HEAD(, child) living;

static struct child *find(pid_t pid)
{
    struct child *child;
    LIST_FOREACH (child, &living, list)
        if (child->pid == pid)
            return child;
    return NULL;
}

static struct child *find_or_add(pid_t pid)
{
    struct child *child = find(pid);
    if (!child) {
        child = xcalloc(1, sizeof *child);
        child->pid = pid;
        LIST_INSERT_HEAD(&living, child, list);
    }
    return child;
}

static void collect(evutil_socket_t signal, short what, void *context)
{
    (void)signal, (void)what, (void)context;
    pid_t pid;
    int status;

    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        /* A new thread of a tracee can stop before its tracer has heard of it. */
        struct child *child = find_or_add(pid);
        if (WIFSTOPPED(status)) {
            child->stop = status;
            continue;
        }
        LIST_REMOVE(child, list);
        child->ended = true;
        child->status = status;
        child->stop = 0;
        if (!child->users)
            free(child);
    }
}

static void start_collecting(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    watch_signal(SIGCHLD, collect, NULL);
    raise(SIGCHLD); /* for what happened before */
}

struct child *child_watch(pid_t pid)
{
    start_collecting();
    struct child *child = find_or_add(pid);
    child->users++;
    return child;
}

struct child *child_spawn(const struct spawn *how)
{
    pid_t pid = spawn(how);
    return pid < 0 ? NULL : child_watch(pid);
}

void child_release(struct child *child)
{
    if (!child || --child->users > 0)
        return;
    if (!child->ended)
        LIST_REMOVE(child, list);
    free(child);
}

void child_signal(const struct child *child, int signal)
{
    if (!child->ended)
        kill(child->pid, signal);
}

void child_continue(const struct child *child)
{
    struct proc_status status;

    if (proc_status(child->pid, &status) == 0 && status.state == 'T')
        child_signal(child, SIGCONT);
}

bool child_terminate(const struct child *child, double deadline)
{
    child_signal(child, SIGTERM);
    child_continue(child);
    return AWAIT(child->ended, deadline);
}
