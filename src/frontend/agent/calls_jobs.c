/* The calls on a registered job. */
#include "common/proc.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/call.h"
#include "frontend/agent/launcher.h"
#include "frontend/agent/placement.h"
#include "frontend/agent/startup.h"
#include "frontend/wlm/wlm.h"

struct job *call_job(struct call *call)
{
    struct job *job = handle_find(HANDLE_APP, get_u64(&call->arguments));
    if (job)
        use_begin(&call->job_use, &job->users, &call->cancelled);
    return job;
}

int call_is_valid(struct call *call)
{
    enum handle_kind kind = get_u32(&call->arguments);
    void *object = handle_find(kind, get_u64(&call->arguments));
    bool ended = object && kind == HANDLE_APP && job_has_ended(object);

    if (ended)
        job_destroy_in_background(object);
    put_u32(&call->results, object && !ended);
    return 0;
}

int call_describe_app(struct call *call)
{
    const struct job *job = call_job(call);
    uint32_t hosts = 0;

    if (!job)
        return -1;
    for (size_t i = 0; i < job->tree->node_count; i++)
        hosts += job->tree->nodes[i]->ranks.count > 0;
    put_text(&call->results, job->id);
    put_text(&call->results, job->launcher_host ? job->launcher_host : own_host_name());
    put_u32(&call->results, (uint32_t)job->rank_count);
    put_u32(&call->results, hosts);
    return 0;
}

int call_placement(struct call *call)
{
    const struct job *job = call_job(call);
    size_t count;

    if (!job)
        return -1;
    AUTO_FREE struct node **hosts = placement_hosts(job, &count);
    put_u32(&call->results, (uint32_t)count);
    for (size_t i = 0; i < count; i++)
        put_text(&call->results, hosts[i]->name);
    for (size_t i = 0; i < count; i++)
        put_u32(&call->results, (uint32_t)rangeset_size(&hosts[i]->ranks));
    return 0;
}

int call_binaries(struct call *call)
{
    struct job *job = call_job(call);

    if (!job || startup_refresh(job) < 0)
        return -1;
    if (!job->programs)
        return failure("the ranks of job %s have ended", job->id);

    /* Only the programs that are still some rank's, in the order of the ranks. */
    AUTO_FREE uint32_t *places = xcalloc(strv_count(job->programs), sizeof *places);
    AUTO_STRV char **programs = NULL;
    for (size_t rank = 0; rank < job->rank_count; rank++) {
        uint32_t program = job->ranks[rank].program;
        if (!places[program]) {
            strv_add(&programs, job->programs[program]);
            places[program] = (uint32_t)strv_count(programs);
        }
    }
    put_strv(&call->results, programs);
    put_u32(&call->results, (uint32_t)job->rank_count);
    for (size_t rank = 0; rank < job->rank_count; rank++)
        put_u32(&call->results, places[job->ranks[rank].program] - 1);
    return 0;
}

int call_processes(struct call *call)
{
    struct job *job = call_job(call);
    size_t count;

    if (!job || (job->hold == CTI_HOLD_NONE && startup_refresh(job) < 0))
        return -1;
    AUTO_FREE struct node **hosts = placement_hosts(job, &count);
    AUTO_FREE uint32_t *places = xcalloc(job->rank_count, sizeof *places);
    for (size_t i = 0; i < count; i++)
        RANGESET_FOREACH (rank, &hosts[i]->ranks)
            places[rank] = (uint32_t)i + 1;

    put_u32(&call->results, (uint32_t)job->rank_count);
    for (size_t rank = 0; rank < job->rank_count; rank++) {
        put_u32(&call->results, places[rank] - 1);
        put_u32(&call->results, (uint32_t)job->ranks[rank].pid);
    }
    return 0;
}

int call_time_left(struct call *call)
{
    struct job *job = call_job(call);
    double seconds = CTI_NO_LIMIT;

    if (!job || (job->wlm->time_left && job->wlm->time_left(job, &seconds) < 0))
        return -1;
    put_double(&call->results, seconds);
    return 0;
}

int call_release_barrier(struct call *call)
{
    struct job *job = call_job(call);
    return job ? job_release_barrier(job) : -1;
}

int call_signal(struct call *call)
{
    struct job *job = call_job(call);
    AUTO_RANGESET struct rangeset ranks = {0};

    if (!job || placement_parse(job, get_text(&call->arguments), &ranks) < 0)
        return -1;
    return job_signal(job, &ranks, (int)get_u32(&call->arguments));
}

int call_wait_app(struct call *call)
{
    struct job *job = call_job(call);

    if (!job)
        return -1;
    bool ended = AWAIT(job_has_ended(job), deadline_after(get_double(&call->arguments)));
    if (!ended && task_cancelled())
        return failure("cancelled");
    if (ended && job->launcher)
        launcher_await_output(job->launcher);
    put_u32(&call->results, ended);
    put_u32(&call->results,
            (uint32_t)(job->launcher ? shell_status(job->launcher->child->status) : -1));
    return 0;
}

int call_watch_app(struct call *call)
{
    struct job *job = call_job(call);

    if (!job)
        return -1;
    flags_add(&job->end_flags, &call->fds[0]);
    return 0;
}

int call_end_app(struct call *call)
{
    struct job *job = call_job(call);
    double grace = get_double(&call->arguments);

    return job ? job_end(job, grace >= 0 ? grace : NEVER) : -1;
}

int call_deregister(struct call *call)
{
    struct job *job = call_job(call);
    bool runs_on = get_u32(&call->arguments);

    if (!job || (runs_on && job->barrier_closed && job_release_barrier(job) < 0))
        return -1;
    use_end(&call->job_use);
    if (!job->closing)
        job_destroy(job, runs_on);
    return 0;
}
