#include "frontend/agent/job.h"

#include <signal.h>
#include <string.h>

#include "common/files.h"
#include "common/log.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/daemons.h"
#include "frontend/agent/launcher.h"
#include "frontend/agent/placement.h"
#include "frontend/agent/requests.h"
#include "frontend/agent/startup.h"
#include "frontend/agent/tool.h"
#include "frontend/wlm/wlm.h"

enum {
    NAME_BYTES = 8,
    ENDING_SECONDS = 3 /* from the loss of our daemons until their manager shows the end */
};

static LIST_HEAD(, job) jobs;

/* A daemon says this once all the ranks that it knows of have, and it may learn of more. */
static void note_ended(struct job *job, const struct rangeset *ranks)
{
    placement_mark(job, ranks, RANK_ENDED);
    RANGESET_FOREACH (rank, ranks)
        if ((size_t)rank < job->rank_count && job->ranks[rank].node &&
            !job->ranks[rank].node->finished)
            placement_review_node(job, job->ranks[rank].node);
}

static void on_notices(const struct fold *notices, void *context)
{
    struct job *job = context;

    FOLD_FOREACH (entry, notices) {
        if (entry->value.kind == NOTICE_HELD || entry->value.kind == NOTICE_NOT_HELD)
            startup_take_notice(job, entry);
        else if (entry->value.kind == NOTICE_RANKS_ENDED)
            note_ended(job, &entry->set);
        else
            tools_take_notice(job, entry);
    }
}

static int read_settings(struct job *job)
{
    double fanout, node_seconds;

    if (context_number(&job->context, "CTI_TREE_FANOUT", 32, 1, &fanout) < 0 ||
        context_number(&job->context, "CTI_NODE_TIMEOUT", 30, 0.1, &node_seconds) < 0 ||
        context_start_seconds(&job->context, &job->start_seconds) < 0 ||
        !(job->places = context_places(&job->context)))
        return -1;
    job->tree = tree_create((uint32_t)fanout, node_seconds, job->wlm->type == CTI_WLM_LOCALHOST,
                            on_notices, job);
    return job->tree ? 0 : -1;
}

struct job *job_create(const struct wlm *wlm, const struct context *context)
{
    struct job *job = xcalloc(1, sizeof *job);
    AUTO_FREE char *name = random_text(NAME_BYTES);

    LIST_INSERT_HEAD(&jobs, job, list);
    job->wlm = wlm;
    job->context = context_copy(context);
    job->own_env = context_own_env(context);
    job->directory_name = xformat(WORKDIR_PREFIX "%s", name);
    job->settled_at = NEVER;
    if (read_settings(job) == 0)
        return job;
    job_destroy(job, false);
    return NULL;
}

static int end_ranks(struct job *job, const struct rangeset *nodes, double grace);

/* Says whether every node has done it. */
static bool dismiss_daemons(struct job *job, bool with_ranks)
{
    AUTO_WRITER struct writer body = {0};

    if (!job->tree)
        return false;
    put_u32(&body, with_ranks);
    if (request_run(job->tree, OP_QUIT, &body, NULL, TOOL_GRACE_SECONDS + RANK_GRACE_SECONDS,
                    "clean up") == 0)
        return true;
    log_debug("%s", error_text());
    return false;
}

void job_destroy(struct job *job, bool run_on)
{
    KEEP_FAILURE;
    UNCANCELLABLE;
    bool ends = job->launcher && !run_on;

    job->closing = true;
    handle_remove(HANDLE_APP, job->handle);
    sessions_retire(job);
    users_expel(&job->users);
    sessions_free(job);

    /* If we can end every rank, the launcher is left to end by itself: a signal would cut its last
     * words short. Under an mpirun no rank starts unknown to us. */
    bool ranks_known =
        job->state == JOB_READY ||
        ((job->probe.has_relays || placement_is_complete(job)) && tree_is_whole(job->tree));
    /* But it may still be starting relays, and they must find the gate for as long as it does. */
    if (ends && job->probe.has_relays && job->state != JOB_READY) {
        end_ranks(job, NULL, 0);
        launcher_end(job, ranks_known || job->marked[RANK_ENDED] > 0);
    }
    bool ranks_gone = dismiss_daemons(job, ends) && ranks_known;
    /* A node that was lost earlier is not asked, and so removes nothing. */
    bool all_tidied = ranks_gone && !job->tree->losses;
    /* A daemon that is still on its way is now refused, and leaves. */
    tree_destroy(job->tree);
    job->tree = NULL;
    if (ends)
        launcher_end(job, ranks_gone);
    else if (job->barrier_closed && job->wlm->cancel)
        job->wlm->cancel(job);
    daemons_await_end(job, ranks_gone);
    if (!all_tidied && job->wlm->sweep)
        job->wlm->sweep(job);
    if (job->launcher && job->state != JOB_READY && !job->handle)
        launcher_add_words(job, &kept_failure);
    launcher_destroy(job->launcher);
    if (job->wlm->destroy)
        job->wlm->destroy(job);

    LIST_REMOVE(job, list);
    flags_clear(&job->end_flags);
    rank_probe_clear(&job->probe);
    context_clear(&job->context);
    rangeset_clear(&job->nodes);
    strv_clear(&job->own_env);
    strv_clear(&job->relay_env);
    strv_clear(&job->places);
    strv_clear(&job->programs);
    free(job->id);
    free(job->launcher_host);
    free(job->spread_command);
    free(job->gate_token);
    free(job->gate_path);
    free(job->directory_name);
    free(job->directory);
    free(job->ranks);
    free(job->fault);
    free(job);
}

