#include "daemon/discover.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "common/proc.h"
#include "common/strv.h"
#include "daemon/barrier.h"
#include "daemon/gate/programs.h"
#include "daemon/ranks.h"

struct candidate {
    uint32_t rank;
    pid_t pid;
    uint64_t started;
};

static bool in_same_directory(const char *a, const char *b)
{
    return a && b && basename(a) - a == basename(b) - b &&
           strncmp(a, b, (size_t)(basename(a) - a)) == 0;
}

static bool has_mark(char *const *env, const char *mark)
{
    size_t length = strlen(mark);

    if (!strchr(mark, '='))
        return in_same_directory(env_value(env, mark), getenv(mark));
    for (; *env; env++)
        if (strncmp(*env, mark, length) == 0 && (mark[length - 1] == '=' || !(*env)[length]))
            return true;
    return false;
}

static bool read_number(char *const *env, char *const *names, uint32_t *number)
{
    for (; *names; names++) {
        const char *value = env_value(env, *names);
        if (value) {
            *number = (uint32_t)strtoul(value, NULL, 10);
            return *number <= RANGESET_MAX;
        }
    }
    return false;
}

bool discover_number(char *const *env, uint32_t *rank)
{
    if (!read_number(env, node.job.probe.rank_variables, rank))
        return false;
    read_number(env, node.job.probe.size_variables, &job_size);
    return true;
}

static bool matches_probe(pid_t pid, uint32_t *rank)
{
    const struct rank_probe *probe = &node.job.probe;
    AUTO_STRV char **env = proc_environment(pid);

    for (char *const *mark = probe->marks; env && *mark; mark++)
        if (!has_mark(env, *mark))
            return false;
    return discover_number(env, rank);
}

static int by_age(const void *a, const void *b)
{
    const struct candidate *left = a, *right = b;
    if (left->started != right->started)
        return left->started < right->started ? -1 : 1;
    return left->pid - right->pid;
}

void discover_ranks(void)
{
    AUTO_PIDS struct pid_list owned = {0};
    AUTO_FREE struct candidate *found = NULL;
    size_t count = 0;

    if (!node.job.probe.marks[0])
        return;
    owned = proc_owned();
    for (size_t i = 0; i < owned.count; i++) {
        struct proc_status status;
        uint32_t rank, parent_rank;
        if (!matches_probe(owned.pids[i], &rank) || rank_find(rank) ||
            proc_status(owned.pids[i], &status) < 0 ||
            (matches_probe(status.parent, &parent_rank) && parent_rank == rank))
            continue;
        *APPEND(found, count) = (struct candidate){rank, owned.pids[i], status.started};
    }
    /* What a rank has left running in the background has its variables too, but is younger. */
    if (count)
        qsort(found, count, sizeof *found, by_age);
    for (size_t i = 0; i < count; i++)
        rank_add(found[i].rank, found[i].pid);
}

static bool is_wrapper(pid_t pid)
{
    AUTO_FREE char *executable = proc_executable(pid);
    return executable && program_is_wrapper(executable, node.job.wrapper);
}

static bool links_parallel_library(pid_t pid)
{
    AUTO_FREE char *maps = proc_read(pid, "maps", NULL);

    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));)
        if (library_is_parallel(line))
            return true;
    return false;
}

static bool input_status(pid_t pid, struct stat *status)
{
    AUTO_FREE char *path = xformat("/proc/%d/fd/0", pid);
    return stat(path, status) == 0;
}

/* A shell has what it starts in the background ignore SIGINT, and gives a filter a pipe. */
static bool is_aside(pid_t pid, pid_t wrapper)
{
    struct proc_status status;
    struct stat own, wrappers;

    return (proc_status(pid, &status) == 0 && status.ignored & SIGNAL_BIT(SIGINT)) ||
           (input_status(pid, &own) && S_ISFIFO(own.st_mode) &&
            (!input_status(wrapper, &wrappers) || own.st_ino != wrappers.st_ino));
}

/* How much a process looks like the rank's program, in rising order. */
enum likeness {
    WRAPPER,
    UTILITY_ASIDE,
    UTILITY,
    PROGRAM_ASIDE,
    PROGRAM,
    PARALLEL_PROGRAM
};

static enum likeness likeness_of(pid_t pid, pid_t wrapper)
{
    AUTO_FREE char *executable = proc_executable(pid);

    if (executable && program_is_wrapper(executable, node.job.wrapper))
        return WRAPPER;
    if (executable && program_is_utility(executable))
        return is_aside(pid, wrapper) ? UTILITY_ASIDE : UTILITY;
    if (links_parallel_library(pid))
        return PARALLEL_PROGRAM;
    return is_aside(pid, wrapper) ? PROGRAM_ASIDE : PROGRAM;
}

/* Of equals it takes the nearest. */
pid_t discover_program(const struct rank *rank)
{
    AUTO_PIDS struct pid_list below = {0};
    pid_t program = rank->first;
    enum likeness best = WRAPPER;

    if (rank->alive && is_wrapper(rank->first))
        below = proc_descendants(rank->first);
    for (size_t i = 0; i < below.count; i++) {
        enum likeness own = likeness_of(below.pids[i], rank->first);
        if (own > best) {
            best = own;
            program = below.pids[i];
        }
    }
    return program;
}

void discover_programs(void)
{
    /* While the barrier is closed the gate knows better, and a first process stays the rank. */
    if (barrier_is_closed() || node.job.hold == CTI_HOLD_FIRST_PROCESS)
        return;
    for (size_t i = 0; i < rank_count; i++) {
        struct rank *rank = ranks[i];
        if (rank->alive && (!rank->held || proc_ended(rank->pidfd)))
            rank_set_program(rank, discover_program(rank));
    }
}

/* A set-uid program does not show its executable. */
static char *describe_program(pid_t pid)
{
    char *executable = proc_executable(pid);
    if (executable)
        return executable;
    AUTO_STRV char **arguments = proc_arguments(pid);
    return xstrdup(arguments && arguments[0] ? arguments[0] : "");
}

int handle_find_ranks(struct work *work)
{
    ranks_add_listed(&work->part);
    if (get_u32(&work->body))
        discover_ranks();
    discover_programs();

    put_u32(&work->answer, job_size);
    ranks_put(&work->answer, false);
    for (size_t i = 0; i < rank_count; i++) {
        AUTO_FREE char *program = describe_program(ranks[i]->pid);
        fold_add_one(work->replies, fold_text(RESULT_REPLY, 0, program), ranks[i]->number);
    }
    return 0;
}
