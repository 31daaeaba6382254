#include "daemon/tools.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/command.h"
#include "common/files.h"
#include "common/link.h"
#include "common/log.h"
#include "common/node_info.h"
#include "common/proc.h"
#include "common/strv.h"
#include "common/task.h"
#include "daemon/channel.h"
#include "daemon/discover.h"
#include "daemon/gate/programs.h"
#include "daemon/ranks.h"

enum {
    CHANNEL_FD = 3
};

static LIST_HEAD(, tool) tools;

struct tool *tool_find(uint32_t id)
{
    struct tool *tool;
    LIST_FOREACH (tool, &tools, list)
        if (tool->id == id)
            return tool;
    return NULL;
}

static char *write_node_info(bool in_container)
{
    char *path =
        xformat("%s/node.%u%s", node.job.directory, node.number, in_container ? ".inner" : "");
    AUTO_WRITER struct writer info = {0};

    discover_programs();
    put_u32(&info, node.job.wlm);
    put_text(&info, node.job.job_id);
    put_text(&info, node.name);
    ranks_put(&info, in_container);
    if (file_replace(path, info.data, info.size, S_IRUSR) == 0)
        return path;
    free(path);
    return NULL;
}

static void put_in_front(char ***env, const char *name, const char *first)
{
    const char *rest = env_value(*env, name);
    AUTO_FREE char *value = xformat("%s%s%s", first, rest ? ":" : "", rest ? rest : "");
    env_set(env, name, value);
}

static char **tool_environment(const struct session *session, const struct tool_start *start,
                               const char *node_info)
{
    char **env = strv_copy(environ);
    AUTO_FREE char *bin = xformat("%s/bin", session->root);
    AUTO_FREE char *tmp = xformat("%s/tmp", session->root);
    AUTO_STRV char **libraries = NULL;

    env_set(&env, "TMPDIR", tmp);
    env_set(&env, "PWD", session->root);
    if (!env_value(env, "PATH"))
        env_set(&env, "PATH", "/usr/bin:/bin");
    for (char **entry = start->env; *entry; entry++)
        env_put(&env, *entry);
    for (char **directory = start->library_directories; *directory; directory++)
        strv_addf(&libraries, "%s/%s", session->root, *directory);
    AUTO_FREE char *library_path = strv_join(libraries, ":");
    put_in_front(&env, "PATH", bin);
    put_in_front(&env, "LD_LIBRARY_PATH", library_path);
    env_set(&env, NODE_INFO_VARIABLE, node_info);
    env_set(&env, SESSION_VARIABLE, session->root);
    if (start->has_channel)
        strv_addf(&env, CHANNEL_VARIABLE "=%d", CHANNEL_FD);

    if (*start->container) {
        /* A container sets these two itself. */
        env_set(&env, "APPTAINERENV_PREPEND_PATH", bin);
        env_set(&env, "APPTAINERENV_LD_LIBRARY_PATH", library_path);
        env_set(&env, "SINGULARITYENV_PREPEND_PATH", bin);
        env_set(&env, "SINGULARITYENV_LD_LIBRARY_PATH", library_path);
    }
    return env;
}

/* The words that run a command where the tool is to run. */
static char **command_prefix(const struct tool_start *start, char *const *env)
{
    char **argv = NULL;

    if (*start->container) {
        AUTO_FREE char *apptainer = path_search("apptainer", env_get(env, "PATH"), "/", X_OK);
        strv_extend(&argv, STRV(apptainer ? apptainer : "singularity", "exec"));
        strv_addf(&argv, "%s%s", strstr(start->container, "://") ? "" : "instance://",
                  start->container);
    }
    return argv;
}

