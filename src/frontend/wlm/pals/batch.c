/* PBS scripts whose first application is held. PALS's own barrier is left unarmed. */
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/strv.h"
#include "common/task.h"
#include "daemon/gate/meeting.h"
#include "frontend/agent/batch_script.h"
#include "frontend/agent/gate_copy.h"
#include "frontend/agent/submission.h"
#include "frontend/wlm/pals/pals.h"

/* A job's number, without its server, goes into names on the nodes. */
#define TASK "${PBS_JOBID%%.*}"

#define IS_RERUN \
    "qstat -f \"$PBS_JOBID\" 2>/dev/null | grep -Eq '^ *run_count = ([2-9]|[1-9][0-9])'"

static char *number_of(const char *id)
{
    return xstrndup(id, strcspn(id, "."));
}

/* The script has yet to load its modules, so the launcher is named by its whole path. The shell
 * goes by a name of ours, so that this application is not taken for the script's first. */
static char *carry_commands(const struct context *context)
{
    static const char PATH_MARK[] = "the gate's path";
    AUTO_FREE char *launcher = wlm_find_program("mpiexec", context);
    AUTO_STRV char **command = launcher ? gate_copy_command(PATH_MARK) : NULL, **words = NULL;

    if (!command)
        return NULL;
    for (char **word = command + 1; *word; word++) {
        AUTO_FREE char *quoted = shell_quote(*word);
        strv_add(&words, strcmp(*word, PATH_MARK) == 0 ? "\"$cti_gate\"" : quoted);
    }
    AUTO_FREE char *quoted_launcher = shell_quote(launcher), *line = strv_join(words, " ");
    return xformat(
        "cti_place=$(mktemp -d) && ln -s /bin/sh \"$cti_place/" PALS_CARRIER "\" || exit\n"
        "cti_fault=$(PALS_TRANSFER=1 PALS_STARTUP_BARRIER=0 %s --ppn 1 "
        "-n \"$(sort -u \"$PBS_NODEFILE\" | wc -l)\" \"$cti_place/" PALS_CARRIER "\" %s)\n"
        "cti_status=$?; rm -r \"$cti_place\"; [ $cti_status = 0 ] || exit\n"
        "[ -z \"$cti_fault\" ] || "
        "{ echo \"$cti_fault; set " CTI_BACKEND_TMPDIR_ENV_VAR "\" >&2; exit 1; }",
        quoted_launcher, line);
}

/* The variables are set here and not by -v, which has no sure quoting and which the user's own -v
 * would replace. */
static char *write_preamble(const struct submission *submission, char *const *added_env,
                            const struct context *context)
{
    AUTO(rank_probe_clear) struct rank_probe probe = {0};
    AUTO_FREE char *carry = carry_commands(context);
    AUTO_STRV char **lines = NULL;
    const char *preload = env_get(added_env, "LD_PRELOAD");

    if (!carry)
        return NULL;
    for (char *const *entry = added_env; entry && *entry; entry++) {
        AUTO_FREE char *quoted = shell_quote(*entry);
        if (!env_get(STRV(*entry), "LD_PRELOAD"))
            strv_addf(&lines, "export %s", quoted);
    }
    pals_name_rank_variables(&probe);
    AUTO_FREE char *common =
        submission_preamble(submission,
                            &(struct preamble){.task = TASK,
                                               .carry = carry,
                                               .further = TICKET_VARIABLE
                                               "=$(mktemp) && export " TICKET_VARIABLE " || exit",
                                               .is_rerun = IS_RERUN,
                                               .condition = "",
                                               .preload = preload ? preload : "",
                                               .probe = &probe},
                            context);
    if (!common)
        return NULL;
    strv_extend(&lines, STRV("export PALS_LOCAL_LAUNCH=0 APRUN_LOCAL_LAUNCH=0", common));
    return strv_join(lines, "\n");
}

static char *name_directive(const char *script)
{
    AUTO_FREE char *name = xstrndup(basename(script), 200);

    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !strchr("-+.", *at)))
            *at = '_';
    return xformat("#PBS -N %s", name);
}

