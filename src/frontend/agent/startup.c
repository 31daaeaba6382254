#include "frontend/agent/startup.h"

#include <string.h>

#include "common/files.h"
#include "common/log.h"
#include "common/strv.h"
#include "common/task.h"
#include "daemon/gate/meeting.h"
#include "frontend/agent/daemons.h"
#include "frontend/agent/hold.h"
#include "frontend/agent/launcher.h"
#include "frontend/agent/placement.h"
#include "frontend/agent/requests.h"
#include "frontend/wlm/wlm.h"

enum {
    ROOMY_BYTES = 64 << 20,
    LAST_WORDS_SECONDS = 1
};

void startup_take_notice(struct job *job, const struct fold_entry *notice)
{
    if (notice->value.kind == NOTICE_HELD) {
        placement_mark(job, &notice->set, RANK_HELD);
        placement_grow(job, notice->value.tag);
        return;
    }
    job->rank_is_loose |= !notice->value.tag;
    if (!job->fault && job->state == JOB_STARTING) {
        AUTO_FREE char *who = placement_describe(job, &notice->set);
        job->fault = xformat("cannot hold %s: %s", who, notice->value.data);
    }
}

/* The first node on which a place is of no use, or has less room than ROOM. */
static const struct node *objector(const struct job *job, size_t place, uint64_t room)
{
    for (size_t i = 0; i < job->tree->node_count; i++) {
        const struct node *node = job->tree->nodes[i];
        if ((!job->grows || node->ranks.count) && (node->fault[place] || node->room[place] < room))
            return node;
    }
    return NULL;
}

/* A session has one path on all nodes, so the place must suit them all. */
static int choose_directory(struct job *job)
{
    static const uint64_t ROOMS[] = {ROOMY_BYTES, 0};
    AUTO_STRV char **faults = NULL;

    for (size_t pass = 0; pass < COUNT_OF(ROOMS); pass++) {
        for (size_t i = 0; job->places[i]; i++) {
            const struct node *node = objector(job, i, ROOMS[pass]);
            if (!node) {
                job->directory = xformat("%s/%s", job->places[i], job->directory_name);
                return 0;
            }
            if (!ROOMS[pass])
                strv_addf(&faults, "%s on %s: %s", job->places[i], node->name, node->fault[i]);
        }
    }
    AUTO_FREE char *text = strv_join(faults, "; ");
    return failure("there is no directory to work in (%s); set " CTI_BACKEND_TMPDIR_ENV_VAR
                   " to one that allows writing and execution on every node",
                   text);
}

/* Gives each node the pids that its launcher has listed, after its name if NAMED. STORE holds them.
 */
static void add_parts(struct request *request, const struct job *job, uint32_t first, uint32_t end,
                      bool named, struct writer *store)
{
    const struct tree *tree = job->tree;

    request->part_count = end - first;
    request->parts = xcalloc(request->part_count, sizeof *request->parts);
    for (uint32_t i = first; i < end; i++) {
        size_t start = store->size;
        if (named)
            put_text(store, tree->numbered[i]->name);
        RANGESET_FOREACH (rank, &tree->numbered[i]->ranks) {
            put_u32(store, (uint32_t)rank);
            put_u32(store, (uint32_t)job->ranks[rank].pid);
        }
        request->parts[i - first] = (struct request_part){.node = i, .size = store->size - start};
    }
    for (size_t i = 0, at = 0; store->data && i < request->part_count;
         at += request->parts[i++].size)
        request->parts[i].data = store->data + at;
}

/* Sets up the nodes with numbers from FIRST to just before END. */
static int set_up_nodes(struct job *job, uint32_t first, uint32_t end)
{
    struct job_setup setup = {.wlm = job->wlm->type,
                              .job_id = job->id,
                              .directory = job->directory,
                              .log_directory = job->context.log_directory,
                              .wrapper = hold_wrapper_name(&job->context),
                              .launched = job->launcher || job->relay_env,
                              .probe = job->probe,
                              .hold = job->hold,
                              .gate_token = job->gate_token,
                              .gate_path = job->gate_path,
                              .native_barrier = job->native_barrier,
                              .killed_with_job = job->killed_with_job,
                              .stopped_at_exec = job->stopped_at_exec,
                              .relay_env = job->relay_env};
    const struct node *only = end - first == 1 ? job->tree->numbered[first] : NULL;
    /* A launcher's own host may lack the place, and then loads the installed gate. */
    bool installs = job->installs_gate && !(job->grows && only && only->is_local && only->fault[0]);
    AUTO_FREE char *gate = installed_path(GATE_FILE);
    AUTO_FREE char *image = installs ? file_read(gate, &setup.gate_size) : NULL;
    AUTO_WRITER struct writer body = {0}, parts = {0};
    AUTO_REQUEST struct request request = {0};
    AUTO_RANGESET struct rangeset nodes = {0};

    if (installs && !image)
        return -1;
    if (job->relay_env && !job->spread_command &&
        !(job->spread_command = daemons_remote_command(job)))
        return -1;
    setup.gate_image = image;
    setup.spread_command = job->spread_command;
    put_job_setup(&body, &setup);
    add_parts(&request, job, first, end, true, &parts);
    rangeset_add_range(&nodes, first, end - 1);
    request_send(&request, job->tree, OP_SETUP, &body, &nodes, 0);
    job->nodes_set_up = end;
    return request_finish(&request, job->tree, "prepare for the job");
}

