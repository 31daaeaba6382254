/* Ending a job that we launched, by a shell that can outlive the agent. */
#include "common/strv.h"
#include "common/task.h"
#include "frontend/wlm/flux/flux.h"

#define AWAIT_END_OF_INPUT "exec >/dev/null 2>&1; read -r _; "

/* Flux's own SIGTERM does nothing to a stopped rank. */
#define CANCEL "\"$0\" job raise --type=cancel \"$id\"; \"$0\" job kill --signal=KILL \"$id\"; "

static const char BY_ID[] = AWAIT_END_OF_INPUT "id=$1; " CANCEL;

/* Flux may still be taking in what a dead launcher sent, and nothing says whether it sent anything.
 * So this looks for 10 s, at each of the user's jobs once, the newest first. */
static const char BY_MARK[] = AWAIT_END_OF_INPUT
    "seen=' '; for _ in 1 2 3 4 5 6 7 8 9 10; do "
    "for id in $(\"$0\" job list | sed -n 's/^{\"id\": *\\([0-9]*\\).*/\\1/p' | sort -rn); do "
    "case $seen in *\" $id \"*) continue; esac; seen=\"$seen$id \"; "
    "\"$0\" job info \"$id\" jobspec | grep -qF \"$1\" || continue; " CANCEL "exit; "
    "done; sleep 1; done";

struct command *flux_start_canceller(struct job *job)
{
    const struct flux_job *flux = flux_job_of(job);

    return command_start(STRV("/bin/sh", "-c", flux->id ? BY_ID : BY_MARK, flux->instance.program,
                              flux->id ? flux->id : job->directory_name),
                         flux->instance.env, "/");
}

void flux_cancel(struct job *job)
{
    KEEP_FAILURE;
    UNCANCELLABLE;
    struct command *canceller = flux_start_canceller(job);

    if (canceller)
        command_feed(canceller, NULL, 0);
    free(command_collect(canceller, now() + COMMAND_SECONDS));
}

void flux_cancel_unnamed(struct job *job)
{
    if (flux_job_of(job)->may_be_submitted)
        flux_cancel(job);
}
