#include "frontend/agent/hold.h"

#include <string.h>

#include "common/files.h"
#include "common/strv.h"
#include "daemon/gate/meeting.h"

enum {
    TOKEN_BYTES = 12,

    /* The gate outwaits us, so that a launch fails with our message and not by its ranks' ends. */
    OUTWAIT_SECONDS = 2
};

char *hold_new_token(void)
{
    return random_text(TOKEN_BYTES);
}

const char *hold_wrapper_name(const struct context *context)
{
    const char *wrapper = env_value(context->env, CTI_BACKEND_WRAPPER_ENV_VAR);
    return wrapper ? basename(wrapper) : "";
}

char *hold_instructions(const char *token, cti_hold_t hold, const struct rank_probe *probe,
                        const char *condition, double seconds, const struct context *context)
{
    AUTO_FREE char *ranks = strv_join(probe->rank_variables, ",");
    AUTO_FREE char *sizes = strv_join(probe->size_variables, ",");
    const char *wrapper = hold_wrapper_name(context);

    return xformat("%s;%s;%.0f;%s;%s;%s;%.255s;%s;", token,
                   hold == CTI_HOLD_FIRST_PROCESS ? "first" : "program", seconds + OUTWAIT_SECONDS,
                   ranks, sizes, condition, strchr(wrapper, ';') ? "" : wrapper,
                   probe->has_relays ? "relays" : "");
}

void hold_expect(struct job *job, cti_hold_t hold, const char *token, const char *gate_path)
{
    job->hold = hold;
    job->barrier_closed = true;
    job->gate_token = xstrdup(token);
    job->installs_gate = !gate_path;
    job->gate_path = gate_path ? xstrdup(gate_path)
                               : xformat("%s/%s/" GATE_FILE, job->places[0], job->directory_name);
}

void hold_launch(struct job *job, struct launch *launch, const char *gate_path)
{
    AUTO_FREE char *token = hold_new_token();
    AUTO_FREE char *instructions =
        hold_instructions(token, launch->hold, &job->probe, "", job->start_seconds, &job->context);

    hold_expect(job, launch->hold, token, gate_path);
    env_set(&launch->env, GATE_VARIABLE, instructions);
}
