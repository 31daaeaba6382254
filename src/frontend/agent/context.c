#include "frontend/agent/context.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cti.h"

#include "common/files.h"
#include "common/proc.h"
#include "common/strv.h"
#include "common/task.h"
#include "daemon/gate/meeting.h"

pid_t tool_pid;

void get_context(struct reader *reader, struct context *context)
{
    bool logs = get_u32(reader);
    const char *log_directory = get_text(reader);

    context->stage_dependencies = get_u32(reader);
    context->directory = xstrdup(get_text(reader));
    context->env = get_strv(reader);
    context->log_directory = logs ? path_from(context->directory, log_directory) : NULL;
}

struct context context_copy(const struct context *context)
{
    return (struct context){.env = strv_copy(context->env),
                            .directory = xstrdup(context->directory),
                            .log_directory =
                                context->log_directory ? xstrdup(context->log_directory) : NULL,
                            .stage_dependencies = context->stage_dependencies};
}

void context_clear(struct context *context)
{
    strv_clear(&context->env);
    free(context->directory);
    free(context->log_directory);
    *context = (struct context){0};
}

char **context_own_env(const struct context *context)
{
    char **env = strv_copy(context->env);
    env_unset(&env, "LD_PRELOAD");
    return env;
}

char **context_job_env(const struct context *context, char *const *added, char **preload)
{
    char **env = strv_copy(context->env);
    AUTO_STRV char **preloads = NULL;

    if (env_value(env, "LD_PRELOAD"))
        strv_add(&preloads, env_value(env, "LD_PRELOAD"));
    for (; *added; added++) {
        env_put(&env, *added);
        if (env_value(STRV(*added), "LD_PRELOAD"))
            strv_add(&preloads, env_value(STRV(*added), "LD_PRELOAD"));
    }
    *preload = strv_join(preloads, ":");
    env_unset(&env, "LD_PRELOAD");
    env_unset(&env, GATE_VARIABLE);
    return env;
}

int context_number(const struct context *context, const char *name, double fallback, double least,
                   double *number)
{
    const char *text = env_value(context->env, name);
    char *end = NULL;

    *number = text ? strtod(text, &end) : fallback;
    if (text && (*end || !(*number >= least && *number <= INT32_MAX)))
        return failure("%s is '%s', but must be a number from %g up", name, text, least);
    return 0;
}

int context_start_seconds(const struct context *context, double *seconds)
{
    return context_number(context, "CTI_START_TIMEOUT", 300, 0.1, seconds);
}

char **context_places(const struct context *context)
{
    const char *given = env_value(context->env, CTI_BACKEND_TMPDIR_ENV_VAR);

    /* It becomes part of LD_PRELOAD, PATH and launchers' lists, none of which has quoting. */
    if (given && (*given != '/' || strpbrk(given, ":, \t\n'\""))) {
        error_set(CTI_BACKEND_TMPDIR_ENV_VAR
                  " is '%s', but must be an absolute path with no colon, comma, quote or space",
                  given);
        return NULL;
    }
    return strv_copy(given ? STRV(given) : STRV("/tmp", "/dev/shm", "/var/tmp"));
}

int check_assignments(char *const *env)
{
    for (; env && *env; env++)
        if (**env == '=' || !strchr(*env, '='))
            return failure("the environment entry '%.200s' is not of the form NAME=value", *env);
    return 0;
}

char *installed_path(const char *name)
{
    static char *directory;

    if (!directory) {
        directory = proc_executable(getpid());
        if (!directory)
            abort();
        *strrchr(directory, '/') = 0;
    }
    return xformat("%s/%s", directory, name);
}

double deadline_after(double seconds)
{
    return seconds >= 0 ? now() + seconds : NEVER;
}

const char *own_host_name(void)
{
    static struct utsname host;
    uname(&host);
    return host.nodename;
}
