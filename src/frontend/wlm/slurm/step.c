/* Asking Slurm about steps, and making the step that our daemons run in. */
#include <string.h>
#include <unistd.h>

#include "common/hostlist.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/daemons.h"
#include "frontend/wlm/slurm/slurm.h"

struct slurm_job *slurm_job_of(struct job *job)
{
    if (!job->manager_data)
        job->manager_data = xcalloc(1, sizeof(struct slurm_job));
    return job->manager_data;
}

void slurm_set_id(struct job *job, uint32_t number, uint32_t step)
{
    slurm_job_of(job)->job = number;
    slurm_job_of(job)->step = step;
    free(job->id);
    job->id = step == SLURM_NO_STEP ? xformat("%u", number) : xformat("%u.%u", number, step);
}

void slurm_name_rank_variables(struct rank_probe *probe)
{
    strv_add(&probe->rank_variables, "SLURM_PROCID");
}

char **slurm_clean_env(const struct context *context)
{
    static const char *const STEERING[] = {"SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SCANCEL_"};
    static const char *const KEPT[] = {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"};
    char **env = context_own_env(context);

    for (size_t i = 0; i < COUNT_OF(STEERING); i++)
        env_unset_prefix(&env, STEERING[i]);
    for (size_t i = 0; i < COUNT_OF(KEPT); i++)
        if (env_value(context->env, KEPT[i]))
            env_set(&env, KEPT[i], env_value(context->env, KEPT[i]));
    return env;
}

/* Both at once, since each costs the start of a process. */
static int query_once(struct slurm_queue *queue, const char *filter, char *const *env)
{
    double deadline = now() + COMMAND_SECONDS;
    struct command *asking_steps = command_start(
        STRV("squeue", "--noheader", "--all", "--steps", filter, "--Format", SLURM_STEP_FORMAT),
        env, NULL);
    AUTO_FREE char *allocations = command_run(
        STRV("squeue", "--noheader", "--all", filter, "--Format", SLURM_ALLOCATION_FORMAT), env);

    if (!allocations) {
        command_destroy(asking_steps);
        /* That is how squeue says that there is no such job. */
        return strstr(error_text(), "Invalid job id") ? 0 : -1;
    }
    AUTO_FREE char *steps = command_collect(asking_steps, deadline);
    slurm_parse_allocations(queue, allocations);
    slurm_parse_steps(queue, steps);
    return steps || strstr(error_text(), "Invalid job id") ? 0 : -1;
}

int slurm_query(struct slurm_queue *queue, const char *id, const struct context *context)
{
    AUTO_STRV char **env = slurm_clean_env(context);
    AUTO_FREE char *filter = id ? xformat("--jobs=%s", id) : xformat("--user=%u", getuid());

    slurm_queue_clear(queue);
    if (query_once(queue, filter, env) < 0)
        return -1;
    if (!id || !queue->allocation_count || queue->allocations[0].group < 0)
        return 0;

    /* Slurm shows the whole of a heterogeneous job only among the rest of its user's. */
    uint32_t leader = queue->allocations[0].leader;
    AUTO_FREE char *wider = xformat("--user=%u", queue->allocations[0].user);
    size_t kept = 0;

    slurm_queue_clear(queue);
    int result = query_once(queue, wider, env);
    for (size_t i = 0; i < queue->allocation_count; i++)
        if (queue->allocations[i].leader == leader)
            queue->allocations[kept++] = queue->allocations[i];
    queue->allocation_count = kept;
    return result;
}

static int add_setting(char ***argv, const struct job *job, const char *name)
{
    if (strv_add_words(argv, env_get(job->context.env, name)) < 0)
        return failure("%s: %s", name, error_text());
    return 0;
}

/* The step must fit beside a job that has every slot, outlive a lost node, and end only when we do.
 */
static int add_options(char ***argv, const struct job *job)
{
    const char *gres = env_get(job->context.env, "CTI_SLURM_DAEMON_GRES");

    if (!env_get(job->context.env, "CTI_SRUN_OVERRIDE"))
        strv_extend(argv, STRV("--mpi=none", "--no-kill", "--kill-on-bad-exit=0", "--wait=0",
                               "--mem=0", "--cpu-bind=none", "--quiet"));
    if (gres)
        strv_addf(argv, "--gres=%s", *gres ? gres : "none");
    if (add_setting(argv, job, "CTI_SRUN_OVERRIDE") < 0 ||
        add_setting(argv, job, "CTI_SRUN_APPEND") < 0)
        return -1;
    strv_extend(argv,
                STRV("--job-name", SLURM_DAEMON_STEP, "--overlap", "--export=ALL", "--chdir=/",
                     "--input=all", "--output=all", "--error=all", "--distribution=cyclic"));
    return add_setting(argv, job, "CTI_SLURM_DAEMON_ARGS");
}

int slurm_start_daemons(struct job *job, char *const *nodes, int group)
{
    AUTO_STRV char **argv = strv_copy(STRV("srun")), **env = slurm_clean_env(&job->context);
    AUTO_FREE char **fresh = xcalloc(strv_count(nodes) + 1, sizeof *fresh);
    size_t count = 0;

    for (; nodes && *nodes; nodes++) {
        struct node *node = tree_expect(job->tree, *nodes);
        if (!node->asked_for)
            fresh[count++] = node->name;
        node->asked_for = true;
    }
    if (!count)
        return 0;
    if (add_options(&argv, job) < 0)
        return -1;

    AUTO_FREE char *list = daemons_list_file(job, fresh);
    if (!list)
        return -1;
    strv_addf(&argv, "--jobid=%u", slurm_job_of(job)->job);
    if (group >= 0)
        strv_addf(&argv, "--het-group=%d", group);
    strv_addf(&argv, "--nodes=%zu", count);
    strv_addf(&argv, "--ntasks=%zu", count);
    strv_addf(&argv, "--nodelist=%s", list);
    return daemons_start(job, argv, env, "$SLURMD_NODENAME");
}

int slurm_start_daemons_by_part(struct job *job, const struct slurm_queue *queue)
{
    const struct slurm_job *slurm = slurm_job_of(job);

    for (const struct slurm_step *part = queue->steps; part < queue->steps + queue->step_count;
         part++) {
        const struct slurm_allocation *allocation = slurm_allocation_of(queue, part->job);
        AUTO_STRV char **nodes = NULL;

        if (allocation && allocation->leader == slurm->job && part->step == slurm->step &&
            (hostlist_expand(&nodes, part->nodes) < 0 ||
             slurm_start_daemons(job, nodes, allocation->group) < 0))
            return -1;
    }
    return 0;
}