/* In the order of their numbers, since a request comes to a node through one with a lower. */
static bool has_arrival(const struct job *job, size_t number)
{
    return number < job->tree->numbered_count && !job->tree->numbered[number]->placing;
}

static int set_up_arrivals(struct job *job)
{
    while (has_arrival(job, job->nodes_set_up)) {
        uint32_t first = (uint32_t)job->nodes_set_up, end = first + 1;
        struct node **nodes = job->tree->numbered;

        while (has_arrival(job, end) &&
               !(job->grows && (nodes[first]->is_local || nodes[end]->is_local)))
            end++;
        if (set_up_nodes(job, first, end) < 0)
            return -1;
    }
    return 0;
}

int startup_set_up(struct job *job)
{
    if (job->nodes_set_up && job->nodes_set_up == job->tree->node_count)
        return 0;
    if (daemons_await(job) < 0 || (!job->grows && !job->directory && choose_directory(job) < 0))
        return -1;
    return set_up_arrivals(job);
}

int startup_catch_ranks(struct job *job)
{
    AUTO_WRITER struct writer parts = {0};
    AUTO_REQUEST struct request request = {0};

    if (!job->nodes_set_up)
        return 0;
    add_parts(&request, job, 0, (uint32_t)job->nodes_set_up, false, &parts);
    request_send(&request, job->tree, OP_CATCH_RANKS, NULL, NULL, 0);
    return request_finish(&request, job->tree, "hold the ranks");
}

static int settle(struct job *job)
{
    AUTO_WRITER struct writer body = {0};

    if (choose_directory(job) < 0)
        return -1;
    put_text(&body, job->id);
    put_text(&body, job->directory);
    return request_run(job->tree, OP_SETTLE, &body, &job->nodes, 0, "prepare for the job");
}

static bool all_held(const struct job *job)
{
    return job->rank_count && job->marked[RANK_HELD] == job->rank_count;
}

static const struct node *lost_node(const struct tree *tree)
{
    for (size_t i = 0; i < tree->numbered_count; i++)
        if (tree->numbered[i]->lost)
            return tree->numbered[i];
    return NULL;
}

static bool barrier_is_decided(const struct job *job)
{
    return job->fault || all_held(job) || job_has_ended(job) ||
           (job->tree->losses && lost_node(job->tree)) || (job->grows && job->tree->fault);
}

static int await_barrier(struct job *job)
{
    const struct tree *tree = job->tree;
    double deadline = now() + job->start_seconds;

    while (AWAIT(barrier_is_decided(job) || has_arrival(job, job->nodes_set_up), deadline) &&
           !barrier_is_decided(job)) {
        if (set_up_arrivals(job) < 0)
            return -1;
        deadline = now() + job->start_seconds;
    }
    /* The launcher can hear of a rank's end before we do. What a daemon has to say about that comes
     * ahead of its answer to anything. */
    if (!job->fault && !all_held(job) && job_has_ended(job)) {
        AUTO_WRITER struct writer body = {0};
        put_u32(&body, false);
        request_run(job->tree, OP_FIND_RANKS, &body, NULL, 0, "find the ranks");
    }
    if (job->fault) {
        /* What a dead rank wrote tells why it died, and srun drops what is still on its way once we
         * kill another. The others mostly die in the same way, which ends the launcher. */
        if (job->launcher)
            AWAIT(job_has_ended(job) || job->rank_is_loose, now() + LAST_WORDS_SECONDS);
        return failure("%s", job->fault);
    }
    if (all_held(job))
        return 0;
    if (job->grows && tree->fault)
        return failure("cannot start our daemon on %s", tree->fault);

    AUTO_RANGESET struct rangeset late = {0};
    for (uint32_t rank = 0; rank < job->rank_count; rank++)
        if (!placement_has_mark(job, rank, RANK_HELD))
            rangeset_add(&late, rank);
    AUTO_FREE char *who = late.count ? placement_describe(job, &late) : xstrdup("the ranks");
    if (job_has_ended(job))
        return failure("the job ended before %s could be held", who);
    if (lost_node(tree))
        return failure("cannot hold the ranks on %s: %s", lost_node(tree)->name,
                       lost_node(tree)->lost);
    if (!tree_is_whole(tree))
        return daemons_report_absent(job);

    return await_failure("%s did not reach the barrier within %g s; in a script, start the program "
                         "with exec, or if it is slow to load, raise CTI_START_TIMEOUT",
                         who, job->start_seconds);
}

