#include "cli/probe/procfs.h"

#include <dirent.h>
#include <string.h>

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

struct pid_list family_of(pid_t pid)
{
    AUTO_PIDS struct pid_list descendants = proc_descendants(pid);
    struct pid_list family = {0};

    *APPEND(family.pids, family.count) = pid;
    for (size_t i = 0; i < descendants.count; i++)
        *APPEND(family.pids, family.count) = descendants.pids[i];
    return family;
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