/* The runtime, too, gives up only after exec. */
static int check_container(const struct tool_start *start, const char *program, char *const *env)
{
    AUTO_STRV char **argv = command_prefix(start, env);

    strv_extend(&argv,
                STRV("/bin/sh", "-c",
                     "test -x \"$0\" || { echo \"it cannot see $0; set CTI_BACKEND_TMPDIR to a "
                     "directory that it shares with the node\" >&2; false; }",
                     program));
    AUTO_FREE char *output = command_run(argv, env);
    if (!output)
        return failure("cannot run a tool in %s, which CTI_CONTAINER_INSTANCE names: %s",
                       start->container, error_text());
    return 0;
}

/* The loader gives up only after exec, when the start would seem to have worked. So it is asked
 * first, in the mode in which it lists libraries and runs nothing. */
static int check_libraries(const char *program, char *const *env)
{
    AUTO_CLOSE int fd = open(program, O_RDONLY | O_CLOEXEC);
    char magic[4];

    if (read(fd, magic, sizeof magic) != sizeof magic || memcmp(magic, "\177ELF", 4) != 0 ||
        !program_takes_preload(program))
        return 0;
    AUTO_STRV char **listing_env = strv_copy(env);
    env_set(&listing_env, "LD_TRACE_LOADED_OBJECTS", "1");
    AUTO_FREE char *listing = command_run(STRV(program), listing_env);
    AUTO_STRV char **lines = strv_split(listing, "\t\n");

    for (char **line = lines; line && *line; line++)
        if (strstr(*line, "=> not found"))
            return failure("%s needs %.*s, which is neither staged nor on the node",
                           basename(program), (int)strcspn(*line, " "), *line);
    return listing ? 0 : -1;
}

static void report_end(void *context)
{
    struct tool *tool = context;

    AWAIT(tool->child->ended, NEVER);
    channel_drain(tool);
    AUTO_FREE char *status = xformat("%d", shell_status(tool->child->status));
    notify_one(fold_text(NOTICE_TOOL_ENDED, tool->id, status), node.number);
    tool->reported = true;
    tool->users--;
}

static int start_process(const struct session *session, const struct tool_start *start,
                         char *const *argv, char *const *env)
{
    AUTO_FREE char *role = xformat("tool%u-%s", start->tool, basename(start->argv[0]));
    AUTO_CLOSE int log = *node.job.log_directory ? log_create(node.job.log_directory, role) : -1;
    int channel[2] = {-1, -1}, output = log < 0 ? 0 : log;

    if (start->has_channel && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0)
        return failure("cannot make a channel: %m");
    struct child *child = child_spawn(&(struct spawn){
        .argv = argv,
        .env = env,
        .directory = session->root,
        .fds = {[1] = output, [2] = output, [CHANNEL_FD] = start->has_channel ? channel[1] : 0},
        .new_session = true});
    close_descriptor(&channel[1]);
    if (!child) {
        close_descriptor(&channel[0]);
        return -1;
    }

    struct tool *tool = xcalloc(1, sizeof *tool);
    *tool = (struct tool){.id = start->tool, .session = session->id, .child = child};
    LIST_INSERT_HEAD(&tools, tool, list);
    if (start->has_channel) {
        channel_open(tool, channel[0]);
        tool->users++;
        task_start(report_end, tool);
    }
    return 0;
}

int handle_start_tool(struct work *work)
{
    AUTO(tool_start_clear) struct tool_start start = {0};

    get_tool_start(&work->body, &start);
    if (work->body.failed || !start.argv[0])
        return failure("a request is malformed");
    struct session *session = session_find(start.session);
    AUTO_FREE char *program = session ? session_path(session, start.argv[0]) : NULL;
    AUTO_FREE char *node_info = program ? write_node_info(*start.container) : NULL;
    if (!node_info)
        return -1;

    AUTO_STRV char **env = tool_environment(session, &start, node_info);
    AUTO_STRV char **argv = command_prefix(&start, env);
    strv_add(&argv, program);
    strv_extend(&argv, start.argv + 1);
    if (*start.container ? check_container(&start, program, env) < 0
                         : start.check_libraries && check_libraries(program, env) < 0)
        return -1;
    if (!(session = session_find(start.session)))
        return -1;
    if (session_write_lock(session, start.lock_name) < 0)
        return -1;
    return start_process(session, &start, argv, env);
}

