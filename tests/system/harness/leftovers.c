/* Jobs come from the launcher's description. On this host, processes are ours if they descend from
 * the runner. Nodes are seen through the test cluster's /run/hosts, where each run of the suite has
 * a user of its own. */
#include "leftovers.h"

#include <sys/prctl.h>
#include <sys/stat.h>

#include "suite.h"

struct process {
    pid_t pid, parent;
    char name[32];
};

static pid_t runner;
static char **known;

/* False for a process that has ended, or is another user's. */
static bool read_process(const char *directory, struct process *process)
{
    AUTO_FREE char *path = xformat("%s/status", directory);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char status[1024] = "";
    if (fd < 0 || read(fd, status, sizeof status - 1) <= 0 || strstr(status, "\nState:\tZ"))
        return false;
    const char *pid = strstr(status, "\nPid:"), *parent = strstr(status, "\nPPid:");
    const char *uid = strstr(status, "\nUid:");
    if (!pid || !parent || !uid || sscanf(status, "Name: %31[^\n]", process->name) != 1)
        return false;
    process->pid = to_int(pid + strlen("\nPid:"));
    process->parent = to_int(parent + strlen("\nPPid:"));
    return (uid_t)to_int(uid + strlen("\nUid:")) == getuid();
}

static bool descends_from_runner(struct process process)
{
    while (process.parent != runner) {
        AUTO_FREE char *directory = xformat("/proc/%d", process.parent);
        if (!read_process(directory, &process))
            return false;
    }
    return true;
}

/* Gives an array that ends in a pid of 0. */
static struct process *local_processes(void)
{
    struct process *all = NULL, process;
    size_t count = 0;
    for (char **directory = matching("/proc/[0-9]*"); *directory; directory++)
        if (read_process(*directory, &process) && process.pid != getpid() &&
            descends_from_runner(process))
            *APPEND(all, count) = process;
    APPEND(all, count)->pid = 0;
    return keep(all);
}

static void add_files(char ***things, const char *pattern)
{
    struct stat status;
    for (char **path = matching(pattern); *path; path++)
        if (lstat(*path, &status) == 0 && status.st_uid == getuid())
            strv_addf(things, "file %s", *path);
}

static void add_processes(char ***things)
{
    bool tool_lives = getpid() != runner;
    for (struct process *process = local_processes(); process->pid; process++)
        if (!tool_lives || strcmp(process->name, "cti-agent") != 0)
            strv_addf(things, "process %d (%s)", process->pid, process->name);

    struct process process;
    for (char **directory = matching("/run/hosts/*/proc/[0-9]*"); *directory; directory++)
        if (read_process(*directory, &process))
            strv_addf(things, "process %s (%s)", *directory, process.name);
}

static void add_jobs(char ***things)
{
    AUTO_STRV char **jobs = strv_split(ask_launcher("list_jobs"), "\n");
    for (size_t i = 0; i < strv_count(jobs); i++)
        strv_addf(things, "job %s", jobs[i]);
}

static void drop_known(char ***things)
{
    AUTO_STRV char **all = *things;
    *things = NULL;
    for (size_t i = 0; all && all[i]; i++)
        if (!strv_contains(known, all[i]))
            strv_add(things, all[i]);
}

/* Asking the manager is dear, so it is put off while there is anything else, unless THOROUGH. */
static char **new_things(bool thorough)
{
    char **things = NULL;
    add_processes(&things);
    add_files(&things, "/tmp/*cti*");
    add_files(&things, "/dev/shm/*cti*");
    add_files(&things, "/run/hosts/*/tmp/*cti*");
    add_files(&things, "/run/hosts/*/shm/*cti*");
    drop_known(&things);
    if (!things || thorough) {
        add_jobs(&things);
        drop_known(&things);
    }
    return things;
}

static char **await_nothing(void)
{
    double deadline = now() + PATIENCE;
    for (useconds_t pause = 5000; now() < deadline; pause += pause / 4) {
        AUTO_STRV char **things = new_things(false);
        if (!things)
            return NULL;
        usleep(pause);
    }
    return new_things(true);
}

void leftovers_begin(void)
{
    runner = getpid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    known = new_things(true);
}

char *leftovers_collect(void)
{
    AUTO_STRV char **things = await_nothing();
    while (waitpid(-1, NULL, WNOHANG) > 0)
        ;
    strv_extend(&known, things);
    return things ? keep(strv_join(things, "\n")) : NULL;
}

void leftovers_end(void)
{
    static const int signals[] = {SIGCONT, SIGTERM, SIGKILL};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        double deadline = now() + (signals[i] == SIGTERM ? 5 : 0);
        for (struct process *process = local_processes(); process->pid > 0; process++)
            kill(process->pid, signals[i]);
        while (local_processes()->pid && now() < deadline)
            allow_time();
    }
}

void assert_nothing_left(void)
{
    char **things = await_nothing();
    if (things)
        FAIL("left behind while the tool lives:\n%s", strv_join(things, "\n"));
}

static pid_t look_for(const char *name, const char *argument)
{
    for (struct process *process = local_processes(); process->pid > 0; process++)
        if (strncmp(process->name, name, 15) == 0 &&
            strstr(read_file(text("/proc/%d/cmdline", process->pid)), argument))
            return process->pid;
    return 0;
}

bool is_running(const char *name)
{
    return look_for(name, "") > 0;
}

pid_t find_process(const char *name)
{
    return GOT(look_for(name, ""));
}

pid_t find_launcher(const struct job *job)
{
    char *successor = ask_launcher("echo \"$becomes\"");
    if (*successor)
        return find_process(successor);
    return GOT(look_for(ask_launcher("basename \"${launcher%%%% *}\""), job->marks));
}
