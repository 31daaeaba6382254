/* Attaching to a step. Its ranks are found on the nodes, so srun may be anywhere. */
#include <string.h>
#include <unistd.h>

#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/placement.h"
#include "frontend/agent/requests.h"
#include "frontend/wlm/slurm/slurm.h"

enum {
    /* A rank that is still not there this long after its step was made is taken to have ended. */
    STARTING_SECONDS = 10,
    ANY_STEP = -1
};

struct wanted {
    char *job; /* as squeue takes it */
    long step;
};

static int parse_id(const char *id, struct wanted *wanted)
{
    size_t length = strspn(id, "0123456789");
    char *end = NULL;

    if (length && id[length] && strchr("_+", id[length]) && strspn(id + length + 1, "0123456789"))
        length += 1 + strspn(id + length + 1, "0123456789");
    wanted->job = xstrndup(id, length);
    wanted->step = id[length] == '.' ? strtol(id + length + 1, &end, 10) : ANY_STEP;
    if (!length || (end ? end == id + length + 1 || wanted->step < 0 || (*end && *end != '+')
                        : id[length] != 0))
        return failure("'%s' is not a Slurm job or step; write one like 812, 812.0 or 812_3.0", id);
    return 0;
}

/* The number that sbatch gives for an array is also that of one of its tasks. With a step, it
 * means that task. */
static bool is_wanted(const struct slurm_queue *queue, const struct slurm_step *step,
                      const struct wanted *wanted)
{
    const struct slurm_allocation *allocation = slurm_allocation_of(queue, step->job);

    if (!allocation || allocation->over)
        return false;
    if (wanted->step == ANY_STEP)
        return true;
    return step->step == wanted->step && (allocation->group >= 0 || strpbrk(wanted->job, "_+") ||
                                          step->job == strtoul(wanted->job, NULL, 10));
}

static bool same_step(const struct slurm_queue *queue, const struct slurm_step *a,
                      const struct slurm_step *b)
{
    const struct slurm_allocation *first = slurm_allocation_of(queue, a->job);
    const struct slurm_allocation *second = slurm_allocation_of(queue, b->job);
    return first && second && first->leader == second->leader && a->step == b->step;
}

/* STEP must have its allocation. Only those of a heterogeneous job have several parts. */
static const struct slurm_step *first_part(const struct slurm_queue *queue,
                                           const struct slurm_step *step)
{
    const struct slurm_step *first =
        slurm_allocation_of(queue, step->job)->group < 0 ? step : queue->steps;

    while (first < step && !same_step(queue, first, step))
        first++;
    return first;
}

/* Sets *FOUND to the one step that is wanted, or to NULL if there is none yet. */
static int find_step(const struct slurm_queue *queue, const struct wanted *wanted,
                     const struct slurm_step **found)
{
    AUTO(job_list_clear) struct job_list choices = {0};
    bool alive = false;

    for (size_t i = 0; i < queue->allocation_count; i++) {
        if (queue->allocations[i].user != getuid())
            return failure("job %s is not yours: it belongs to user %u", wanted->job,
                           queue->allocations[i].user);
        alive |= !queue->allocations[i].over;
    }
    if (!alive)
        return failure("Slurm has no job %s that is running or waiting to", wanted->job);

    *found = NULL;
    for (const struct slurm_step *step = queue->steps; step < queue->steps + queue->step_count;
         step++) {
        if (is_wanted(queue, step, wanted) && first_part(queue, step) == step) {
            job_list_add(&choices, &slurm_wlm, step->id, step->name);
            *found = step;
        }
    }
    if (choices.count <= 1)
        return 0;
    AUTO_FREE char *what = xformat("step of job %s", wanted->job);
    free(job_list_only(&choices, what));
    return -1;
}

static int take_step(struct job *job, const struct slurm_queue *queue,
                     const struct slurm_step *step)
{
    const struct slurm_allocation *allocation = slurm_allocation_of(queue, step->job);
    size_t tasks = 0, parts = 0;

    if (slurm_step_is_mpirun(step))
        return slurm_was_submitted(allocation)
                   ? failure("job %u " HELD_ONLY_UNDER_SRUN, allocation->leader)
                   : slurm_attach_to_mpirun(job, step->job, step);
    slurm_set_id(job, allocation->leader, step->step);
    for (const struct slurm_step *part = step; part < queue->steps + queue->step_count; part++) {
        if (same_step(queue, part, step)) {
            tasks += part->tasks;
            parts++;
        }
    }
    slurm_job_of(job)->heterogeneous = parts > 1;
    slurm_job_of(job)->part_job = step->job;
    job->settled_at = now() + STARTING_SECONDS - difftime(time(NULL), step->started);

    slurm_name_rank_variables(&job->probe);
    /* For a heterogeneous step this is the whole, though its other parts may not show yet. */
    strv_add(&job->probe.size_variables, "SLURM_STEP_NUM_TASKS");
    strv_addf(&job->probe.marks, "SLURM_JOB_ID=%u", allocation->leader);
    strv_addf(&job->probe.marks, "SLURM_STEP_ID=%u", step->step);
    if (slurm_expect_submitted(job, allocation) < 0)
        return -1;
    return placement_grow(job, tasks) < 0 ? -1 : slurm_start_daemons_by_part(job, queue);
}

