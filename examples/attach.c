/* Attaches to a running job under any manager, and says where its ranks are. The job runs on.
 *
 *   attach [JOB]      for instance: attach 812.0, or attach pid:4411
 */
#include <cti.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int success)
{
    if (!success) {
        fprintf(stderr, "attach: %s\n", cti_error_str());
        exit(1);
    }
}

int main(int argc, char **argv)
{
    cti_app_id_t app = cti_attachApp(argc > 1 ? argv[1] : NULL);
    require(app != 0);
    cti_hostsList_t *nodes = cti_getAppHostsPlacement(app);
    cti_process_t *processes = cti_getAppProcesses(app);
    cti_binaryList_t *programs = cti_getAppBinaryList(app);
    require(nodes && processes && programs);

    for (int rank = 0; rank < cti_getNumAppPEs(app); rank++)
        if (processes[rank].pid > 0)
            printf("rank %d: %s, pid %d on %s\n", rank, programs->binaries[programs->rankMap[rank]],
                   processes[rank].pid, nodes->hosts[processes[rank].host].hostname);

    cti_destroyBinaryList(programs);
    free(processes);
    cti_destroyHostsList(nodes);
    cti_deregisterApp(app);
    return 0;
}
