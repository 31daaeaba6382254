/* Only ssh can say what its configuration means for a host, so `ssh -G` is asked. */
#include <string.h>
#include <unistd.h>

#include "common/command.h"
#include "common/files.h"
#include "common/strv.h"
#include "frontend/wlm/mpirun/ssh.h"

enum {
    JUMP_LIMIT = 5
};

bool shell_is_ssh(char *const *shell)
{
    return !shell || strcmp(basename(shell[0]), "ssh") == 0;
}

static void add_identities(char ***command, const char *given, const char *directory,
                           const struct context *context)
{
    static const char *const NAMES[] = {"id_ed25519", "id_ecdsa", "id_rsa"};

    if (given)
        strv_extend(command, STRV("-i", given));
    for (size_t i = 0; !given && directory && i < COUNT_OF(NAMES); i++) {
        AUTO_FREE char *name = xformat("%s/%s", directory, NAMES[i]);
        AUTO_FREE char *path = path_from(context->directory, name);
        if (access(path, F_OK) == 0)
            strv_extend(command, STRV("-i", path));
    }
}

static char *given_known_hosts(const struct context *context)
{
    const char *file = env_value(context->env, "CTI_SSH_KNOWNHOSTS_PATH");
    const char *directory = env_value(context->env, "CTI_SSH_DIR");

    return file ? xstrdup(file) : directory ? xformat("%s/known_hosts", directory) : NULL;
}

/* Of two values for one option, ssh takes the first. */
static char **strict_command(const char *program, const struct context *context)
{
    const char *directory = env_value(context->env, "CTI_SSH_DIR");
    AUTO_FREE char *known_hosts = given_known_hosts(context);
    char **command = strv_copy(STRV(program, "-T", "-x", "-oBatchMode=yes",
                                    "-oStrictHostKeyChecking=yes", "-oClearAllForwardings=yes"));

    if (known_hosts)
        strv_addf(&command, "-oUserKnownHostsFile=\"%s\"", known_hosts);
    add_identities(&command, env_value(context->env, "CTI_SSH_PRIKEY_PATH"), directory, context);
    return command;
}

char **ssh_command(char *const *shell, const struct context *context)
{
    const char *port = env_value(context->env, "CTI_SSH_PORT");
    char *const *theirs = shell_is_ssh(shell) ? shell : NULL;
    char **command = strict_command(theirs ? theirs[0] : "ssh", context);

    if (port)
        strv_addf(&command, "-oPort=%s", port);
    if (theirs)
        strv_extend(&command, theirs + 1);
    return command;
}

static char *resolve(const char *path, const struct context *context)
{
    const char *home = env_value(context->env, "HOME");

    return home && starts_with(path, "~/") ? xformat("%s%s", home, path + 1)
                                           : path_from(context->directory, path);
}

static void add_paths(char ***list, const char *text, const char *separators,
                      const struct context *context)
{
    AUTO_STRV char **paths = strv_split(text, separators);

    for (char **path = paths; path && *path; path++) {
        AUTO_FREE char *whole = resolve(*path, context);
        strv_add(list, whole);
    }
}

static void replace(char **setting, const char *value)
{
    free(*setting);
    *setting = value ? xstrdup(value) : NULL;
}

static void take_line(struct ssh_settings *settings, const char *name, const char *value,
                      const struct context *context)
{
    if (strcmp(name, "hostname") == 0) {
        replace(&settings->address, value);
    } else if (strcmp(name, "port") == 0) {
        replace(&settings->port, value);
    } else if (strcmp(name, "user") == 0) {
        replace(&settings->user, value);
    } else if (strcmp(name, "hostkeyalias") == 0) {
        replace(&settings->key_name, value);
    } else if (strcmp(name, "identityfile") == 0) {
        add_paths(&settings->identities, value, "", context);
    } else if (strcmp(name, "userknownhostsfile") == 0) {
        /* The list has no quoting, but one that we gave is a single path. */
        AUTO_FREE char *given = given_known_hosts(context);
        add_paths(&settings->known_hosts, value, given ? "" : " ", context);
    } else if (strcmp(name, "globalknownhostsfile") == 0) {
        add_paths(&settings->known_hosts, value, " ", context);
    } else if (strcmp(name, "identityagent") == 0 && strcmp(value, "SSH_AUTH_SOCK") != 0) {
        replace(&settings->agent, *value == '/' ? value : NULL);
    } else if (strcmp(name, "proxycommand") == 0) {
        settings->has_proxy = true;
    } else if (strcmp(name, "proxyjump") == 0) {
        settings->has_proxy = true;
        replace(&settings->jumps, value);
    }
}

