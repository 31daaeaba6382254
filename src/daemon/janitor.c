#include "daemon/janitor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/proc.h"
#include "daemon/workdir.h"

enum {
    STOPPED_SECONDS = 10 /* less than the agent waits for a node to clean up */
};

/* A daemon that stayed stopped would keep its tools and files for good. When a manager suspends a
 * job it stops us too, so that is left alone. */
static void await_end(pid_t daemon)
{
    AUTO_CLOSE int process = proc_open(daemon);
    int status;

    while (TEMP_FAILURE_RETRY(waitpid(daemon, &status, WUNTRACED)) == daemon && WIFSTOPPED(status))
        if (poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, STOPPED_SECONDS * 1000) == 0)
            kill(daemon, SIGCONT);
}

void janitor_start(char *const *places)
{
    int lifeline[2] = {-1, -1};

    /* The daemon keeps one end, so its own end continues a janitor that someone has stopped. */
    if (pipe2(lifeline, O_CLOEXEC) == 0)
        proc_continue_on_input(getpid(), lifeline[0]);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t daemon = fork();
    close_descriptor(&lifeline[daemon > 0]);
    if (daemon <= 0)
        return;

    /* A name of its own, so that killing the daemon by name leaves it to do its work. */
    prctl(PR_SET_NAME, "cti-janitor");
    workdir_sweep(places);
    await_end(daemon);
    proc_kill_descendants();
    workdir_sweep(places);
    _exit(0);
}
