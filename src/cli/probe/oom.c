#include "cli/probe/oom.h"

#include <string.h>
#include <unistd.h>

#include "cli/shared/procfs.h"
#include "common/files.h"
#include "common/strv.h"

struct oom_counter {
    char *path;
    uint64_t explained;
    struct oom_counter *next;
};

static struct oom_counter *counters;

/* The file NAME in GROUP, or in the nearest group above that has it. */
static char *find_upward(const char *mount, char *group, const char *name)
{
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        *end = '\0';
        char *path = xformat("%s%s/%s", mount, group, name);
        if (access(path, R_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

static char *counter_path(pid_t pid)
{
    AUTO_FREE char *text = proc_read(pid, "cgroup", NULL);
    AUTO_STRV char **lines = strv_split(text, "\n");
    char *path = NULL;

    for (char **line = lines; line && *line && !path; line++) {
        char *version_1 = strstr(*line, ":memory:");
        if (version_1)
            path = find_upward("/sys/fs/cgroup/memory", version_1 + strlen(":memory:"),
                               "memory.oom_control");
        else if (strncmp(*line, "0::", 3) == 0)
            path = find_upward("/sys/fs/cgroup", *line + 3, "memory.events");
    }
    return path;
}

static uint64_t count_kills(const char *path)
{
    static const char label[] = "\noom_kill ";
    AUTO_FREE char *text = file_read(path, NULL);
    const char *line = text ? strstr(text, label) : NULL;

    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

static struct oom_counter *find_counter(const char *path)
{
    struct oom_counter *counter = path ? counters : NULL;

    while (counter && strcmp(counter->path, path) != 0)
        counter = counter->next;
    return counter;
}

void oom_begin(struct rank *rank, pid_t pid)
{
    AUTO_FREE char *path = counter_path(pid);

    if (path && !find_counter(path)) {
        struct oom_counter *counter = xcalloc(1, sizeof *counter);
        *counter = (struct oom_counter){xstrdup(path), count_kills(path), counters};
        counters = counter;
    }
    if (pid == rank->pid)
        rank->oom_counter = find_counter(path);
}

void oom_note_size(const struct thread *thread)
{
    if (thread->process->bytes_when_killed)
        return;
    AUTO_FREE char *status = proc_read(thread->tid, "status", NULL);
    thread->process->bytes_when_killed = status_field(status, "VmRSS", 10) << 10;
}

void oom_explain(const struct process *process, json_t *event)
{
    struct rank *rank = process->rank;
    bool is_first = process->pid == rank->pid; /* which may have gone by now */
    AUTO_FREE char *path = is_first ? NULL : counter_path(process->pid);
    struct oom_counter *counter = is_first ? rank->oom_counter : find_counter(path);

    /* The kernel counts before it kills. */
    if (!counter || count_kills(counter->path) <= counter->explained)
        return;
    counter->explained++;
    rank->lost_memory |= is_first;
    json_object_set_new(event, "oom", json_true());
    if (process->bytes_when_killed)
        json_object_set_new(event, "memory_bytes",
                            json_integer((json_int_t)process->bytes_when_killed));
}
