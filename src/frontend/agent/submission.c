#include "frontend/agent/submission.h"

#include <string.h>

#include "common/protocol.h"
#include "common/strv.h"
#include "common/task.h"
#include "daemon/gate/meeting.h"
#include "frontend/agent/gate_copy.h"
#include "frontend/agent/hold.h"

static LIST_HEAD(, submission) submissions;

struct submission *submission_create(const struct wlm *wlm, const struct context *context)
{
    AUTO_STRV char **places = context_places(context);
    AUTO_FREE char *name = hold_new_token();

    if (!places)
        return NULL;
    struct submission *submission = xcalloc(1, sizeof *submission);
    submission->wlm = wlm;
    submission->token = hold_new_token();
    submission->carried_gate = xformat("%s/" WORKDIR_PREFIX "%s-", places[0], name);
    return submission;
}

void submission_destroy(struct submission *submission)
{
    if (!submission)
        return;
    free(submission->id);
    free(submission->token);
    free(submission->carried_gate);
    strv_clear(&submission->claimed);
    strv_clear(&submission->env);
    free(submission);
}

char *submission_preamble(const struct submission *submission, const struct preamble *preamble,
                          const struct context *context)
{
    AUTO_FREE char *gate = installed_path(GATE_FILE);
    double seconds;

    if (context_start_seconds(context, &seconds) < 0)
        return NULL;
    AUTO_FREE char *instructions = hold_instructions("", CTI_HOLD_PROGRAM, preamble->probe,
                                                     preamble->condition, seconds, context);
    AUTO_FREE char *quoted_instructions = shell_quote(instructions);
    AUTO_FREE char *quoted_gate = shell_quote(gate_path_is_usable(gate) ? gate : "");
    AUTO_FREE char *quoted_start = shell_quote(submission->carried_gate);
    AUTO_FREE char *quoted_preload = shell_quote(preamble->preload);

    return xformat("cti_gate=%s cti_preload=%s cti_task=%s\n"
                   "if %s; then\n"
                   "[ -z \"$cti_preload\" ] || export LD_PRELOAD=\"$cti_preload\"\n"
                   "else\n"
                   "if [ ! -r \"$cti_gate\" ]; then\n"
                   "cti_gate=%s$cti_task-" GATE_FILE "\n%s\nfi\n"
                   "export " GATE_VARIABLE "=%s-$cti_task%s "
                   "LD_PRELOAD=\"$cti_gate${cti_preload:+:}$cti_preload\"\n%s\nfi",
                   quoted_gate, quoted_preload, preamble->task, preamble->is_rerun, quoted_start,
                   preamble->carry, submission->token, quoted_instructions, preamble->further);
}

char *submission_collect(struct command *command)
{
    UNCANCELLABLE;

    return command_collect(command, now() + COMMAND_SECONDS);
}

void submission_keep(struct submission *submission, const char *id,
                     void (*cancel)(const struct submission *), char *const *env)
{
    submission->id = xstrdup(id);
    submission->cancel = cancel;
    submission->env = strv_copy(env);
    LIST_INSERT_HEAD(&submissions, submission, list);
}

struct submission *submission_unclaimed(const struct wlm *wlm, const char *id, const char *task)
{
    struct submission *submission;
    size_t length = strcspn(id, ".");

    LIST_FOREACH (submission, &submissions, list)
        if (submission->wlm == wlm && strcspn(submission->id, ".") == length &&
            strncmp(submission->id, id, length) == 0 && !strv_contains(submission->claimed, task))
            return submission;
    return NULL;
}

void submission_claim(struct submission *submission, const char *task, struct job *job)
{
    AUTO_FREE char *token = xformat("%s-%s", submission->token, task);
    AUTO_FREE char *gate = xformat("%s%s-" GATE_FILE, submission->carried_gate, task);

    strv_add(&submission->claimed, task);
    hold_expect(job, CTI_HOLD_PROGRAM, token, gate);
}

void submission_abandon(struct submission *submission)
{
    KEEP_FAILURE;
    UNCANCELLABLE;

    LIST_REMOVE(submission, list);
    if (!submission->claimed)
        submission->cancel(submission);
    submission_destroy(submission);
}

void submissions_abandon_all(void)
{
    while (!LIST_EMPTY(&submissions))
        submission_abandon(LIST_FIRST(&submissions));
}
