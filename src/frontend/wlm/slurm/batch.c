/* Batch scripts whose first step is held. We cannot trace that srun, so the script is wrapped in
 * one that preloads the gate, and the ranks wait there until someone registers the step. */
#include <string.h>

#include "common/files.h"
#include "common/protocol.h"
#include "common/strv.h"
#include "common/task.h"
#include "daemon/gate/meeting.h"
#include "frontend/agent/batch_script.h"
#include "frontend/agent/hold.h"
#include "frontend/wlm/slurm/slurm.h"

/* The tasks of an array can share a node, so each adds its own number to these names. */
struct submission {
    LIST_ENTRY(submission) list;
    uint32_t family;
    char *token;
    char *carried_gate; /* the start of the gate's path on nodes that cannot see ours */
    struct rangeset claimed;
    char **env;
};

static LIST_HEAD(, submission) submissions;

static void submission_destroy(struct submission *submission)
{
    free(submission->token);
    free(submission->carried_gate);
    rangeset_clear(&submission->claimed);
    strv_clear(&submission->env);
    free(submission);
}

static char *write_preamble(const struct submission *submission, const char *user_preload,
                            const struct context *context)
{
    AUTO(rank_probe_clear) struct rank_probe probe = {0};
    AUTO_FREE char *gate = installed_path(GATE_FILE);
    size_t size;
    double seconds;
    AUTO_FREE char *image =
        context_start_seconds(context, &seconds) < 0 ? NULL : file_read(gate, &size);

    if (!image)
        return NULL;
    slurm_name_rank_variables(&probe);
    AUTO_FREE char *instructions =
        hold_instructions("", CTI_HOLD_PROGRAM, &probe, "SLURM_STEP_ID=0", seconds, context);
    AUTO_FREE char *quoted_instructions = shell_quote(instructions);
    AUTO_FREE char *quoted_gate = shell_quote(strpbrk(gate, ": ") ? "" : gate);
    AUTO_FREE char *quoted_preload = shell_quote(user_preload);
    AUTO_FREE char *printer = batch_script_printer(image, size);

    return xformat(
        "cti_gate=%s cti_preload=%s\n"
        "if [ ! -r \"$cti_gate\" ]; then\n"
        "  cti_gate=%s$SLURM_JOB_ID-" GATE_FILE "\n"
        "  cti_copy=$(mktemp) && %s >\"$cti_copy\" && sbcast \"$cti_copy\" \"$cti_gate\"\n"
        "  cti_status=$?; rm -f \"$cti_copy\"; [ $cti_status = 0 ] || exit\n"
        "fi\n"
        "case ${SLURM_EXPORT_ENV:-ALL} in\n"
        "  ALL | ALL,*) ;;\n"
        "  NONE) SLURM_EXPORT_ENV=LD_PRELOAD," GATE_VARIABLE " ;;\n"
        "  *) SLURM_EXPORT_ENV=$SLURM_EXPORT_ENV,LD_PRELOAD," GATE_VARIABLE " ;;\n"
        "esac\n"
        "unset SLURM_STEP_ID\n"
        "export " GATE_VARIABLE
        "=%s-$SLURM_JOB_ID%s LD_PRELOAD=\"$cti_gate${cti_preload:+:}$cti_preload\"",
        quoted_gate, quoted_preload, submission->carried_gate, printer, submission->token,
        quoted_instructions);
}

