/* Finding Flux, and asking an instance about its jobs. */

#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/hostlist.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/wlm/flux/flux.h"
#include "frontend/wlm/mpirun/ssh.h"

static const char REMOTE[] = "ssh://";

static char *program_under(const char *prefix)
{
    AUTO_FREE char *path = xformat("%s/bin/flux", prefix);
    return path_search(path, NULL, "/", X_OK);
}

/* LIBRARY is the file or its directory, which may be as deep as lib/x86_64-linux-gnu. */
static char *program_beside(const char *library)
{
    AUTO_FREE char *copy = realpath(library, NULL);
    char *program = NULL, *directory = copy;

    for (int level = 0; directory && !program && level < 3; level++)
        program = program_under(directory = dirname(directory));
    return program;
}

char *flux_program(const struct context *context)
{
    const char *prefix = env_value(context->env, "FLUX_INSTALL_DIR");
    const char *given = prefix ? prefix : env_value(context->env, "LIBFLUX_PATH");
    AUTO_FREE char *path = given ? path_from(context->directory, given) : NULL;
    char *program = prefix ? program_under(path)
                    : path ? program_beside(path)
                           : wlm_find_program("flux", context);

    if (!program && given)
        error_set("%s is %s, but that installation has no bin/flux",
                  prefix ? "FLUX_INSTALL_DIR" : "LIBFLUX_PATH", given);
    else if (!program)
        error_set("flux is not on PATH; add it, or set FLUX_INSTALL_DIR");
    return program;
}

/* A job's key travels over the remote shell, and Flux's default may be rsh or trust any host.
 * FLUX_SSH takes no arguments, so a program of ours supplies them. */
static void choose_remote_shell(struct flux_instance *instance, const struct context *context)
{
    const char *uri = env_value(instance->env, FLUX_URI_VARIABLE);

    if (!uri || !starts_with(uri, REMOTE) || env_value(instance->env, "FLUX_SSH"))
        return;
    AUTO_STRV char **ssh = ssh_command(STRV("ssh", "-oConnectTimeout=10"), context);
    AUTO_FREE char *line = shell_line(ssh), *program = installed_path("cti-flux-ssh");
    env_set(&instance->env, "CTI_FLUX_SSH_COMMAND", line);
    env_set(&instance->env, "FLUX_SSH", program);
}

int flux_instance_open(struct flux_instance *instance, const struct context *context)
{
    instance->env = context_own_env(context);
    instance->program = flux_program(context);
    choose_remote_shell(instance, context);
    return instance->program ? 0 : -1;
}

/* A nested instance always gives itself as ssh://HOST/SOCKET. */
void flux_instance_enter(struct flux_instance *instance, const char *uri,
                         const struct context *context)
{
    const char *host = starts_with(uri, REMOTE) ? uri + strlen(REMOTE) : "";
    const char *socket = strchrnul(host, '/');
    AUTO_FREE char *name = xstrndup(host, (size_t)(socket - host));
    AUTO_FREE char *nearest = *socket && hostlist_same_host(name, own_host_name())
                                  ? xformat("local://%s", socket)
                                  : xstrdup(uri);

    env_set(&instance->env, FLUX_URI_VARIABLE, nearest);
    env_unset(&instance->env, "FLUX_KVS_NAMESPACE");
    choose_remote_shell(instance, context);
}

void flux_instance_clear(struct flux_instance *instance)
{
    free(instance->program);
    strv_clear(&instance->env);
}

struct command *flux_start(const struct flux_instance *instance, char *const *words)
{
    AUTO_STRV char **argv = strv_copy(STRV(instance->program));

    strv_extend(&argv, words);
    struct command *command = command_start(argv, instance->env, "/");
    if (command)
        command_feed(command, NULL, 0);
    return command;
}

char *flux_ask(const struct flux_instance *instance, char *const *words)
{
    const char *uri = env_value(instance->env, FLUX_URI_VARIABLE);
    double pause = 0, deadline = now() + COMMAND_SECONDS;
    char *output;

    /* A new instance answers before it has loaded its services, and nothing announces them. */
    do
        output = command_collect(flux_start(instance, words), deadline);
    while (!output && strstr(error_text(), "No service matching") &&
           task_pace(&pause, 1, deadline));
    if (!output && strstr(error_text(), "flux_open"))
        error_set("cannot reach the Flux instance at %s; is it running? %s",
                  uri ? uri : "the system's socket", error_text());
    return output;
}

char *flux_attribute(const struct flux_instance *instance, const char *name)
{
    char *value = flux_ask(instance, STRV("getattr", name));

    if (value)
        value[strcspn(value, "\n")] = 0;
    return value;
}

int flux_look_up(const struct flux_instance *instance, const char *id, struct flux_record *record)
{
    AUTO_FREE char *line = flux_ask(instance, STRV("job", "list-ids", "--", id));

    if (line)
        return flux_parse_record(record, line);
    /* For a job that Flux does not know, this command has the plainer words. */
    if (strstr(error_text(), "job-list"))
        free(flux_ask(instance, STRV("job", "eventlog", "--", id)));
    return -1;
}

int flux_list(const struct flux_instance *instance, const char *prefix, struct job_list *list)
{
    AUTO_FREE char *text = flux_ask(instance, STRV("job", "list", "--states=run"));
    AUTO_STRV char **lines = strv_split(text, "\n");
    AUTO_RECORD struct flux_record record = {0};

    for (char **line = lines; line && *line; line++) {
        if (flux_parse_record(&record, *line) < 0)
            return -1;
        AUTO_FREE char *id = xformat("%s%s", prefix, record.id);
        job_list_add(list, &flux_wlm, id, record.name);
    }
    return text ? 0 : -1;
}

char *flux_id_suffix(char *const *env, const struct context *context)
{
    const char *its = env_value(env, FLUX_URI_VARIABLE);
    const char *ours = env_value(context->env, FLUX_URI_VARIABLE);

    return !its || (ours && strcmp(its, ours) == 0) ? xstrdup("") : xformat("@%s", its);
}
