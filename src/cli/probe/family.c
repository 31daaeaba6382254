#include "cli/probe/family.h"

#include <unistd.h>

#include "cli/shared/procfs.h"
#include "common/strv.h"
#include "daemon/gate/programs.h"

struct untraced {
    const struct rank *rank;
    pid_t pid;
    int pidfd;
};

static struct untraced *untraced;
static size_t untraced_count;

static bool is_member(const struct pid_list *family, pid_t pid)
{
    for (size_t i = 0; i < family->count; i++)
        if (family->pids[i] == pid)
            return true;
    return false;
}

static void add_with_descendants(struct pid_list *family, pid_t pid)
{
    if (is_member(family, pid))
        return;
    AUTO_PIDS struct pid_list descendants = proc_descendants(pid);
    *APPEND(family->pids, family->count) = pid;
    for (size_t i = 0; i < descendants.count; i++)
        if (!is_member(family, descendants.pids[i]))
            *APPEND(family->pids, family->count) = descendants.pids[i];
}

struct pid_list family_of(const struct rank *rank)
{
    struct pid_list family = {0};

    if (!rank_has_ended(rank))
        add_with_descendants(&family, rank->pid);
    for (struct process *at = tracer_first_process(); at; at = LIST_NEXT(at, list))
        if (at->rank == rank && at->pid != rank->pid)
            add_with_descendants(&family, at->pid);
    for (size_t i = 0; i < untraced_count; i++)
        if (untraced[i].rank == rank && !proc_ended(untraced[i].pidfd))
            add_with_descendants(&family, untraced[i].pid);
    return family;
}

/* The place of one that has ended, or else a new one. */
static struct untraced *vacant_place(void)
{
    for (size_t i = 0; i < untraced_count; i++) {
        if (proc_ended(untraced[i].pidfd)) {
            close(untraced[i].pidfd);
            return &untraced[i];
        }
    }
    return APPEND(untraced, untraced_count);
}

void family_leave_untraced(struct process *process)
{
    int pidfd = process->pid == process->rank->pid ? -1 : proc_open(process->pid);

    if (pidfd >= 0)
        *vacant_place() = (struct untraced){process->rank, process->pid, pidfd};
    tracer_leave(process);
}

bool is_wrapper(pid_t pid)
{
    AUTO_FREE char *path = proc_executable(pid);

    return path && (program_is_shell(basename(path)) ||
                    strv_contains(STRV("time", "timeout", "xargs", "flock"), basename(path)));
}

struct pid_list processes_to_show(const struct pid_list *family)
{
    struct pid_list shown = {0};

    for (size_t i = 0; i < family->count; i++) {
        AUTO_PIDS struct pid_list children = {0};
        if (family->count > 1 && is_wrapper(family->pids[i]))
            children = proc_children(family->pids[i]);
        if (!children.count)
            *APPEND(shown.pids, shown.count) = family->pids[i];
    }
    return shown;
}
