#include "frontend/agent/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/log.h"
#include "common/proc.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/keeper/keeper.h"
#include "frontend/wlm/wlm.h"

enum {
    OUTPUT_SECONDS = 1,
    NOTICE_SECONDS = 3,
    TERMINATE_SECONDS = 10
};

char *launch_preload(const struct job *job, const struct launch *launch)
{
    if (job->gate_path)
        return xformat("%s%s%s", job->gate_path, *launch->preload ? ":" : "", launch->preload);
    return *launch->preload ? xstrdup(launch->preload) : NULL;
}

/* Both streams into one file or pipe must keep their order, so they take the same way. */
static bool streams_are_one(const struct launch *launch)
{
    struct stat out, err;
    return fstat(launch->out, &out) == 0 && fstat(launch->err, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino && !S_ISCHR(out.st_mode);
}

static int start_keeper(struct launcher *launcher, pid_t pid, int from, int to)
{
    AUTO_FREE char *program = installed_path("cti-keeper");
    AUTO_CLOSE int pidfd = proc_open(pid);
    int line[2];

    if (pidfd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) < 0)
        return failure("cannot watch the launcher: %m");
    pid_t keeper = spawn(&(struct spawn){
        .argv = STRV(program),
        .env = environ,
        .fds = {from, to, 0, [KEEPER_AGENT_FD] = line[1], [KEEPER_LAUNCHER_FD] = pidfd},
        .new_session = true});
    close(line[1]);
    launcher->keeper = line[0];
    capture_start(&launcher->words, fcntl(line[0], F_DUPFD_CLOEXEC, 0));
    return keeper < 0 ? -1 : 0;
}

struct birth {
    struct launcher *launcher;
    const struct launch *launch;
    int errors;
};

/* The keeper comes first, so that the launcher never runs with nobody to end it. */
static int before_exec(pid_t pid, void *context)
{
    const struct birth *birth = context;
    const struct launch *launch = birth->launch;

    if (launch->before_exec && launch->before_exec(pid, launch->context) < 0)
        return -1;
    return start_keeper(birth->launcher, pid, birth->errors, launch->err);
}

int launcher_start(struct job *job, struct launch *launch)
{
    AUTO_STRV char **argv = strv_copy(launch->launcher);
    int errors[2];

    strv_extend(&argv, launch->arguments);
    AUTO_FREE char *line = strv_join(argv, " ");
    log_debug("launching %s", line);
    if (pipe2(errors, O_CLOEXEC) < 0)
        return failure("cannot make a pipe: %m");
    AUTO_CLOSE int from = errors[0], into = errors[1];

    struct launcher *launcher = xcalloc(1, sizeof *launcher);
    launcher->name = xstrdup(basename(launch->launcher[strv_count(launch->launcher) - 1]));
    launcher->keeper = -1;
    launcher->child = child_spawn(&(struct spawn){
        .argv = argv,
        .env = launch->env,
        .directory = launch->directory,
        .fds = {launch->in, streams_are_one(launch) ? into : launch->out, into, launch->extra_fd},
        .new_session = true,
        .limits_from = tool_pid,
        .before_exec = before_exec,
        .context = &(struct birth){launcher, launch, from}});
    if (!launcher->child) {
        if (errno != EPERM)
            launch->status = errno == ENOENT ? 127 : 126;
        launcher_destroy(launcher);
        return -1;
    }
    job->launcher = launcher;
    return 0;
}

static void order(const struct launcher *launcher, enum keeper_order what)
{
    send(launcher->keeper, &(char){(char)what}, 1, MSG_NOSIGNAL);
}

void launcher_stop_listening(struct launcher *launcher)
{
    order(launcher, KEEPER_STOP_COPYING);
}

void launcher_hasten_output(const struct launcher *launcher)
{
    AUTO_CLOSE int pidfd = launcher->child->ended ? -1 : proc_open(launcher->child->pid);
    AUTO_PIDS struct pid_list numbers = proc_descriptors(launcher->child->pid);

    for (size_t i = 0; pidfd >= 0 && i < numbers.count; i++) {
        AUTO_CLOSE int fd =
            numbers.pids[i] > STDERR_FILENO ? proc_copy_descriptor(pidfd, numbers.pids[i]) : -1;
        setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    }
}

void launcher_await_output(struct launcher *launcher)
{
    if (launcher->child->ended)
        AWAIT(!launcher->words.watch, now() + OUTPUT_SECONDS);
}

void launcher_end(struct job *job, bool ranks_gone)
{
    const struct child *child = job->launcher->child;

    child_continue(child);
    bool ended = AWAIT(child->ended, now() + (ranks_gone ? NOTICE_SECONDS : 0)) ||
                 child_terminate(child, now() + TERMINATE_SECONDS);
    /* A launcher that was killed has not told its manager. */
    if (job->id && job->wlm->cancel && (!ended || WIFSIGNALED(child->status)))
        job->wlm->cancel(job);
    if (!ended && !AWAIT(child->ended, now() + TERMINATE_SECONDS) && !task_cancelled()) {
        child_signal(child, SIGKILL);
        AWAIT(child->ended, now() + TERMINATE_SECONDS);
    }
    if (!job->id && job->wlm->cancel_unnamed && child->ended && WIFSIGNALED(child->status))
        job->wlm->cancel_unnamed(job);
    launcher_await_output(job->launcher);
}

void launcher_add_words(struct job *job, char **message)
{
    AUTO_FREE char *words = capture_words(&job->launcher->words);
    AUTO_FREE char *first = *message;

    *message = *words && strcmp(first, "cancelled") != 0
                   ? xformat("%s. %s said: %s", first, job->launcher->name, words)
                   : xstrdup(first);
}

void launcher_destroy(struct launcher *launcher)
{
    if (!launcher)
        return;
    order(launcher, KEEPER_LET_GO);
    close_descriptor(&launcher->keeper);
    capture_clear(&launcher->words);
    child_release(launcher->child);
    free(launcher->name);
    free(launcher);
}
