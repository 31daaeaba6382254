#include "daemon/spread.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/log.h"
#include "common/proc.h"
#include "common/remote.h"
#include "common/strv.h"
#include "common/task.h"
#include "daemon/node.h"

struct errand {
    char *name;
    int socket, shell;
};

/* The commands that give the launcher's relay its variables, or keep it from starting. */
static char *settings_for(const char *login_shell)
{
    bool csh = strstr(basename(login_shell), "csh");
    AUTO_STRV char **commands = csh ? NULL : strv_copy(STRV("exec >&2"));

    for (char *const *entry = node.job.relay_env; *entry; entry++) {
        int length = (int)strcspn(*entry, "=");
        AUTO_FREE char *value = shell_quote(*entry + length + 1);
        strv_addf(&commands, csh ? "setenv %.*s %s" : "export %.*s=%s", length, *entry, value);
    }
    /* The daemon there may be gone by now, and the loader passes over a preload that is gone. */
    AUTO_FREE char *gate = shell_quote(node.job.gate_path);
    strv_addf(&commands, "test -r %s || exit 1", gate);
    return strv_join(commands, "; ");
}

static void run_errand(void *context)
{
    AUTO_FREE struct errand *errand = context;
    AUTO_FREE char *name = errand->name, *login_shell = NULL;
    AUTO_CLOSE int socket = errand->socket, process = errand->shell;
    struct remote_shell shell = remote_shell_on(&socket);
    struct remote_start start = {.command = node.job.spread_command,
                                 .key = node.key,
                                 .name = name,
                                 .daemon = "/proc/self/exe",
                                 .awaits_setup = true,
                                 .deadline = NEVER};

    task_cancel_by(&node.closing);
    enum remote_end end = remote_start(&shell, &start, &login_shell);
    if (end == REMOTE_SILENT)
        error_set(
            "the remote shell could not log in, or does not pass on its input (as with ssh -n)");
    if (end == REMOTE_STARTED) {
        AUTO_FREE char *settings = settings_for(login_shell);
        shell.write(shell.context, settings, strlen(settings), NEVER);
    } else if (node.closing) {
        /* Its host may never answer, and no launcher ends a shell that it has not heard from. */
        proc_signal(process, SIGTERM);
    } else {
        AUTO_FREE char *fault = xformat("%s: %s", name, error_text());
        notify_one(fold_text(NOTICE_NOT_REACHED, 0, fault), node.number);
    }
}

int spread_to(const char *host, pid_t shell)
{
    const char *name = remote_host_name(host);
    int ends[2];

    if (*host == ' ') {
        AUTO_FREE char *fault = xformat("the launcher's hosts:%s", host);
        notify_one(fold_text(NOTICE_NOT_REACHED, 0, fault), node.number);
        return -1;
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        AUTO_FREE char *fault = xformat("%s: cannot make a socket on %s: %m", name, node.name);
        notify_one(fold_text(NOTICE_NOT_REACHED, 0, fault), node.number);
        return -1;
    }
    log_debug("the launcher reaches for %s", name);
    notify_one(fold_text(NOTICE_NODE_SOUGHT, 0, name), node.number);
    evutil_make_socket_nonblocking(ends[0]);

    struct errand *errand = xcalloc(1, sizeof *errand);
    *errand = (struct errand){xstrdup(name), ends[0], proc_open(shell)};
    task_start(run_errand, errand);
    return ends[1];
}
