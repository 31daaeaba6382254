/* Starting our daemons as tools of the application. palscmd brings back neither output nor status,
 * so only a daemon's own connection shows that it runs. */
#include <string.h>

#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/daemons.h"
#include "frontend/wlm/pals/pals.h"

/* When none has come for this long, absent nodes are sent a copy of the daemon. Those that were
 * only slow ignore it. */
static const double COPY_AFTER_SECONDS = 0.5;

/* $0 is the installed daemon. The spool may forbid execution, so its copy is only read. */
static const char FROM_PREFIX[] = "[ ! -x \"$0\" ] || exec \"$@\"";
static const char FROM_SPOOL[] =
    "copy=$PALS_SPOOL_DIR/files/$1; shift; [ -x \"$0\" ] || exec \"$@\" <\"$copy\"";

static int start_from_spool(struct job *job, const char *daemon)
{
    const struct pals_job *pals = pals_job_of(job);
    /* palscp skips the first node unless that leads the list. */
    AUTO_FREE char **absent = xcalloc(job->tree->node_count + 1, sizeof *absent);

    for (size_t i = 0, count = 0; i < job->tree->node_count; i++)
        if (i == 0 || job->tree->nodes[i]->number == NO_NODE)
            absent[count++] = job->tree->nodes[i]->name;
    AUTO_FREE char *list = daemons_list_file(job, absent);
    if (!list)
        return -1;
    AUTO_FREE char *output = command_run(
        STRV("palscp", "-l", list, "-f", daemon, "-d", job->directory_name, job->id), job->own_env);
    if (tree_is_whole(job->tree))
        return 0;
    if (!output)
        return failure("cannot send our daemon to the nodes of job %s: %s", job->id, error_text());
    return daemons_start(job,
                         STRV("palscmd", "-n", pals->host, job->id, "/bin/sh", "-c", FROM_SPOOL,
                              daemon, job->directory_name),
                         job->own_env, "");
}

int pals_start_daemons(struct job *job)
{
    struct pals_job *pals = pals_job_of(job);
    AUTO_FREE char *daemon = installed_path("cti-daemon");
    const struct tree *tree = job->tree;
    bool unseen = job->launcher && job->gate_path && strstr(job->gate_path, job->directory_name);

    free(pals->host);
    pals->host = xstrdup(tree->nodes[0]->name);
    for (size_t i = 0; i < tree->node_count; i++)
        strv_add(&pals->hosts, tree->nodes[i]->name);
    job->killed_with_job = true;
    if ((job->launcher && pals_start_sweeper(job) < 0) ||
        daemons_start(
            job, STRV("palscmd", "-n", pals->host, job->id, "/bin/sh", "-c", FROM_PREFIX, daemon),
            job->own_env, "") < 0)
        return -1;
    while (tree->numbered_count < tree->node_count && !job_has_ended(job)) {
        size_t come = tree->numbered_count;
        if (unseen ||
            !AWAIT(tree->numbered_count > come || job_has_ended(job), now() + COPY_AFTER_SECONDS))
            return start_from_spool(job, daemon);
    }
    return 0;
}
