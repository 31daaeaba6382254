/* Batch scripts whose first step is held. */
#include <string.h>

#include "common/files.h"
#include "common/hostlist.h"
#include "common/strv.h"
#include "daemon/gate/meeting.h"
#include "daemon/gate/relay.h"
#include "daemon/gate/script.h"
#include "frontend/agent/batch_script.h"
#include "frontend/agent/submission.h"
#include "frontend/wlm/slurm/slurm.h"

static const char EXPORT_TO_STEP[] =
    "case ${SLURM_EXPORT_ENV:-ALL} in\n"
    "  ALL | ALL,*) ;;\n"
    "  NONE) SLURM_EXPORT_ENV=LD_PRELOAD," GATE_VARIABLE " ;;\n"
    "  *) SLURM_EXPORT_ENV=$SLURM_EXPORT_ENV,LD_PRELOAD," GATE_VARIABLE " ;;\n"
    "esac\n"
    "unset SLURM_STEP_ID";

static char *write_preamble(const struct submission *submission, const char *user_preload,
                            const struct context *context)
{
    AUTO(rank_probe_clear) struct rank_probe probe = {0};
    AUTO_FREE char *gate = installed_path(GATE_FILE);
    size_t size;
    AUTO_FREE char *image = file_read(gate, &size);

    if (!image)
        return NULL;
    slurm_name_rank_variables(&probe);
    AUTO_FREE char *printer = batch_script_printer(image, size);
    AUTO_FREE char *carry =
        xformat("cti_copy=$(mktemp) && %s >\"$cti_copy\" && sbcast \"$cti_copy\" \"$cti_gate\"\n"
                "cti_status=$?; rm -f \"$cti_copy\"; [ $cti_status = 0 ] || exit",
                printer);
    return submission_preamble(
        submission,
        &(struct preamble){.task = "$SLURM_JOB_ID",
                           .carry = carry,
                           .further = EXPORT_TO_STEP,
                           .is_rerun = "[ \"${SLURM_RESTART_COUNT:-0}\" != 0 ]",
                           .condition = "SLURM_STEP_ID=0",
                           .preload = user_preload,
                           .probe = &probe},
        context);
}

/* Returns the job's number. */
static char *run_sbatch(const struct submission *submission, const char *script,
                        char *const *arguments, char *const *added_env,
                        const struct context *context)
{
    AUTO_FREE char *preload = NULL;
    AUTO_STRV char **env = context_job_env(context, added_env, &preload);
    AUTO_FREE char *preamble = write_preamble(submission, preload, context);
    AUTO_FREE char *name = xformat("#SBATCH --job-name=\"%.*s\"",
                                   (int)strcspn(basename(script), "\"\\\n"), basename(script));
    AUTO_FREE char *wrapper = preamble ? batch_script_wrap(script, name, preamble) : NULL;
    AUTO_STRV char **argv = strv_copy(STRV("sbatch", "--parsable"));

    /* The tool may itself run in a job that was requeued. */
    env_unset(&env, "SLURM_RESTART_COUNT");
    strv_extend(&argv, arguments);
    struct command *command = wrapper ? command_start(argv, env, context->directory) : NULL;
    if (!command)
        return NULL;
    command_feed(command, wrapper, strlen(wrapper));

    AUTO_FREE char *output = submission_collect(command);
    unsigned long number = output ? strtoul(output, NULL, 10) : 0;
    if (output && !number)
        error_set("sbatch has given no job id, but: %s", output);
    return number ? xformat("%lu", number) : NULL;
}

/* With no daemons there, nothing else would take away a gate that its script has carried. */
static void remove_carried_gates(const struct submission *submission)
{
    AUTO_QUEUE struct slurm_queue queue = {0};

    slurm_query(&queue, submission->id, &(struct context){.env = submission->env});
    for (const struct slurm_step *step = queue.steps; step < queue.steps + queue.step_count;
         step++) {
        AUTO_FREE char *job = xformat("--jobid=%u", step->job);
        AUTO_FREE char *gate = xformat("%s%u-" GATE_FILE, submission->carried_gate, step->job);
        free(command_run(STRV("srun", job, "--overlap", "--mpi=none", "--ntasks-per-node=1",
                              "--chdir=/", "--job-name", SLURM_DAEMON_STEP, "rm", "-f", gate),
                         submission->env));
    }
}

static void cancel(const struct submission *submission)
{
    remove_carried_gates(submission);
    free(command_run(STRV("scancel", submission->id), submission->env));
}

static bool is_srun(const char *word)
{
    return strcmp(basename(word), "srun") == 0;
}

/* On one node it would make no step, and run to its end while we waited for one. */
static bool has_only_mpirun(const char *path)
{
    struct stat status;
    AUTO_FREE char *text =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= BATCH_SCRIPT_LIMIT
            ? file_read(path, NULL)
            : NULL;

    return text && script_has_word(text, program_may_be_mpirun) && !script_has_word(text, is_srun);
}

char *slurm_submit(const char *script, char *const *arguments, char *const *added_env,
                   const struct context *context)
{
    if (has_only_mpirun(script)) {
        error_set("%s " HELD_ONLY_UNDER_SRUN, script);
        return NULL;
    }
    struct submission *submission = submission_create(&slurm_wlm, context);
    AUTO_FREE char *number =
        submission ? run_sbatch(submission, script, arguments, added_env, context) : NULL;
    AUTO_STRV char **env = slurm_clean_env(context);

    if (!number) {
        submission_destroy(submission);
        return NULL;
    }
    submission_keep(submission, number, cancel, env);
    return xformat("%s.0", number);
}

static struct submission *unclaimed(const struct slurm_allocation *allocation)
{
    AUTO_FREE char *family = xformat("%u", allocation->family);
    AUTO_FREE char *task = xformat("%u", allocation->leader);

    return submission_unclaimed(&slurm_wlm, family, task);
}

bool slurm_was_submitted(const struct slurm_allocation *allocation)
{
    return unclaimed(allocation) != NULL;
}

int slurm_expect_submitted(struct job *job, const struct slurm_allocation *allocation)
{
    struct submission *submission = slurm_job_of(job)->step == 0 ? unclaimed(allocation) : NULL;
    AUTO_FREE char *task = xformat("%u", allocation->leader);

    if (!submission)
        return 0;
    slurm_job_of(job)->owns_allocation = true;
    submission_claim(submission, task, job);

    /* Daemons on the whole allocation, as the script may have carried the gate to all of it. */
    AUTO_STRV char **env = slurm_clean_env(&job->context), **nodes = NULL;
    AUTO_FREE char *list =
        allocation->group >= 0
            ? xstrdup("")
            : command_run(STRV("squeue", "--noheader", "--format=%A %N", "--jobs", task), env);
    AUTO_STRV char **words = strv_split(list, " \n");
    for (size_t i = 0; i + 1 < strv_count(words); i++)
        if (strcmp(words[i], task) == 0 && hostlist_expand(&nodes, words[i + 1]) < 0)
            return -1;
    return list ? slurm_start_daemons(job, nodes, -1) : -1;
}
