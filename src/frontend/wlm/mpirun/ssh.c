#include "frontend/wlm/mpirun/ssh.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/command.h"
#include "common/log.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/daemons.h"

enum {
    FAN_OUT = 32,
    TRIES = 12, /* for a server that is busy */
    END_SECONDS = 2
};

static const double FIRST_PAUSE = 0.05, LONGEST_PAUSE = 1;

struct campaign {
    struct job *job;
    char *const *next_host, *const *shell;
    char **ssh;
    char *command, *daemon;
    size_t working;
    bool needs_shell; /* libssh2 has failed where the remote shell has not */
    bool over;
    char *fault;
};

static enum ssh_outcome converse(const struct child *child, int *line, const struct capture *errors,
                                 const struct remote_start *start)
{
    struct remote_shell shell = remote_shell_on(line);
    enum remote_end end = remote_start(&shell, start, NULL);

    if (end == REMOTE_FAILED)
        return SSH_FAILED;
    close_descriptor(line);
    AWAIT(child->ended && (end == REMOTE_STARTED || !errors->watch), now() + END_SECONDS);
    if (end == REMOTE_STARTED)
        return SSH_DONE;
    AUTO_FREE char *words = capture_words(errors);
    if (*words)
        error_set("%s", words);
    /* A jump that fails hangs up just as a busy server does. */
    if (strstr(words, "Host key verification failed"))
        return SSH_UNABLE;
    return strstr(words, "_exchange_identification") ? SSH_BUSY : SSH_UNABLE;
}

static enum ssh_outcome run_shell(const struct campaign *campaign, const char *host,
                                  const struct ssh_settings *settings,
                                  const struct remote_start *start)
{
    const struct job *job = campaign->job;
    AUTO_STRV char **argv =
        strv_copy(shell_is_ssh(campaign->shell) ? settings->command : campaign->shell);
    AUTO(capture_clear) struct capture errors = {0};
    int ends[2] = {-1, -1}, words[2] = {-1, -1};
    struct child *child = NULL;

    strv_extend(&argv, STRV(host, REMOTE_SHELL));
    /* In a session of its own it has no terminal to ask a question on. */
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || pipe2(words, O_CLOEXEC) < 0)
        error_set("cannot start %s: %m", argv[0]);
    else
        child = child_spawn(&(struct spawn){.argv = argv,
                                            .env = job->own_env,
                                            .directory = job->context.directory,
                                            .fds = {ends[1], ends[1], words[1]},
                                            .new_session = true,
                                            .parent_death_signal = SIGKILL});
    AUTO_CLOSE int line = ends[0];
    close_descriptor(&ends[1]);
    close_descriptor(&words[1]);
    if (!child) {
        close_descriptor(&words[0]);
        return SSH_FAILED;
    }
    capture_start(&errors, words[0]);
    evutil_make_socket_nonblocking(line);
    enum ssh_outcome outcome = converse(child, &line, &errors, start);
    child_signal(child, SIGKILL);
    child_release(child);
    return outcome;
}

/* Our own ssh command checks the host's key as strictly as we do; another shell may not. */
static bool shell_may_do_better(const struct campaign *campaign, enum ssh_outcome outcome)
{
    return outcome == SSH_UNABLE ||
           outcome == (shell_is_ssh(campaign->shell) ? SSH_UNKNOWN_KEY : SSH_UNREACHABLE);
}

static enum ssh_outcome try_host(struct campaign *campaign, const char *host,
                                 const struct ssh_settings *settings,
                                 const struct remote_start *start, bool last)
{
    /* The last try is the shell's, so that the message is one that the user can look up. */
    if (settings->has_proxy || (shell_is_ssh(campaign->shell) && (campaign->needs_shell || last)))
        return run_shell(campaign, host, settings, start);

    enum ssh_outcome outcome = ssh_session_run(settings, start);
    log_debug("libssh2 to %s: %s", host, outcome == SSH_DONE ? "done" : error_text());
    if (task_cancelled() || now() >= start->deadline || !shell_may_do_better(campaign, outcome))
        return outcome;
    AUTO_FREE char *first = xstrdup(error_text());
    outcome = run_shell(campaign, host, settings, start);
    campaign->needs_shell |= outcome == SSH_DONE;
    if (outcome == SSH_UNABLE)
        error_set("%s. The remote shell said: %s", first, error_text());
    return outcome;
}

static int reach(struct campaign *campaign, const char *host)
{
    const struct job *job = campaign->job;
    AUTO(ssh_settings_clear) struct ssh_settings settings = {0};
    struct remote_start start = {.command = campaign->command,
                                 .key = job->tree->key,
                                 .name = remote_host_name(host),
                                 .daemon = campaign->daemon,
                                 .deadline = now() + job->tree->seconds};
    double pause = FIRST_PAUSE;

    if (*host == '-')
        return failure("that is not a host's name");
    if (ssh_settings_read(&settings, campaign->ssh, host, job, start.deadline) < 0)
        return -1;
    for (int tries = 1;; tries++) {
        bool last = tries == TRIES || now() + 2 * LONGEST_PAUSE > start.deadline;
        enum ssh_outcome outcome = try_host(campaign, host, &settings, &start, last && tries > 1);
        uint8_t chance = 0;

        if (outcome == SSH_DONE)
            return 0;
        if (now() >= start.deadline)
            return failure("%s within %g s (CTI_NODE_TIMEOUT)", error_text(), job->tree->seconds);
        if (outcome != SSH_BUSY || (last && tries > 1) || task_cancelled())
            return -1;
        /* By chance, or tools that came together would come back together. */
        getentropy(&chance, sizeof chance);
        AWAIT(false, now() + pause * (1 + (double)chance / UINT8_MAX) / 2);
        pause = 2 * pause < LONGEST_PAUSE ? 2 * pause : LONGEST_PAUSE;
    }
}

static void work(void *context)
{
    struct campaign *campaign = context;

    task_cancel_by(&campaign->over);
    while (!campaign->over && *campaign->next_host) {
        const char *host = *campaign->next_host++;
        if (reach(campaign, host) < 0 && !campaign->over) {
            campaign->fault = xformat("cannot reach %s by SSH: %s", host, error_text());
            campaign->over = true;
        }
    }
    campaign->working--;
}

int ssh_start_daemons(struct job *job, char *const *hosts, char *const *shell)
{
    size_t count = strv_count(hosts);

    if (!count)
        return 0;
    AUTO_FREE char *command = daemons_remote_command(job), *daemon = installed_path("cti-daemon");
    AUTO_STRV char **ssh = ssh_command(shell, &job->context);
    struct campaign campaign = {.job = job,
                                .next_host = hosts,
                                .shell = shell,
                                .ssh = ssh,
                                .command = command,
                                .daemon = daemon};
    if (!command)
        return -1;
    for (; campaign.working < count && campaign.working < FAN_OUT; campaign.working++)
        task_start(work, &campaign);
    if (!AWAIT(!campaign.working, NEVER))
        campaign.over = true;

    AWAIT_SURELY(!campaign.working);
    AUTO_FREE char *fault = campaign.fault;
    return campaign.over ? await_failure("%s", fault) : 0;
}