/* Which processes are to end: those of a session, of one tool, or with neither, all. */
struct victims {
    const struct session *session;
    const struct tool *tool;
};

static bool is_victim(const struct victims *victims, const struct tool *tool)
{
    return victims->tool ? tool == victims->tool
                         : !victims->session || tool->session == victims->session->id;
}

/* PID is our child: a tool, or an orphan of one. An orphan is known by its Unix session or, if it
 * has left that, by its environment. */
static bool belongs_to(const struct victims *victims, pid_t pid)
{
    struct proc_status status;
    struct tool *tool;

    if (!victims->session && !victims->tool)
        return true;
    if (proc_status(pid, &status) < 0)
        return false;
    LIST_FOREACH (tool, &tools, list)
        if (tool->child->pid == status.session)
            return is_victim(victims, tool);

    AUTO_STRV char **env = proc_environment(pid);
    const char *root = env_get(env, SESSION_VARIABLE);
    return victims->session && root && strcmp(root, victims->session->root) == 0;
}

static size_t open_victims(const struct victims *victims, int **pidfds)
{
    AUTO_PIDS struct pid_list children = proc_children(getpid());
    size_t count = 0;

    for (size_t i = 0; i < children.count; i++) {
        if (!belongs_to(victims, children.pids[i]))
            continue;
        AUTO_PIDS struct pid_list below = proc_descendants(children.pids[i]);
        *APPEND(*pidfds, count) = proc_open(children.pids[i]);
        for (size_t j = 0; j < below.count; j++)
            *APPEND(*pidfds, count) = proc_open(below.pids[j]);
    }
    return count;
}

/* A tool that outlasts the manager's SIGTERM cannot rely on seeing ours: the two may merge. */
static void end_questions(const struct victims *victims)
{
    struct tool *tool;

    LIST_FOREACH (tool, &tools, list)
        if (tool->channel && is_victim(victims, tool))
            link_end_output(tool->channel);
}

/* In rounds, since a process can fork while it is being ended. */
static int end_processes(const struct victims *victims, double grace)
{
    double kill_at = now() + grace, give_up_at = kill_at + TOOL_KILL_SECONDS;

    for (;;) {
        AUTO_FREE int *pidfds = NULL;
        size_t count = open_victims(victims, &pidfds);
        bool gentle = now() < kill_at;

        if (!count)
            return 0;
        for (size_t i = 0; i < count; i++) {
            proc_signal(pidfds[i], gentle ? SIGTERM : SIGKILL);
            proc_signal(pidfds[i], SIGCONT);
        }
        end_questions(victims);
        for (size_t i = 0; i < count; i++) {
            if (pidfds[i] >= 0)
                task_await_readable(pidfds[i], gentle ? kill_at : give_up_at);
            close_descriptor(&pidfds[i]);
        }
        if (now() >= give_up_at || task_cancelled())
            return await_failure("a tool is still there %d s after SIGKILL", TOOL_KILL_SECONDS);
    }
}

int tools_end(const struct session *session)
{
    struct victims victims = {.session = session};
    int result = end_processes(&victims, TOOL_GRACE_SECONDS);
    struct tool *tool = LIST_FIRST(&tools);

    while (result == 0 && tool) {
        if (!is_victim(&victims, tool)) {
            tool = LIST_NEXT(tool, list);
            continue;
        }
        LIST_REMOVE(tool, list);
        AWAIT_SURELY(tool->users == 0);
        channel_close(tool);
        child_release(tool->child);
        free(tool);
        tool = LIST_FIRST(&tools);
    }
    return result;
}

int handle_stop_tool(struct work *work)
{
    struct tool *tool = tool_find(get_u32(&work->body));

    if (!tool)
        return 0;
    tool->users++;
    int result = end_processes(&(struct victims){.tool = tool}, 0);
    tool->users--;
    return result;
}