bool ssh_settings_parse(struct ssh_settings *settings, char *text, const struct context *context)
{
    replace(&settings->agent, env_value(context->env, "SSH_AUTH_SOCK"));
    settings->public_key = env_value(context->env, "CTI_SSH_PUBKEY_PATH");
    settings->passphrase = env_value(context->env, "CTI_SSH_PASSPHRASE");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, " ");
        if (line)
            take_line(settings, name, line, context);
    }
    if (!settings->key_name)
        replace(&settings->key_name, settings->address);
    return settings->address && settings->port && settings->user;
}

static int ask_ssh(struct ssh_settings *settings, char *const *command, const char *host,
                   const struct job *job, double deadline)
{
    const struct context *context = &job->context;
    AUTO_STRV char **argv = strv_copy(command);

    strv_extend(&argv, STRV("-G", "--", host));
    AUTO_FREE char *text =
        command_collect(command_start(argv, job->own_env, context->directory), deadline);
    if (!text)
        return -1;
    if (!ssh_settings_parse(settings, text, context))
        return failure("`%s -G` does not print its settings", command[0]);
    return 0;
}

/* Adds the options for HOP, which is a URI or [USER@]HOST[:PORT], and returns its host. */
static const char *add_hop(char ***command, char *hop)
{
    char *at = strrchr(hop, '@'), *host = at ? at + 1 : hop;
    char *bracket = *host == '[' ? strchr(host, ']') : NULL;
    char *colon = strchr(bracket ? bracket : host, ':');

    if (starts_with(hop, "ssh://"))
        return hop;
    if (at)
        strv_addf(command, "-l%.*s", (int)(at - hop), hop);
    if (colon)
        strv_addf(command, "-p%s", colon + 1);
    host[strcspn(host, bracket ? "]" : ":")] = 0;
    return bracket ? host + 1 : host;
}

/* As a word of a ProxyCommand, which ssh expands and then gives to a shell. */
static void add_proxy_word(char ***line, const char *word)
{
    AUTO_FREE char *quoted = shell_quote(word);

    strv_add(line, " ");
    for (const char *at = quoted; *at; at++)
        strv_addf(line, *at == '%' ? "%%%c" : "%c", *at);
}

/* ssh hands no option but -F on to the ssh for a jump, so each of JUMPS is made a ProxyCommand.
 * Returns COMMAND with that. */
// NOLINTNEXTLINE(misc-no-recursion): to JUMP_LIMIT
static char **with_strict_jumps(char *const *command, const char *jumps, int depth,
                                const struct job *job, double deadline)
{
    if (!jumps)
        return strv_copy(command);
    if (depth == JUMP_LIMIT) {
        error_set("its ProxyJump leads through more than %d hosts", JUMP_LIMIT);
        return NULL;
    }
    AUTO_STRV char **hop = strict_command(command[0], &job->context), **rest = NULL, **line = NULL;
    AUTO(ssh_settings_clear) struct ssh_settings settings = {0};
    AUTO_FREE char *earlier = xstrdup(jumps);
    char *comma = strrchr(earlier, ',');

    for (char *const *word = command + 1; *word; word++) {
        if (starts_with(*word, "-F"))
            strv_addf(&hop, "-F%s", (*word)[2] || !word[1] ? *word + 2 : word[1]);
        if (!starts_with(*word, "-J"))
            strv_add(&rest, *word);
        else if (!(*word)[2] && word[1])
            word++;
    }
    const char *host = add_hop(&hop, comma ? comma + 1 : earlier);
    if (comma)
        *comma = 0;
    else if (ask_ssh(&settings, hop, host, job, deadline) < 0)
        return NULL;
    AUTO_STRV char **proxy =
        with_strict_jumps(hop, comma ? earlier : settings.jumps, depth + 1, job, deadline);
    if (!proxy)
        return NULL;

    strv_add(&line, "-oProxyCommand=");
    for (char **word = proxy; *word; word++)
        add_proxy_word(&line, *word);
    strv_add(&line, " -W '[%h]:%p' --");
    add_proxy_word(&line, host);
    AUTO_FREE char *option = strv_join(line, "");
    char **strict = strv_copy(STRV(command[0], option));
    strv_extend(&strict, rest);
    return strict;
}

int ssh_settings_read(struct ssh_settings *settings, char *const *command, const char *host,
                      const struct job *job, double deadline)
{
    if (ask_ssh(settings, command, host, job, deadline) < 0)
        return -1;
    settings->command = with_strict_jumps(command, settings->jumps, 0, job, deadline);
    return settings->command ? 0 : -1;
}

void ssh_settings_clear(struct ssh_settings *settings)
{
    free(settings->address);
    free(settings->port);
    free(settings->user);
    free(settings->key_name);
    free(settings->agent);
    free(settings->jumps);
    strv_clear(&settings->command);
    strv_clear(&settings->known_hosts);
    strv_clear(&settings->identities);
}
