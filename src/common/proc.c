#include "common/proc.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files.h"
#include "common/strv.h"

void pid_list_clear(struct pid_list *list)
{
    free(list->pids);
    *list = (struct pid_list){0};
}

char *proc_read(pid_t pid, const char *name, size_t *size)
{
    AUTO_FREE char *path = xformat("/proc/%d/%s", pid, name);
    KEEP_FAILURE;

    return file_read(path, size);
}

uint64_t proc_auxiliary_value(pid_t pid, uint64_t type)
{
    size_t size = 0;
    AUTO_FREE Elf64_auxv_t *entries = (Elf64_auxv_t *)proc_read(pid, "auxv", &size);

    for (size_t i = 0; entries && i < size / sizeof *entries; i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

int proc_status(pid_t pid, struct proc_status *status)
{
    static const unsigned FORKED_NO_EXEC = 0x40; /* the kernel's PF_FORKNOEXEC */
    AUTO_FREE char *line = proc_read(pid, "stat", NULL);
    /* The name before the state may hold any character. */
    AUTO_STRV char **fields = strv_split(line ? strrchr(line, ')') : NULL, ") ");

    if (strv_count(fields) < 32)
        return -1;
    *status = (struct proc_status){.state = fields[0][0],
                                   .parent = (pid_t)strtol(fields[1], NULL, 10),
                                   .session = (pid_t)strtol(fields[3], NULL, 10),
                                   .only_forked = strtoul(fields[6], NULL, 10) & FORKED_NO_EXEC,
                                   .started = strtoull(fields[19], NULL, 10),
                                   .stack_start = strtoull(fields[25], NULL, 10),
                                   .pages = strtoull(fields[21], NULL, 10),
                                   .ignored = strtoull(fields[30], NULL, 10),
                                   .caught = strtoull(fields[31], NULL, 10)};
    for (int i = 11; i <= 14; i++)
        status->ticks += strtoull(fields[i], NULL, 10);
    return 0;
}

int proc_call(pid_t tid, struct proc_call *call)
{
    AUTO_FREE char *line = proc_read(tid, "syscall", NULL);
    AUTO_STRV char **words = strv_split(line, " \n");
    size_t count = strv_count(words);

    *call = (struct proc_call){.number = -1};
    /* It says "running", or the number, the arguments if it is in a call, and two registers. */
    if (count >= 3) {
        call->sp = strtoull(words[count - 2], NULL, 16);
        call->pc = strtoull(words[count - 1], NULL, 16);
    }
    if (count == COUNT_OF(call->arguments) + 3) {
        call->number = strtol(words[0], NULL, 10);
        for (size_t i = 0; i < COUNT_OF(call->arguments); i++)
            call->arguments[i] = strtoull(words[i + 1], NULL, 16);
    }
    return line ? 0 : -1;
}

pid_t proc_inner_pid(pid_t pid)
{
    AUTO_FREE char *status = proc_read(pid, "status", NULL);
    char *line = status ? strstr(status, "\nNSpid:\t") : NULL;

    if (!line)
        return status ? pid : INT_MAX;
    *strchrnul(line + 1, '\n') = 0;
    return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}

char *proc_executable(pid_t pid)
{
    AUTO_FREE char *link = xformat("/proc/%d/exe", pid);
    char path[PATH_MAX];
    long length = readlink(link, path, sizeof path);

    return length < 0 ? NULL : xstrndup(path, (size_t)length);
}

static char **read_strings(pid_t pid, const char *name)
{
    size_t size, count = 0;
    AUTO_FREE char *data = proc_read(pid, name, &size);
    char **list = NULL;

    if (!data)
        return NULL;
    for (const char *at = data; at < data + size; at += strlen(at) + 1)
        *APPEND(list, count) = xstrdup(at);
    *APPEND(list, count) = NULL;
    return list;
}

char **proc_arguments(pid_t pid)
{
    return read_strings(pid, "cmdline");
}

char **proc_environment(pid_t pid)
{
    return read_strings(pid, "environ");
}

bool proc_is_named(pid_t pid, const char *name)
{
    AUTO_FREE char *executable = proc_executable(pid);
    if (executable && strcmp(basename(executable), name) == 0)
        return true;

    /* The kernel cuts this name, which for a script is the script's. */
    AUTO_FREE char *line = proc_read(pid, "comm", NULL);
    AUTO_FREE char *expected = xformat("%.15s\n", name);
    return line && strcmp(line, expected) == 0;
}

static struct pid_list numbered_entries(const char *path, bool owned_only)
{
    struct pid_list list = {0};
    DIR *directory = opendir(path);
    uid_t user = getuid();

    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct stat status;
        if (pid > 0 && (!owned_only || (fstatat(dirfd(directory), entry->d_name, &status, 0) == 0 &&
                                        status.st_uid == user)))
            *APPEND(list.pids, list.count) = pid;
    }
    if (directory)
        closedir(directory);
    return list;
}

struct pid_list proc_owned(void)
{
    return numbered_entries("/proc", true);
}

static void add_children(struct pid_list *list, pid_t pid)
{
    AUTO_FREE char *tasks = xformat("/proc/%d/task", pid);
    AUTO_PIDS struct pid_list threads = numbered_entries(tasks, false);

    for (size_t i = 0; i < threads.count; i++) {
        AUTO_FREE char *name = xformat("task/%d/children", threads.pids[i]);
        AUTO_FREE char *text = proc_read(pid, name, NULL);
        pid_t child;
        for (char *at = text; at && (child = (pid_t)strtol(at, &at, 10)) > 0;)
            *APPEND(list->pids, list->count) = child;
    }
}

struct pid_list proc_children(pid_t pid)
{
    struct pid_list list = {0};
    add_children(&list, pid);
    return list;
}

struct pid_list proc_descendants(pid_t pid)
{
    struct pid_list list = proc_children(pid);
    for (size_t i = 0; i < list.count; i++)
        add_children(&list, list.pids[i]);
    return list;
}

struct pid_list proc_descriptors(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/fd", pid);
    return numbered_entries(path, false);
}

int proc_copy_descriptor(int pidfd, int number)
{
    return (int)syscall(SYS_pidfd_getfd, pidfd, number, 0);
}

int proc_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

int proc_signal(int pidfd, int signal)
{
    return (int)syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

bool proc_ended(int pidfd)
{
    return pidfd < 0 || poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) == 1;
}

void proc_continue_on_input(pid_t pid, int fd)
{
    fcntl(fd, F_SETSIG, SIGCONT);
    fcntl(fd, F_SETOWN, pid);
    fcntl(fd, F_SETFL, O_ASYNC);
}

void proc_kill_descendants(void)
{
    /* Only children are signalled, whose pids cannot be reused before we collect them. Their own
     * children become ours as they die. */
    for (bool any = true; any;) {
        AUTO_PIDS struct pid_list children = proc_children(getpid());
        any = false;
        for (size_t i = 0; i < children.count; i++)
            if (kill(children.pids[i], SIGKILL) == 0)
                any = true;
        if (any)
            TEMP_FAILURE_RETRY(waitpid(-1, NULL, __WALL));
        while (waitpid(-1, NULL, __WALL | WNOHANG) > 0)
            any = true;
    }
}

int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