static int run_sbatch(struct submission *submission, const char *script, char *const *arguments,
                      char *const *added_env, const struct context *context)
{
    AUTO_FREE char *preload = NULL;
    AUTO_STRV char **env = context_job_env(context, added_env, &preload);
    AUTO_FREE char *preamble = write_preamble(submission, preload, context);
    AUTO_FREE char *name = xformat("#SBATCH --job-name=\"%.*s\"",
                                   (int)strcspn(basename(script), "\"\\\n"), basename(script));
    AUTO_FREE char *wrapper = preamble ? batch_script_wrap(script, name, preamble) : NULL;
    AUTO_STRV char **argv = strv_copy(STRV("sbatch", "--parsable"));

    strv_extend(&argv, arguments);
    struct command *command = wrapper ? command_start(argv, env, context->directory) : NULL;
    if (!command)
        return -1;
    command_feed(command, wrapper, strlen(wrapper));

    /* To its end, or a job could be queued that we do not know of. */
    const bool *cancel = task_cancel_by(NULL);
    AUTO_FREE char *output = command_collect(command, now() + COMMAND_SECONDS);
    task_cancel_by(cancel);
    if (!output)
        return -1;
    submission->family = (uint32_t)strtoul(output, NULL, 10);
    return submission->family ? 0 : failure("sbatch has given no job id, but: %s", output);
}

char *slurm_submit(const char *script, char *const *arguments, char *const *added_env,
                   const struct context *context)
{
    AUTO_STRV char **places = context_places(context);
    AUTO_FREE char *name = hold_new_token();

    if (!places)
        return NULL;
    struct submission *submission = xcalloc(1, sizeof *submission);
    submission->token = hold_new_token();
    submission->carried_gate = xformat("%s/" WORKDIR_PREFIX "%s-", places[0], name);
    submission->env = slurm_clean_env(context);
    if (run_sbatch(submission, script, arguments, added_env, context) < 0) {
        submission_destroy(submission);
        return NULL;
    }
    LIST_INSERT_HEAD(&submissions, submission, list);
    return xformat("%u.0", submission->family);
}

static struct submission *unclaimed(const struct slurm_allocation *allocation)
{
    struct submission *submission;
    LIST_FOREACH (submission, &submissions, list)
        if (submission->family == allocation->family &&
            !rangeset_contains(&submission->claimed, allocation->leader))
            return submission;
    return NULL;
}

bool slurm_was_submitted(const struct slurm_allocation *allocation)
{
    return unclaimed(allocation) != NULL;
}

void slurm_expect_submitted(struct job *job, const struct slurm_allocation *allocation)
{
    struct submission *submission = slurm_job_of(job)->step == 0 ? unclaimed(allocation) : NULL;

    if (!submission)
        return;
    AUTO_FREE char *token = xformat("%s-%u", submission->token, allocation->leader);
    AUTO_FREE char *gate = xformat("%s%u-" GATE_FILE, submission->carried_gate, allocation->leader);
    rangeset_add(&submission->claimed, allocation->leader);
    slurm_job_of(job)->owns_allocation = true;
    hold_expect(job, CTI_HOLD_PROGRAM, token, gate);
}

/* With no daemons there, nothing else would take away a gate that its script has carried. */
static void remove_carried_gates(const struct submission *submission, const char *family)
{
    AUTO_QUEUE struct slurm_queue queue = {0};

    slurm_query(&queue, family, &(struct context){.env = submission->env});
    for (const struct slurm_step *step = queue.steps; step < queue.steps + queue.step_count;
         step++) {
        AUTO_FREE char *job = xformat("--jobid=%u", step->job);
        AUTO_FREE char *gate = xformat("%s%u-" GATE_FILE, submission->carried_gate, step->job);
        free(command_run(STRV("srun", job, "--overlap", "--mpi=none", "--ntasks-per-node=1",
                              "--chdir=/", "--job-name", SLURM_DAEMON_STEP, "rm", "-f", gate),
                         submission->env));
    }
}

void slurm_cancel_unclaimed(void)
{
    while (!LIST_EMPTY(&submissions)) {
        struct submission *submission = LIST_FIRST(&submissions);
        AUTO_FREE char *number = xformat("%u", submission->family);

        /* Nobody else can release it. */
        if (!submission->claimed.count) {
            remove_carried_gates(submission, number);
            free(command_run(STRV("scancel", number), submission->env));
        }
        LIST_REMOVE(submission, list);
        submission_destroy(submission);
    }
}
