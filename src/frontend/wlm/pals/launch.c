/* Launching with mpiexec or aprun. MPIR gives the apid and the ranks, but also arms PALS's own
 * barrier. We never rely on that one: the launcher is resumed at once, the daemons continue any
 * rank that stops in it (daemon/native.h), and only the gate holds. */
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/strv.h"
#include "common/task.h"
#include "daemon/gate/meeting.h"
#include "daemon/gate/programs.h"
#include "frontend/agent/gate_copy.h"
#include "frontend/agent/hold.h"
#include "frontend/agent/mpir.h"
#include "frontend/agent/startup.h"
#include "frontend/wlm/pals/arguments.h"
#include "frontend/wlm/pals/pals.h"

struct plan {
    const struct job *job;
    struct launch *launch;
    struct pals_line *line;
};

static const char *launcher_of(const struct launch *launch)
{
    return launch->launcher[strv_count(launch->launcher) - 1];
}

void pals_plain_launch(char ***env)
{
    env_set(env, "PALS_TRANSFER", "0");
    env_set(env, "APRUN_TRANSFER", "0");
    env_unset(env, "PALS_STARTUP_BARRIER");
    env_unset(env, "APRUN_STARTUP_BARRIER");
}

/* With the job's own options, since only the launcher knows which nodes those lead to. */
static char *run_on_nodes(char *const *command, void *context)
{
    const struct plan *plan = context;
    AUTO_STRV char **argv = strv_copy(STRV(launcher_of(plan->launch)));
    AUTO_STRV char **words = pals_line_words(plan->line, command);
    AUTO_STRV char **env = strv_copy(plan->launch->env);

    strv_extend(&argv, words);
    pals_plain_launch(&env);
    struct command *running = command_start(argv, env, plan->launch->directory);
    if (!running)
        return NULL;
    command_feed(running, NULL, 0);
    if (AWAIT(command_finished(running), now() + plan->job->start_seconds) &&
        running->child->status != 0)
        plan->launch->status = shell_status(running->child->status);
    return command_collect(running, now());
}

/* The gate can hold a program that takes no preload only from the exec that starts it. */
static void put_env_before_static_programs(struct pals_line *line, const struct launch *launch)
{
    for (struct pals_part *part = line->parts; part < line->parts + line->count; part++) {
        AUTO_STRV char **command = part->command;
        AUTO_FREE char *path =
            command ? path_search(*command, env_get(launch->env, "PATH"), launch->directory, X_OK)
                    : NULL;
        bool wrapped = path && !program_takes_preload(path);

        part->command = wrapped ? strv_copy(STRV("/usr/bin/env", path)) : NULL;
        strv_extend(&part->command, wrapped ? command + 1 : command);
    }
}

static int prepare(struct job *job, struct plan *plan)
{
    struct launch *launch = plan->launch;
    bool aprun = plan->line->aprun;

    /* A job on one node could otherwise bypass the service, where no utility finds it. */
    env_set(&launch->env, aprun ? "APRUN_LOCAL_LAUNCH" : "PALS_LOCAL_LAUNCH", "0");
    if (!env_value(launch->env, aprun ? "APRUN_RPC_TIMEOUT" : "PALS_RPC_TIMEOUT"))
        env_set(&launch->env, aprun ? "APRUN_RPC_TIMEOUT" : "PALS_RPC_TIMEOUT", "300");
    if (launch->hold == CTI_HOLD_NONE)
        return 0;

    for (size_t i = 0; i < plan->line->count; i++)
        if (!plan->line->parts[i].command)
            return failure("no program was given; %s must have it among its arguments",
                           basename(launcher_of(launch)));
    AUTO_FREE char *gate = gate_copy_provide(job, run_on_nodes, plan);
    if (!gate)
        return -1;
    hold_launch(job, launch, gate);
    return 0;
}

static char **final_arguments(const struct job *job, const struct plan *plan)
{
    struct launch *launch = plan->launch;
    AUTO_LINE struct pals_line line = pals_line_parse(launch->arguments, plan->line->aprun);
    AUTO_FREE char *preload = launch_preload(job, launch);

    if (!preload)
        return strv_copy(launch->arguments);
    pals_line_preload(&line, preload);
    if (job->barrier_closed) {
        pals_line_set(&line, GATE_VARIABLE, env_get(launch->env, GATE_VARIABLE));
        put_env_before_static_programs(&line, launch);
    }
    return pals_line_words(&line, NULL);
}

static int start_ranks(struct job *job, struct launch *launch)
{
    AUTO(mpir_finish) struct mpir *mpir = mpir_start(job, launch, NULL);

    if (!mpir || mpir_run(mpir, now() + job->start_seconds) < 0 ||
        !(job->id = mpir_text(mpir, "totalview_jobid")) || mpir_read_table(mpir, job) < 0)
        return -1;
    pals_note_host(job->id, job->tree->nodes[0]->name);
    return 0;
}

int pals_launch(struct job *job, struct launch *launch)
{
    struct pals_job *pals = pals_job_of(job);
    const char *batch_job = env_value(launch->env, "PBS_JOBID");
    AUTO_LINE struct pals_line line =
        pals_line_parse(launch->arguments, strstr(basename(launcher_of(launch)), "aprun"));
    struct plan plan = {job, launch, &line};

    pals->batch_job = batch_job ? xstrdup(batch_job) : NULL;
    pals_name_rank_variables(&job->probe);
    job->native_barrier = true;
    if (pals_release_delay(&job->context, &pals->release_delay) < 0 || prepare(job, &plan) < 0)
        return -1;
    char **arguments = final_arguments(job, &plan);
    strv_clear(&launch->arguments);
    launch->arguments = arguments;
    if (start_ranks(job, launch) < 0) {
        if (job->gate_path)
            gate_copy_withdraw(job->gate_path, run_on_nodes, &plan);
        return -1;
    }

    /* Even a job that is not held needs its daemons at once, or a rank could stay stopped. */
    if (pals_start_daemons(job) == 0 &&
        (job->barrier_closed ? startup_finish(job) : startup_set_up(job)) == 0)
        return 0;
    if (job->state == JOB_STARTING && !task_cancelled() && job_proves_over(job))
        return job->barrier_closed ? failure("the job ended before its ranks were held") : 0;

    /* The launcher can pass on only SIGTERM, which a stopped rank does not take. */
    KEEP_FAILURE;
    UNCANCELLABLE;
    if (!job->nodes_set_up)
        job->wlm->cancel(job);
    return -1;
}
