/* Launches a job with its ranks held before main, runs a tool beside them, and lets them go.
 *
 *   hold TOOL LAUNCHER_ARGUMENTS...      for instance: hold ./look -n 4 hostname
 */
#include <cti.h>
#include <stdio.h>
#include <stdlib.h>

/* Exiting is enough: the job, the tool and its files go with this process. */
static void require(int success)
{
    if (!success) {
        fprintf(stderr, "hold: %s\n", cti_error_str());
        exit(1);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: hold TOOL LAUNCHER_ARGUMENTS...\n");
        return 2;
    }
    cti_app_id_t app = cti_launchAppBarrier((const char **)argv + 2, -1, -1, NULL, NULL, NULL);
    require(app != 0);
    printf("%d ranks are held before main.\n", cti_getNumAppPEs(app));

    /* The tool and its libraries are copied to the nodes, and one copy starts on each. */
    cti_manifest_id_t manifest = cti_createManifest(cti_createSession(app));
    cti_tool_id_t tool = cti_startTool(manifest, argv[1], NULL, NULL);
    require(tool != 0);
    cti_replyList_t *list = cti_askTool(tool, NULL, "", 0, 60);
    require(list != NULL);
    for (int i = 0; i < list->numReplies; i++)
        printf("  rank %s: %s\n", list->replies[i].ranks, list->replies[i].data);
    for (int i = 0; i < list->numAbsences; i++)
        printf("  rank %s: no answer: %s\n", list->absences[i].ranks, list->absences[i].reason);
    cti_destroyReplyList(list);

    printf("Releasing them.\n");
    fflush(stdout);
    int status;
    require(cti_releaseAppBarrier(app) == 0 && cti_waitApp(app, CTI_NO_LIMIT, &status) == 0);
    printf("The job has ended with status %d.\n", status);
    cti_deregisterApp(app);
    return status;
}
