/* The tool that the script `footprint` measures.
 *
 *   footprint FILE LAUNCHER_ARGUMENTS...
 *
 * It launches a held job, then stages FILE. After each step it prints a line and waits for one. */
#include <cti.h>
#include <stdio.h>

static int pause_after(const char *step)
{
    char line[8];
    return puts(step) < 0 || fflush(stdout) != 0 || !fgets(line, sizeof line, stdin);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    cti_app_id_t app = cti_launchAppBarrier((const char **)argv + 2, 2, 2, NULL, NULL, NULL);
    cti_manifest_id_t manifest = app ? cti_createManifest(cti_createSession(app)) : 0;
    if (!manifest || pause_after("launched") || cti_addManifestFile(manifest, argv[1]) ||
        cti_sendManifest(manifest) || pause_after("staged")) {
        fprintf(stderr, "footprint: %s\n", cti_error_str());
        return 1;
    }
    cti_deregisterApp(app);
    return 0;
}
