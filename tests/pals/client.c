/* The sound client: `client LAUNCHER ARGUMENT...` is an ordinary tool of cti.h. README.md has the
 * dialogue. */
#include <cti.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void require(int success)
{
    if (!success)
        errx(1, "%s", cti_error_str());
}

int main(int argc, char **argv)
{
    int status;

    if (argc < 3)
        errx(2, "usage: client LAUNCHER ARGUMENT...");
    setenv(CTI_LAUNCHER_NAME_ENV_VAR, argv[1], 1);
    cti_app_id_t app = cti_launchAppBarrier((const char **)argv + 2, -1, -1, NULL, NULL, NULL);
    char *apid = app ? cti_getAppId(app) : NULL;
    require(apid != NULL);
    dprintf(STDOUT_FILENO, "held %s\n", apid);
    free(apid);

    getchar();
    require(cti_releaseAppBarrier(app) == 0);
    dprintf(STDOUT_FILENO, "released\n");
    require(cti_waitApp(app, CTI_NO_LIMIT, &status) == 0);
    cti_deregisterApp(app);
    return status;
}
