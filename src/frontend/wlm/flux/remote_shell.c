/* cti-flux-ssh, for FLUX_SSH: runs the agent's quoted ssh command with Flux's arguments. */
#include <stdio.h>
#include <unistd.h>

#include "common/strv.h"

int main(int argc, char **argv)
{
    const char *line = getenv("CTI_FLUX_SSH_COMMAND");

    if (argc < 2 || !line) {
        fputs("cti-flux-ssh is started by the cti library, not by hand\n", stderr);
        return 2;
    }
    AUTO_FREE char *script = xformat("exec %s \"$@\"", line);
    AUTO_STRV char **command = strv_copy(STRV("/bin/sh", "-c", script, "cti-flux-ssh"));
    strv_extend(&command, argv + 1);
    execv(command[0], command);
    perror(command[0]);
    return 127;
}