static char *run_qsub(const struct submission *submission, const char *script,
                      char *const *arguments, char *const *added_env, const struct context *context)
{
    AUTO_FREE char *preamble = write_preamble(submission, added_env, context);
    AUTO_FREE char *name = name_directive(script);
    AUTO_FREE char *wrapper = preamble ? batch_script_wrap(script, name, preamble) : NULL;
    AUTO_STRV char **argv = strv_copy(STRV("qsub")), **env = context_own_env(context);
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int file = wrapper ? file_in_memory(wrapper, &path) : -1;

    if (file < 0)
        return NULL;
    strv_extend(&argv, arguments);
    strv_add(&argv, path);
    struct command *command = command_start(argv, env, context->directory);
    if (command)
        command_feed(command, NULL, 0);

    /* A site's hooks may print lines ahead of it. */
    AUTO_FREE char *output = submission_collect(command);
    AUTO_STRV char **words = strv_split(output, " \t\r\n");
    const char *id = words ? words[strv_count(words) - 1] : "";
    if (output && !isdigit((unsigned char)*id))
        error_set("qsub has given no job id, but: %s", output);
    return isdigit((unsigned char)*id) ? xstrdup(id) : NULL;
}

/* Only daemons take away a gate that the script has carried, and some nodes will get none. JOB is
 * NULL if none will. */
static void remove_carried_gates(const struct submission *submission, const struct job *job)
{
    AUTO_FREE char *text = pbs_query(submission->id, &(struct context){.env = submission->env});
    AUTO_STRV char **hosts = pbs_hosts(text ? text : ""), **spare = NULL;
    AUTO_FREE char *number = number_of(submission->id);
    AUTO_FREE char *gate = xformat("%s%s-" GATE_FILE, submission->carried_gate, number);

    for (char **host = hosts; host && *host; host++)
        if (!job || !tree_find(job->tree, *host))
            strv_add(&spare, *host);
    pals_remove(spare, STRV(gate), submission->env);
}

static void cancel(const struct submission *submission)
{
    remove_carried_gates(submission, NULL);
    free(command_run(STRV("qdel", submission->id), submission->env));
}

static int running_limit(const struct context *context, double *seconds)
{
    const char *lifted = env_value(context->env, "CTI_PALS_DISABLE_TIMEOUT");

    if (context_start_seconds(context, seconds) < 0)
        return -1;
    if (lifted && *lifted != '0')
        *seconds = NEVER;
    return 0;
}

char *pals_submit(const char *script, char *const *arguments, char *const *added_env,
                  const struct context *context)
{
    AUTO(pals_found_clear) struct pals_found found = {0};
    AUTO_STRV char **env = context_own_env(context);
    double delay, seconds;

    if (pals_release_delay(context, &delay) < 0 || running_limit(context, &seconds) < 0)
        return NULL;
    struct submission *submission = submission_create(&pals_wlm, context);
    AUTO_FREE char *id =
        submission ? run_qsub(submission, script, arguments, added_env, context) : NULL;
    if (!id) {
        submission_destroy(submission);
        return NULL;
    }
    submission_keep(submission, id, cancel, env);

    double start = now();
    if (pals_find(&found, id, NEVER, seconds, context) == 0)
        return xstrdup(id);
    if (!task_cancelled())
        error_set("%s; the script must start its ranks with mpiexec or aprun%s", error_text(),
                  now() - start < seconds
                      ? ""
                      : ", and if it is only slow to, set "
                        "CTI_PALS_DISABLE_TIMEOUT=1 or raise CTI_START_TIMEOUT");
    submission_abandon(submission);
    return NULL;
}

void pals_expect_submitted(struct job *job)
{
    struct pals_job *pals = pals_job_of(job);
    AUTO_FREE char *number = number_of(pals->batch_job);
    struct submission *submission = submission_unclaimed(&pals_wlm, number, number);

    if (!submission)
        return;
    submission_claim(submission, number, job);
    remove_carried_gates(submission, job);
    pals->submitted = job->continue_releases = true;
    /* The script may arm PALS's barrier, as it had to for other tools. */
    job->native_barrier = true;
}
