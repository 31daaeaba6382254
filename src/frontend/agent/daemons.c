#include "frontend/agent/daemons.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/command.h"
#include "common/files.h"
#include "common/hostlist.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/addresses.h"
#include "frontend/wlm/wlm.h"

enum {
    LEAVE_SECONDS = 10
};

/* The copy has no name by the time that it is written, so nothing can be left of it. Writing zeros
 * first shows whether it fits, while the real bytes can still go elsewhere. */
static const char SCRIPT[] =
    "size=$1; shift; "
    "[ -n \"$" KEY_VARIABLE "\" ] || { read -r " KEY_VARIABLE "; export " KEY_VARIABLE "; }; "
    "[ -x \"$0\" ] && exec \"$0\" \"$@\"; "
    "echo " DAEMON_WANTED "; copy=/proc/self/fd/3; n=0; "
    "for place; do "
    "[ $((n += 1)) -gt 3 ] && file=$(mktemp \"$place/cti-daemon.XXXXXX\") || continue; "
    "exec 3<\"$file\"; rm \"$file\"; "
    "chmod 700 $copy && [ -x $copy ] && head -c \"$size\" /dev/zero >$copy && "
    "head -c \"$size\" >$copy && exec $copy \"$@\"; "
    "done; shift 3; "
    "echo \"" DAEMON_FAILED "$(uname -n): it cannot see $0, and no copy can be written and run in: "
    "$*; set CTI_BACKEND_TMPDIR\" >&2";

struct daemon_start {
    struct daemon_start *next;
    struct command *command;
    bool fed;
};

char **daemons_command(const struct job *job, const char *name)
{
    AUTO_FREE char *daemon = installed_path("cti-daemon");
    AUTO_STRV char **addresses = job->wlm->type == CTI_WLM_LOCALHOST
                                     ? strv_copy(STRV("127.0.0.1"))
                                     : addresses_to_offer(&job->context);
    struct stat status;

    if (!addresses)
        return NULL;
    if (stat(daemon, &status) < 0) {
        error_set("cannot find %s: %m; is the installation whole?", daemon);
        return NULL;
    }
    AUTO_FREE char *address_list = strv_join(addresses, ",");
    char **argv = strv_copy(STRV("/bin/sh", "-c", SCRIPT, daemon));
    strv_addf(&argv, "%lld", (long long)status.st_size);
    strv_add(&argv, address_list);
    strv_addf(&argv, "%d", listener_port(job->tree->listener));
    strv_add(&argv, name);
    strv_extend(&argv, job->places);
    return argv;
}

char *daemons_remote_command(const struct job *job)
{
    AUTO_STRV char **argv = daemons_command(job, "$" NAME_VARIABLE);
    return argv ? shell_line(argv) : NULL;
}

int daemons_start(struct job *job, char *const *runner, char *const *env, const char *name)
{
    AUTO_STRV char **line = daemons_command(job, name);
    AUTO_STRV char **argv = strv_copy(runner), **keyed = strv_copy(env);

    if (!line)
        return -1;
    strv_extend(&argv, line);
    env_set(&keyed, KEY_VARIABLE, job->tree->key);
    struct command *command = command_start(argv, keyed, "/");
    if (!command)
        return -1;

    struct daemon_start *start = xcalloc(1, sizeof *start);
    *start = (struct daemon_start){.next = job->daemon_starts, .command = command};
    job->daemon_starts = start;
    link_warm_up();
    return 0;
}

char *daemons_list_file(struct job *job, char *const *names)
{
    AUTO_FREE char *lines = strv_join(names, "\n"), *text = xformat("%s\n", lines);
    char *path = NULL;

    *APPEND(job->list_files, job->list_file_count) = file_in_memory(text, &path);
    return path;
}

static bool wants_daemon(const struct daemon_start *start)
{
    return !start->fed && (strstr(capture_text(&start->command->out), DAEMON_WANTED) ||
                           strstr(capture_text(&start->command->err), DAEMON_WANTED));
}

static bool has_failed(const struct daemon_start *start)
{
    const char *line = strstr(capture_text(&start->command->err), DAEMON_FAILED);
    return (line && strchr(line, '\n')) ||
           (command_finished(start->command) && start->command->child->status != 0);
}

static struct daemon_start *find_start(const struct job *job,
                                       bool (*test)(const struct daemon_start *))
{
    struct daemon_start *start = job->daemon_starts;
    while (start && !test(start))
        start = start->next;
    return start;
}

static int feed(struct daemon_start *start)
{
    AUTO_FREE char *path = installed_path("cti-daemon");
    size_t size;
    AUTO_FREE char *image = file_read(path, &size);

    if (!image)
        return -1;
    start->fed = true;
    command_feed(start->command, image, size);
    return 0;
}

int daemons_report_absent(const struct job *job)
{
    AUTO_FREE char **names = xcalloc(job->tree->node_count + 1, sizeof *names);
    AUTO_FREE char *words =
        job->daemon_starts ? capture_words(&job->daemon_starts->command->err) : xstrdup("");
    size_t count = 0;

    for (size_t i = 0; i < job->tree->node_count; i++)
        if (job->tree->nodes[i]->number == NO_NODE || job->tree->nodes[i]->placing)
            names[count++] = job->tree->nodes[i]->name;
    AUTO_FREE char *hosts = hostlist_compress(names);
    return await_failure("no daemon of ours has come from %.500s within %g s; if those nodes are "
                         "up and cannot reach this host, set " ADDRESS_VARIABLE "%s%s",
                         hosts, job->start_seconds, *words ? ". The manager said: " : "", words);
}

int daemons_await(struct job *job)
{
    const struct tree *tree = job->tree;
    double deadline = now() + job->start_seconds;

    while (AWAIT(tree->fault || tree_is_whole(tree) || job_has_ended(job) ||
                     find_start(job, has_failed) || find_start(job, wants_daemon),
                 deadline)) {
        struct daemon_start *start;

        if (tree->fault)
            return failure("cannot start our daemon on %s", tree->fault);
        if (tree_is_whole(tree))
            return 0;
        if (job_has_ended(job))
            return failure("job %s has ended", job->id);
        if ((start = find_start(job, has_failed))) {
            command_failure(start->command);
            return failure("cannot start our daemons on the job's nodes: %s", error_text());
        }
        if ((start = find_start(job, wants_daemon)) && feed(start) < 0)
            return -1;
    }
    return daemons_report_absent(job);
}

void daemons_await_end(struct job *job, bool dismissed)
{
    double deadline = now() + (dismissed ? LEAVE_SECONDS : 0);

    while (job->daemon_starts) {
        AUTO_FREE struct daemon_start *start = job->daemon_starts;
        job->daemon_starts = start->next;
        if (job->starter_may_hang && (dismissed || job_has_ended(job)))
            child_signal(start->command->child, SIGKILL);
        AWAIT(start->command->child->ended, deadline);
        command_destroy(start->command);
    }
    while (job->list_file_count)
        close_descriptor(&job->list_files[--job->list_file_count]);
    free(job->list_files);
    job->list_files = NULL;
}
