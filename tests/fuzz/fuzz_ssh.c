/* What `ssh -G` prints. */
#include "frontend/wlm/mpirun/ssh.h"
#include "fuzz.h"

static void check_absolute(char *const *paths)
{
    for (; paths && *paths; paths++)
        REQUIRE(**paths == '/');
}

void fuzz(struct input input)
{
    AUTO_STRV char **env = strv_copy(STRV("HOME=/home/alice", "SSH_AUTH_SOCK=/agent"));
    AUTO(ssh_settings_clear) struct ssh_settings settings = {0};
    AUTO_FREE char *text = xstrdup(input.text);

    if (ssh_settings_parse(&settings, text, &(struct context){.env = env, .directory = "/work"}))
        REQUIRE(settings.key_name);
    check_absolute(settings.identities);
    check_absolute(settings.known_hosts);
    REQUIRE(!settings.agent || *settings.agent == '/');
}
