/* Launches a job with its ranks held before main, says where they are, and lets them go. It uses
 * only calls that HPE's library has too.
 *
 *   barrier LAUNCHER_ARGUMENTS...      for instance: barrier -n 4 hostname
 */
#include <common_tools_fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void require(int success)
{
    if (!success) {
        fprintf(stderr, "barrier: %s\n", cti_error_str());
        exit(1);
    }
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: barrier LAUNCHER_ARGUMENTS...\n");
        return 2;
    }
    cti_app_id_t app = cti_launchAppBarrier((const char **)argv + 1, -1, -1, NULL, NULL, NULL);
    require(app != 0);
    cti_hostsList_t *nodes = cti_getAppHostsPlacement(app);
    require(nodes != NULL);
    for (int i = 0; i < nodes->numHosts; i++)
        printf("%s holds %d ranks.\n", nodes->hosts[i].hostname, nodes->hosts[i].numPes);
    cti_destroyHostsList(nodes);
    fflush(stdout);

    /* The job would end with this process, so wait for it. cti_waitApp does that without polling.
     */
    require(cti_releaseAppBarrier(app) == 0);
    while (cti_appIsValid(app))
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    return 0;
}