int slurm_attach(struct job *job, const char *id, double deadline)
{
    AUTO_QUEUE struct slurm_queue queue = {0};
    struct wanted wanted;
    int parsed = parse_id(id, &wanted);
    AUTO_FREE char *number = wanted.job;
    const struct slurm_step *step = NULL;
    double pause = 0;

    if (parsed < 0)
        return -1;
    do {
        if (slurm_query(&queue, number, &job->context) < 0 || find_step(&queue, &wanted, &step) < 0)
            return -1;
        if (step)
            return take_step(job, &queue, step);
        /* What we queued ourselves is held for us, so we wait for it as a launch would. */
        if (queue.allocations && slurm_was_submitted(queue.allocations) && wanted.step <= 0 &&
            deadline <= now() && pause == 0)
            deadline = NEVER;
    } while (task_pace(&pause, 5, deadline));

    if (wanted.step != ANY_STEP || task_cancelled())
        return await_failure("job %s is not running a step %ld", number, wanted.step);
    if (queue.allocation_count > 1 && queue.allocations->group < 0)
        return failure("job %s is running no step; for an mpirun, name one task, as in %s_1",
                       number, number);
    if (!slurm_script_has_mpirun(queue.allocations->number, &job->context))
        return failure(
            "job %s is running no step; if an mpirun has started its ranks, name that as "
            "pid:HOST:N",
            number);
    if (slurm_attach_to_mpirun(job, queue.allocations->number, NULL) < 0)
        return await_failure("job %s is running no step, nor an mpirun that we can reach: %s",
                             number, error_text());
    return 0;
}

static int place_listed(struct job *job, struct node *node, const char *listing)
{
    enum {
        PID,
        JOB,
        STEP,
        LOCAL_RANK,
        RANK,
        COLUMNS
    };
    AUTO_STRV char **lines = strv_split(listing, "\n");

    for (char **line = lines; line && *line; line++) {
        AUTO_STRV char **columns = strv_split(*line, " \t");
        if (strv_count(columns) != COLUMNS || !strspn(columns[RANK], "0123456789"))
            continue;
        uint32_t rank = (uint32_t)strtoul(columns[RANK], NULL, 10);
        if (rank < job->rank_count && !job->ranks[rank].node &&
            placement_set(job, rank, node, (pid_t)strtol(columns[PID], NULL, 10)) < 0)
            return -1;
    }
    return 0;
}

static bool every_node_has_a_rank(const struct tree *tree)
{
    for (size_t i = 0; i < tree->node_count; i++)
        if (!tree->nodes[i]->ranks.count)
            return false;
    return true;
}

int slurm_list_pids(struct job *job)
{
    const struct slurm_job *slurm = slurm_job_of(job);
    AUTO_FREE char *step = xformat("%u.%u", slurm->part_job, slurm->step);
    AUTO_WRITER struct writer body = {0};
    AUTO_REQUEST struct request request = {0};

    /* In a heterogeneous step it numbers each part's ranks from 0. */
    if (slurm->heterogeneous || slurm->of_mpirun)
        return 0;
    /* Slurm forks all of a node's tasks before any runs, so those that it now omits have ended. */
    if (every_node_has_a_rank(job->tree))
        job->settled_at = 0;
    put_strv(&body, STRV("scontrol", "listpids", step));
    request_send(&request, job->tree, OP_RUN, &body, NULL, 0);
    if (request_await(&request, job->tree) < 0)
        return -1;
    FOLD_FOREACH (entry, &request.result) {
        struct reader answer = reader_of(entry->value.data, entry->value.size);
        if (entry->value.kind == RESULT_DONE &&
            place_listed(job, job->tree->numbered[entry->set.ranges[0].first], get_text(&answer)) <
                0)
            return -1;
    }
    return 0;
}
