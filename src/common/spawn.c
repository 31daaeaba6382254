#include "common/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files.h"
#include "common/proc.h"
#include "common/strv.h"

static struct rlimit original_descriptors;

void spawn_raise_descriptor_limit(void)
{
    getrlimit(RLIMIT_NOFILE, &original_descriptors);
    rlim_t most = original_descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
}

static void take_limits(pid_t from)
{
    if (original_descriptors.rlim_max)
        setrlimit(RLIMIT_NOFILE, &original_descriptors);
    for (int resource = 0; from && resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        if (prlimit(from, resource, NULL, &limit) == 0)
            setrlimit(resource, &limit);
    }
}

static int umask_of(pid_t pid)
{
    AUTO_FREE char *status = pid ? proc_read(pid, "status", NULL) : NULL;
    const char *line = status ? strstr(status, "\nUmask:") : NULL;
    return line ? (int)strtol(line + strlen("\nUmask:"), NULL, 8) : -1;
}

/* Leaves LINE, which it may move, as the only descriptor that closes on exec. */
static int place_descriptors(const int *wanted, int *line)
{
    int copies[SPAWN_DESCRIPTORS], moved = fcntl(*line, F_DUPFD_CLOEXEC, SPAWN_DESCRIPTORS);

    if (moved < 0)
        return -1;
    *line = moved;
    for (int fd = 0; fd < SPAWN_DESCRIPTORS; fd++)
        if ((copies[fd] = fcntl(wanted[fd], F_DUPFD, SPAWN_DESCRIPTORS)) < 0)
            return -1;
    for (int fd = 0; fd < SPAWN_DESCRIPTORS; fd++) {
        if (fd > STDERR_FILENO && !wanted[fd])
            close(fd);
        else if (dup2(copies[fd], fd) < 0)
            return -1;
    }
    if (*line != SPAWN_DESCRIPTORS && dup3(*line, SPAWN_DESCRIPTORS, O_CLOEXEC) < 0)
        return -1;
    *line = SPAWN_DESCRIPTORS;
    closefrom(SPAWN_DESCRIPTORS + 1);
    return 0;
}

static int prepare_child(const struct spawn *how, pid_t parent, int mask, int *line)
{
    char go;

    /* Not through libc, which refuses the two signals that its own posix_spawn leaves ignored. */
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, &(struct sigaction){0}, NULL, NSIG / 8);
    if (how->new_session)
        setsid();
    if (how->tracer)
        prctl(PR_SET_PTRACER, how->tracer); /* which fails where there is no Yama */
    if (how->parent_death_signal &&
        (prctl(PR_SET_PDEATHSIG, how->parent_death_signal) < 0 || getppid() != parent))
        return -1;
    if (place_descriptors(how->fds, line) < 0 || (how->directory && chdir(how->directory) < 0))
        return -1;
    take_limits(how->limits_from);
    if (mask >= 0)
        umask((mode_t)mask);
    if (how->before_exec && read(*line, &go, 1) != 1)
        return -1;

    sigset_t blocked;
    sigemptyset(&blocked);
    if (how->blocked_signal)
        sigaddset(&blocked, how->blocked_signal);
    return sigprocmask(SIG_SETMASK, &blocked, NULL);
}

static pid_t fork_and_exec(const struct spawn *how, const char *program, int line)
{
    sigset_t all, before;
    pid_t parent = getpid();
    int mask = umask_of(how->limits_from);

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    if (child == 0) {
        /* execvpe, though the path is known: it hands a script with no #! line to the shell. */
        if (prepare_child(how, parent, mask, &line) == 0)
            execvpe(program, how->argv, how->env ? how->env : (char *[]){NULL});
        file_write_all(line, &errno, sizeof errno);
        _exit(127);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return child;
}

pid_t spawn(const struct spawn *how)
{
    if (how->directory && access(how->directory, X_OK) < 0)
        return failure("cannot enter %s: %m", how->directory);

    const char *name = how->argv[0];
    AUTO_FREE char *program =
        path_search(name, env_get(how->env, "PATH"), how->directory ? how->directory : ".", X_OK);
    int line[2], cause = 0;
    if (!program)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) < 0)
        return failure("cannot start %s: %m", name);

    AUTO_CLOSE int ours = line[0];
    pid_t child = fork_and_exec(how, program, line[1]);
    close_descriptor(&line[1]);
    if (child < 0)
        return failure("cannot start %s: %m", name);

    if (how->before_exec && how->before_exec(child, how->context) < 0) {
        cause = errno;
    } else {
        if (how->before_exec)
            send(ours, "", 1, MSG_NOSIGNAL);
        if (TEMP_FAILURE_RETRY(read(ours, &cause, sizeof cause)) != sizeof cause)
            return child;
        error_set("cannot run %s: %s", name,
                  cause == ENOENT ? "its loader or interpreter is missing; in a script, check the "
                                    "#! line, which must not end in CR"
                                  : strerror(cause));
    }
    kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL));
    errno = cause;
    return -1;
}
