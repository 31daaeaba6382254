#include "daemon/janitor.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/proc.h"
#include "daemon/workdir.h"

void janitor_start(char *const *places)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t daemon = fork();
    if (daemon <= 0)
        return;

    /* A name of its own, so that killing the daemon by name leaves it to do its work. */
    prctl(PR_SET_NAME, "cti-janitor");
    workdir_sweep(places);
    TEMP_FAILURE_RETRY(waitpid(daemon, NULL, 0));
    proc_kill_descendants();
    workdir_sweep(places);
    _exit(0);
}
