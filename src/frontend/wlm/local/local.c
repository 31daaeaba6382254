/* The local back end: ranks on this machine, with no manager. A job's id is PID.PROGRAM. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/strv.h"
#include "common/task.h"
#include "daemon/gate/meeting.h"
#include "frontend/agent/daemons.h"
#include "frontend/agent/gate_copy.h"
#include "frontend/agent/hold.h"
#include "frontend/agent/placement.h"
#include "frontend/wlm/local/launcher.h"
#include "frontend/wlm/wlm.h"

static char *detect(const struct context *context)
{
    (void)context;
    return xstrdup("no other was found");
}

static bool owns_launcher(const char *path, const struct context *context)
{
    (void)context;
    return strcmp(basename(path), LOCAL_LAUNCHER) == 0;
}

static char *default_launcher(const struct context *context)
{
    (void)context;
    return installed_path(LOCAL_LAUNCHER);
}

static int start_daemon(struct job *job)
{
    return daemons_start(job, NULL, job->own_env, tree_expect(job->tree, own_host_name())->name);
}

/* The name of the first program on a launcher's command line. */
static const char *first_program(char *const *arguments)
{
    while (*arguments && (**arguments == '-' || !(*arguments)[strspn(*arguments, "0123456789")]))
        arguments++;
    return *arguments ? basename(*arguments) : "";
}

static int read_report(struct job *job, int fd)
{
    AUTO(capture_clear) struct capture report = {0};
    struct node *node = tree_expect(job->tree, own_host_name());
    const struct child *launcher = job->launcher->child;

    capture_start(&report, fd);
    /* A wrapper may keep the pipe open, so its end is not waited for once the line is whole. */
    if (!AWAIT(strchr(capture_text(&report), '\n') || (!report.watch && launcher->ended),
               now() + job->start_seconds))
        return await_failure("the ranks have not started within %g s", job->start_seconds);

    AUTO_STRV char **numbers = strv_split(capture_text(&report), " \n");
    if (!numbers)
        return failure("the ranks could not be started");
    job->stopped_at_exec = *numbers[0] == '1';
    for (uint32_t rank = 0; numbers[rank + 1]; rank++)
        if (placement_set(job, rank, node, (pid_t)strtol(numbers[rank + 1], NULL, 10)) < 0)
            return -1;
    return 0;
}

static int launch(struct job *job, struct launch *launch)
{
    int report[2];

    strv_add(&job->probe.rank_variables, LOCAL_RANK_VARIABLE);
    if (launch->hold != CTI_HOLD_NONE) {
        /* Where ptrace is forbidden the ranks do not wait for a copy. But LD_PRELOAD has no
         * quoting. */
        AUTO_FREE char *gate = installed_path(GATE_FILE);
        hold_launch(job, launch, gate_path_is_usable(gate) ? gate : NULL);
    }
    AUTO_FREE char *preload = launch_preload(job, launch);
    if (preload)
        env_set(&launch->env, LOCAL_PRELOAD_VARIABLE, preload);
    AUTO_FREE char *agent = xformat("%d", getpid());
    env_set(&launch->env, LOCAL_TRACER_VARIABLE, agent);

    if (pipe2(report, O_CLOEXEC) < 0)
        return failure("cannot make a pipe: %m");
    launch->extra_fd = report[1];
    int result = launcher_start(job, launch);
    close(report[1]);
    if (result == 0)
        job->id = xformat("%d.%s", job->launcher->child->pid, first_program(launch->arguments));
    if (result < 0 || start_daemon(job) < 0) {
        close(report[0]);
        return -1;
    }
    return read_report(job, report[0]);
}

/* The ranks of our own launcher know their numbers, and some may have ended already. */
static int place_launched(struct job *job, struct node *node, pid_t launcher)
{
    AUTO_PIDS struct pid_list children = proc_children(launcher);

    for (uint32_t i = 0, next = 0; i < children.count; i++) {
        AUTO_STRV char **env = proc_environment(children.pids[i]);
        const char *number = env_value(env, LOCAL_RANK_VARIABLE);
        const char *size = env_value(env, LOCAL_SIZE_VARIABLE);
        /* A rank that is not dumpable hides its variables, but they were started in order. */
        uint32_t rank = number ? (uint32_t)strtoul(number, NULL, 10) : next;
        bool is_hidden = !env && errno == EACCES && (i == 0 || rank < job->rank_count);

        /* Orphans of the ranks are its children too, but come after them. */
        if ((!env && !is_hidden) || (rank < job->rank_count && job->ranks[rank].node))
            continue;
        next = rank + 1;
        if (placement_grow(job, size ? strtoul(size, NULL, 10) : 0) < 0 ||
            placement_set(job, rank, node, children.pids[i]) < 0)
            return -1;
    }
    return 0;
}

