#include "cli/shared/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "cli/shared/loan.h"
#include "cli/shared/protocol.h"
#include "common/files.h"
#include "common/strv.h"

struct pid_list threads_of(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/task", pid);
    DIR *directory = opendir(path);
    struct pid_list threads = {0};

    if (!directory)
        return threads;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_name[0] != '.')
            *APPEND(threads.pids, threads.count) = (pid_t)strtol(entry->d_name, NULL, 10);
    closedir(directory);
    return threads;
}

uint64_t status_field(const char *status, const char *name, int base)
{
    AUTO_FREE char *label = xformat("\n%s:", name);
    const char *line = status ? strstr(status, label) : NULL;

    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

char *proc_line(pid_t pid, const char *name)
{
    char *text = proc_read(pid, name, NULL);

    if (!text)
        return xstrdup("?");
    text[strcspn(text, "\n")] = '\0';
    return text;
}

char state_letter(pid_t tid)
{
    struct proc_status status;

    if (proc_status(tid, &status) < 0 || status.state == 'X')
        return 'Z';
    return status.state;
}

const char *state_name(pid_t pid)
{
    char letter = state_letter(pid);

    if (letter == 'Z') { /* the other threads may outlive the main one */
        AUTO_PIDS struct pid_list threads = threads_of(pid);
        if (threads.count > 1)
            letter = state_letter(threads.pids[1]);
    }
    switch (letter) {
    case 'R':
        return "running";
    case 'D':
        return "uninterruptible";
    case 'T':
        return "stopped";
    case 't':
        return "traced";
    case 'Z':
        return "exited";
    default:
        return "sleeping";
    }
}

bool executable_is_one_of(pid_t pid, char *const *names)
{
    AUTO_FREE char *path = proc_executable(pid);
    return path && strv_contains(names, basename(path));
}

int yama_scope(void)
{
    AUTO_FREE char *scope = file_read("/proc/sys/kernel/yama/ptrace_scope", NULL);
    return scope ? (int)strtol(scope, NULL, 10) : 0;
}

int explain_refusal(pid_t tid)
{
    pid_t tracer = tracer_of(tid);
    int scope = yama_scope();
    AUTO_FREE char *executable = proc_executable(tid);

    if (state_letter(tid) == 'Z') {
        errno = ESRCH;
        return failure("it has ended");
    }
    errno = EPERM;
    if (tracer) {
        AUTO_FREE char *name = proc_line(tracer, "comm");
        if (strcmp(name, PROBE_PROGRAM) == 0)
            return failure("cti run holds it, and cannot hand over a process that is already "
                           "exiting; `cti run --core DIR` saves one");
        return failure("it is already traced by %s; detach that first", name);
    }
    if (!executable)
        return failure("ptrace is refused, as the process is not dumpable: it is set-uid, or has "
                       "cleared PR_SET_DUMPABLE");
    if (scope)
        return failure(
            "ptrace is refused, as kernel.yama.ptrace_scope is %d; start the job with "
            "`cti run`, or with `cti gdb` to debug it, which need 1 or less, or have it set to 0",
            scope);
    return failure("ptrace is refused, by a seccomp filter or a security module");
}
