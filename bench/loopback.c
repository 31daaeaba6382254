/* A back end for measuring scale, linked into the real agent in place of the local one. Its job
 * "NODESxRANKS" is that many real daemons on this machine, each with a /tmp of its own and a
 * made-up table of that many ranks. Every rank is the same process, which BENCH_RANK_PID names. */
#include <string.h>

#include "common/strv.h"
#include "frontend/agent/daemons.h"
#include "frontend/agent/placement.h"
#include "frontend/wlm/wlm.h"

static const char START[] = "for node in $(seq \"$0\"); do NODE=n$node unshare --mount "
                            "sh -c 'mount -t tmpfs none /tmp && exec \"$@\"' - \"$@\" & done; wait";

static int attach(struct job *job, const char *id, double deadline)
{
    (void)deadline;
    const char *pid = env_value(job->context.env, "BENCH_RANK_PID");
    char *end;
    uint32_t nodes = (uint32_t)strtoul(id, &end, 10),
             each = *end ? (uint32_t)strtoul(end + 1, NULL, 10) : 0;
    AUTO_FREE char *count = xformat("%u", nodes);

    if (!pid || !nodes || !each)
        return failure("give NODESxRANKS, and BENCH_RANK_PID");
    job->id = xstrdup(id);
    for (uint32_t i = 0; i < nodes; i++) {
        AUTO_FREE char *name = xformat("n%u", i + 1);
        struct node *node = tree_expect(job->tree, name);
        for (uint32_t rank = i * each; rank < (i + 1) * each; rank++)
            if (placement_set(job, rank, node, (pid_t)strtol(pid, NULL, 10)) < 0)
                return -1;
    }
    return daemons_start(job, STRV("/bin/sh", "-c", START, count), job->own_env, "$NODE");
}

static char *detect(const struct context *context)
{
    (void)context;
    return xstrdup("this is a benchmark");
}

static int list(struct job_list *jobs, const struct context *context)
{
    (void)jobs, (void)context;
    return 0;
}

static bool has_ended(struct job *job)
{
    (void)job;
    return false;
}

const struct wlm local_wlm = {
    .type = CTI_WLM_LOCALHOST,
    .names = (const char *const[]){"localhost", NULL},
    .detect = detect,
    .attach = attach,
    .list = list,
    .has_ended = has_ended,
};