static int place_named(struct job *job, struct node *node, pid_t ancestor, const char *name)
{
    AUTO_PIDS struct pid_list below = proc_descendants(ancestor);

    for (size_t i = 0; i < below.count; i++)
        if (proc_is_named(below.pids[i], name) &&
            placement_set(job, (uint32_t)job->rank_count, node, below.pids[i]) < 0)
            return -1;
    return 0;
}

static int attach(struct job *job, const char *id, double deadline)
{
    (void)deadline;
    char *dot;
    long pid = strtol(id, &dot, 10);
    struct node *node = tree_expect(job->tree, own_host_name());

    if (pid <= 0 || pid > INT32_MAX || *dot != '.' || !dot[1])
        return failure("'%s' is not a job on this machine; write PID.PROGRAM", id);
    AUTO_CLOSE int pidfd = proc_open((pid_t)pid);
    if (pidfd < 0)
        return failure("process %ld does not exist", pid);

    AUTO_STRV char **words = proc_arguments((pid_t)pid);
    bool ours = words && proc_is_named((pid_t)pid, LOCAL_LAUNCHER) && words[0] &&
                strcmp(first_program(words + 1), dot + 1) == 0;
    if ((ours ? place_launched(job, node, (pid_t)pid)
              : place_named(job, node, (pid_t)pid, dot + 1)) < 0)
        return -1;
    if (!node->ranks.count)
        return failure("process %ld has no descendant named %s", pid, dot + 1);
    RANGESET_FOREACH (rank, &node->ranks) {
        AUTO_CLOSE int process = proc_open(job->ranks[rank].pid);
        if (process >= 0 && proc_signal(process, 0) < 0 && errno == EPERM)
            return failure("job %s is not yours: process %d belongs to another user", id,
                           job->ranks[rank].pid);
    }
    job->id = xstrdup(id);
    job->settled_at = 0;
    return start_daemon(job);
}

static void list_among(struct job_list *list, const struct pid_list *pids)
{
    for (size_t i = 0; i < pids->count; i++) {
        AUTO_STRV char **words = proc_arguments(pids->pids[i]);
        struct proc_status status;

        /* Between fork and exec, a rank looks like its launcher. */
        if (!words || !words[0] || strcmp(basename(words[0]), LOCAL_LAUNCHER) != 0 ||
            proc_status(pids->pids[i], &status) < 0 || proc_is_named(status.parent, LOCAL_LAUNCHER))
            continue;
        AUTO_FREE char *id = xformat("%d.%s", pids->pids[i], first_program(words + 1));
        job_list_add(list, &local_wlm, id, first_program(words + 1));
    }
}

static char *job_of_launcher(const char *host, const struct pid_list *pids,
                             const struct context *context)
{
    (void)context;
    AUTO(job_list_clear) struct job_list list = {0};
    AUTO_FREE char *what = xformat("job under process %d", pids->pids[0]);

    if (!host)
        list_among(&list, pids);
    return job_list_only(&list, what);
}

static int list(struct job_list *jobs, const struct context *context)
{
    (void)context;
    AUTO_PIDS struct pid_list owned = proc_owned();

    list_among(jobs, &owned);
    return 0;
}

static bool has_ended(struct job *job)
{
    struct proc_status status;

    for (size_t rank = 0; rank < job->rank_count; rank++)
        if (job->ranks[rank].node && proc_status(job->ranks[rank].pid, &status) == 0 &&
            status.state != 'Z')
            return false;
    return true;
}

const struct wlm local_wlm = {
    .type = CTI_WLM_LOCALHOST,
    .names = (const char *const[]){"localhost", "local", NULL},
    .detect = detect,
    .owns_launcher = owns_launcher,
    .default_launcher = default_launcher,
    .launch = launch,
    .attach = attach,
    .job_of_launcher = job_of_launcher,
    .list = list,
    .has_ended = has_ended,
};
