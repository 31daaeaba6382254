/* Copies a program, its shared libraries and some files to a running job's nodes, and runs it once
 * on each. It starts in the directory that has the files, and all is removed afterwards.
 *
 *   stage JOB PROGRAM [FILE...]
 */
#include <cti.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int success)
{
    if (!success) {
        fprintf(stderr, "stage: %s\n", cti_error_str());
        exit(1);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: stage JOB PROGRAM [FILE...]\n");
        return 2;
    }
    cti_app_id_t app = cti_attachApp(argv[1]);
    require(app != 0);
    cti_session_id_t session = cti_createSession(app);
    require(session != 0);
    cti_manifest_id_t manifest = cti_createManifest(session);
    for (int i = 3; i < argc; i++)
        require(cti_addManifestFile(manifest, argv[i]) == 0);

    /* This finds the libraries, sends what the nodes lack, and starts the copies. */
    cti_tool_id_t tool = cti_startTool(manifest, argv[2], NULL, NULL);
    int status;
    require(tool != 0 && cti_waitTool(tool, CTI_NO_LIMIT, &status) == 0);
    printf("It ran on %d nodes; the highest status was %d.\n", cti_getNumAppNodes(app), status);

    require(cti_destroySession(session) == 0);
    cti_deregisterApp(app);
    return status;
}