static int take_processes(struct job *job, struct node *node, const struct fold_value *answer)
{
    struct reader reader = reader_of(answer->data, answer->size);

    if (placement_grow(job, get_u32(&reader)) < 0)
        return -1;
    for (uint32_t left = get_count(&reader, 2 * sizeof left); left > 0; left--) {
        uint32_t rank = get_u32(&reader);
        if (placement_set(job, rank, node, (pid_t)get_u32(&reader)) < 0)
            return -1;
    }
    placement_review_node(job, node);
    if (node->ranks.count)
        rangeset_add(&job->nodes, node->number);
    return 0;
}

static void take_program(struct job *job, const struct fold_entry *entry)
{
    uint32_t index = 0;

    /* A rank that has ended keeps the program that it had. */
    if (!entry->value.size)
        return;
    while (job->programs && job->programs[index] &&
           strcmp(job->programs[index], entry->value.data) != 0)
        index++;
    if (!job->programs || !job->programs[index])
        strv_add(&job->programs, entry->value.data);
    RANGESET_FOREACH (rank, &entry->set)
        if ((size_t)rank < job->rank_count)
            job->ranks[rank].program = index;
}

static int ask_for_ranks(struct job *job, bool search)
{
    AUTO_WRITER struct writer body = {0}, parts = {0};
    AUTO_REQUEST struct request request = {0};

    put_u32(&body, search);
    if (search)
        add_parts(&request, job, 0, (uint32_t)job->tree->numbered_count, false, &parts);
    request_send(&request, job->tree, OP_FIND_RANKS, &body, NULL, 0);
    if (job->state == JOB_READY ? request_await(&request, job->tree) < 0
                                : request_finish(&request, job->tree, "find the ranks") < 0)
        return -1;

    FOLD_FOREACH (entry, &request.result)
        if (entry->value.kind == RESULT_DONE)
            RANGESET_FOREACH (number, &entry->set)
                if (take_processes(job, job->tree->numbered[number], &entry->value) < 0)
                    return -1;
    FOLD_FOREACH (entry, &request.result)
        if (entry->value.kind == RESULT_REPLY)
            take_program(job, entry);
    return 0;
}

/* A manager shows a job before its ranks exist, and nothing announces them, so this asks again. */
static int find_ranks(struct job *job)
{
    double pause = 0, deadline = now() + job->start_seconds;

    do {
        bool settled = now() >= job->settled_at;
        if (ask_for_ranks(job, !job->barrier_closed && !placement_is_complete(job)) < 0)
            return -1;
        if (!placement_is_complete(job) && job->wlm->list_pids &&
            (job->wlm->list_pids(job) < 0 || ask_for_ranks(job, true) < 0))
            return -1;
        if (placement_is_complete(job))
            return 0;
        if (settled && job->nodes.count) {
            AUTO_RANGESET struct rangeset gone = placement_unknown_ranks(job);
            placement_mark(job, &gone, RANK_ENDED);
            return 0;
        }
        if (job->launcher ? job_has_ended(job) : job->wlm->has_ended(job))
            return failure("job %s has ended", job->id);
    } while (task_pace(&pause, 1, deadline));

    AUTO_RANGESET struct rangeset unknown = placement_unknown_ranks(job);
    AUTO_FREE char *who = unknown.count ? placement_describe(job, &unknown) : xstrdup("any rank");
    return await_failure("cannot find %s of job %s within %g s", who, job->id, job->start_seconds);
}

int startup_finish(struct job *job)
{
    if (startup_set_up(job) == 0 && (!job->barrier_closed || await_barrier(job) == 0) &&
        find_ranks(job) == 0 && (!job->grows || settle(job) == 0)) {
        log_debug("job %s is ready: %zu ranks", job->id, job->rank_count);
        job->state = JOB_READY;
        return 0;
    }
    log_debug("%s", error_text());
    free(job->fault);
    job->fault = xstrdup(error_text());
    job->state = JOB_UNREACHABLE;
    return -1;
}

int startup_await(struct job *job)
{
    if (!AWAIT(job->state != JOB_STARTING, NEVER))
        return failure("cancelled");
    return job->state == JOB_READY ? 0 : failure("%s", job->fault);
}

int startup_refresh(struct job *job)
{
    if (startup_await(job) < 0)
        return -1;
    return job->hold == CTI_HOLD_PROGRAM || job_has_ended(job) ? 0 : ask_for_ranks(job, false);
}
