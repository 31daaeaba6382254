/* For when the library cannot launch a job: runs the launcher plainly, and keeps the time limit. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/run/run.h"
#include "cli/shared/signals.h"
#include "common/clock.h"
#include "common/proc.h"
#include "common/spawn.h"

/* A launcher that is killed outright leaves its job behind, so it gets this beyond the grace. */
static const double launcher_seconds = 60;

static int report_end(const struct run_options *options, int status, int signal, bool timed_out)
{
    const char *outcome = signal      ? "signal"
                          : timed_out ? "timeout"
                          : status    ? "failure"
                                      : "success";
    json_auto_t *report = report_create(&(struct job){0}, outcome);

    status = signal ? EXIT_SIGNALLED + signal : timed_out ? EXIT_TIMED_OUT : status;
    json_object_update_new(report, json_pack("{s:i, s:b}", "status", status, "unwatched", true));
    if (signal)
        json_object_set_new(report, "signal", json_string(signal_name(signal).text));
    else if (timed_out)
        json_object_set_new(report, "limit", json_real(options->timeout));
    (signal || timed_out ? publish_report : save_report)(options, report);
    return status;
}

int run_unwatched(const struct run_options *options, const struct run_signals *signals)
{
    AUTO_CLOSE int input = dup(STDIN_FILENO); /* to spawn, 0 stands for /dev/null */

    signal(SIGCHLD, SIG_DFL);
    pid_t launcher = spawn(&(struct spawn){.argv = options->command,
                                           .env = environ,
                                           .fds = {input, STDOUT_FILENO, STDERR_FILENO},
                                           .new_session = true,
                                           .parent_death_signal = SIGTERM});
    if (launcher < 0) {
        int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
        complain_of_error();
        return status;
    }

    AUTO_CLOSE int pidfd = proc_open(launcher);
    double deadline = options->timeout ? now() + options->timeout : NEVER;
    int status = 0, fatal = 0;
    bool ending = false;
    while (waitpid(launcher, &status, pidfd < 0 ? 0 : WNOHANG) == 0) {
        struct pollfd fds[] = {{pidfd, POLLIN, 0},
                               {signals->forwarded, POLLIN, 0},
                               {ending ? -1 : signals->fatal, POLLIN, 0}};
        poll(fds, COUNT_OF(fds), milliseconds_until(deadline));
        if (fds[1].revents)
            kill(launcher, take_signal(signals->forwarded));
        if (fds[2].revents)
            fatal = take_signal(signals->fatal);
        if (fds[2].revents || now() >= deadline) {
            kill(launcher, ending ? SIGKILL : SIGTERM);
            deadline = now() + options->grace + launcher_seconds;
            ending = true;
        }
    }
    return report_end(options, shell_status(status), fatal, ending);
}
