#include "round.h"

int use_session(cti_app_id_t app)
{
    cti_session_id_t session = cti_createSession(app);
    cti_manifest_id_t manifest = session ? cti_createManifest(session) : 0;
    int status = -1;

    if (!manifest || cti_addManifestFile(manifest, "/etc/passwd") != 0)
        return 1;
    cti_tool_id_t tool = cti_startTool(manifest, "/bin/true", NULL, NULL);
    return !tool || cti_waitTool(tool, 60, &status) != 0 || status != 0 ||
           cti_destroySession(session) != 0;
}

void run_round(const char *const *launcher_arguments)
{
    cti_app_id_t app = cti_launchAppBarrier(launcher_arguments, -1, -1, NULL, NULL, NULL);
    int status;

    MUST(app);
    cti_hostsList_t *hosts = cti_getAppHostsPlacement(app);
    MUST(hosts);
    cti_destroyHostsList(hosts);
    MUST(use_session(app) == 0);
    MUST(cti_releaseAppBarrier(app) == 0);
    MUST(cti_waitApp(app, 60, &status) == 0 && status == 0);
    cti_deregisterApp(app);
}