static void destroy_task(void *job)
{
    job_destroy(job, false);
}

void job_destroy_in_background(struct job *job)
{
    job->closing = true;
    handle_remove(HANDLE_APP, job->handle);
    sessions_retire(job);
    task_start(destroy_task, job);
}

void jobs_destroy_all(void)
{
    struct job *job;

    LIST_FOREACH (job, &jobs, list)
        if (!job->closing)
            job_destroy_in_background(job);
    AWAIT(LIST_EMPTY(&jobs), NEVER);
}

bool job_has_ended(const struct job *job)
{
    if (job->launcher)
        return job->launcher->child->ended;
    return job->manager_saw_end ||
           (job->state == JOB_READY && job->marked[RANK_ENDED] == job->rank_count);
}

bool job_proves_over(struct job *job)
{
    KEEP_FAILURE;
    double pause = 0, deadline = now() + (job->killed_with_job ? ENDING_SECONDS : 0);

    while (job->killed_with_job && !job_has_ended(job) && task_pace(&pause, 1, deadline))
        if (!job->launcher && job->wlm->has_ended(job))
            job->manager_saw_end = true;
    return job->killed_with_job && job_has_ended(job);
}

/* For a request that may end the job before every daemon has answered. */
static int run_unless_over(struct job *job, enum operation operation, struct writer *body,
                           const struct rangeset *nodes, double extra_seconds, const char *doing)
{
    int result = request_run(job->tree, operation, body, nodes, extra_seconds, doing);
    return result < 0 && job_proves_over(job) ? 0 : result;
}

/* Whether all the ranks that we have not seen end are on nodes that we have lost. */
static bool only_manager_knows(const struct job *job)
{
    if (job->launcher || !job->tree->losses)
        return false;
    RANGESET_FOREACH (number, &job->nodes) {
        const struct node *node = job->tree->numbered[number];
        if (!node->lost && !node->finished)
            return false;
    }
    return true;
}

struct watcher {
    struct job *job;
    struct use use;
    bool cancelled;
};

static void watch(void *context)
{
    AUTO_FREE struct watcher *watcher = context;
    struct job *job = watcher->job;
    double pause = 0;

    task_cancel_by(&watcher->cancelled);
    if (job->state == JOB_STARTING)
        startup_finish(job);
    while (AWAIT(job_has_ended(job) || only_manager_knows(job), NEVER) && !job_has_ended(job)) {
        job->manager_saw_end = job->wlm->has_ended(job);
        if (!job->manager_saw_end && !task_pace(&pause, 10, NEVER))
            break;
    }
    flags_set(&job->end_flags, true);
    use_end(&watcher->use);
}

void job_register(struct job *job)
{
    struct watcher *watcher = xcalloc(1, sizeof *watcher);

    job->handle = handle_add(HANDLE_APP, job);
    watcher->job = job;
    use_begin(&watcher->use, &job->users, &watcher->cancelled);
    task_start(watch, watcher);
}

int job_release_barrier(struct job *job)
{
    AUTO_WRITER struct writer body = {0};

    if (!job->barrier_closed)
        return failure("job %s is not held at the barrier", job->id);
    job->barrier_closed = false;
    put_u32(&body, job->hold == CTI_HOLD_NONE);
    if (job->wlm->before_release)
        job->wlm->before_release(job);
    return run_unless_over(job, OP_RELEASE, &body, NULL, 0, "release the ranks");
}

int job_signal(struct job *job, const struct rangeset *ranks, int signal)
{
    AUTO_WRITER struct writer body = {0};

    if (signal <= 0 || signal >= NSIG)
        return failure("%d is not a signal", signal);
    if (startup_await(job) < 0)
        return -1;
    if (job_has_ended(job))
        return failure("job %s has ended", job->id);

    if (signal == SIGCONT && job->continue_releases && job->barrier_closed &&
        rangeset_size(ranks) == job->rank_count)
        return job_release_barrier(job);

    AUTO_RANGESET struct rangeset nodes = placement_nodes_of(job, ranks);
    put_u32(&body, (uint32_t)signal);
    put_set(&body, ranks);
    return run_unless_over(job, OP_SIGNAL, &body, &nodes, 0, "signal the ranks");
}

static int end_ranks(struct job *job, const struct rangeset *nodes, double grace)
{
    AUTO_WRITER struct writer body = {0};

    put_double(&body, grace);
    return run_unless_over(job, OP_END_RANKS, &body, nodes, grace + RANK_KILL_SECONDS,
                           "end the ranks");
}

int job_end(struct job *job, double grace)
{
    int result = 0;

    if (!job_has_ended(job))
        result = startup_await(job) < 0 ? -1 : end_ranks(job, &job->nodes, grace);
    if (!job->launcher)
        return result;
    launcher_end(job, result == 0);
    return job_has_ended(job) ? 0 : await_failure("the launcher of job %s does not end", job->id);
}
