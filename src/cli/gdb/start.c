#include "cli/gdb/start.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "cli/gdb/protocol.h"
#include "cli/gdb/show.h"
#include "cli/output.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/strv.h"

static int open_job(struct debugging *debugging, const struct target *target)
{
    if (!target->command)
        return job_attach(&debugging->job, target->job);
    progress_begin("waiting for the job to start");
    cti_app_id_t app = cti_launchCommand((const char *const *)target->command, CTI_HOLD_PROGRAM, -1,
                                         -1, -1, NULL, NULL, NULL);
    progress_end();
    debugging->launched = debugging->held = app != 0;
    return job_adopt(&debugging->job, app);
}

/* GDB is the command for the nodes. MANIFEST has what it needs, or is 0. */
static int start_helper(struct debugging *debugging, cti_manifest_id_t manifest, char *const *gdb)
{
    AUTO_FREE char *directory = get_current_dir_name();
    AUTO_STRV char **args = NULL;

    if (debugging->records)
        strv_add(&args, "--mi");
    if (directory)
        strv_extend(&args, STRV("--directory", directory));
    strv_extend(&args, gdb);
    debugging->tool =
        job_start_tool(&debugging->job, manifest, GDB_HELPER, (const char *const *)args);
    return debugging->tool ? 0 : -1;
}

/* With the scripts that gdb keeps in PREFIX/share/gdb. */
static int start_with_staged_gdb(struct debugging *debugging, const char *path)
{
    cti_manifest_id_t manifest = job_manifest(&debugging->job);
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *scripts = xformat("%s/share/gdb", real ? dirname(dirname(real)) : "");
    AUTO_STRV char **gdb = NULL;

    if (!manifest)
        return -1;
    AUTO_FREE char *root = cti_getSessionRootDir(debugging->job.session);
    if (!root || cti_addManifestBinary(manifest, path) != 0)
        return library_failure();
    strv_addf(&gdb, "%s/bin/%s", root, strrchr(path, '/') + 1);
    if (access(scripts, R_OK) == 0 && cti_addManifestLibDir(manifest, scripts) == 0)
        strv_addf(&gdb, "--data-directory=%s/lib/gdb", root);
    return start_helper(debugging, manifest, gdb);
}

/* If one node has no gdb, all use ours: different versions would give different answers. */
static int provide_gdb(struct debugging *debugging, const char *name)
{
    AUTO_FREE char *directory = get_current_dir_name();
    AUTO_FREE char *here = path_search(name, getenv("PATH"), directory ? directory : "/", X_OK);
    AUTO_RANGESET struct rangeset lacking = {0};

    if (start_helper(debugging, 0, STRV(here && strchr(name, '/') ? here : name)) < 0)
        return -1;
    AUTO_REPLIES cti_replyList_t *list = debugging_ask(debugging, &debugging->live, GDB_CHECK, "");
    for (int i = 0; list && i < list->numReplies; i++)
        rangeset_parse(&lacking, list->replies[i].ranks);
    if (lacking.count && here)
        return start_with_staged_gdb(debugging, here);

    AUTO_FREE char *reason =
        xformat("there is no %s there, nor here to send; install it, or name one with --gdb", name);
    debugging_lose(debugging, &lacking, reason);
    return 0;
}

static int attach(struct debugging *debugging)
{
    debugging->notices = cti_getToolDescriptor(debugging->tool);
    if (debugging->notices < 0)
        return library_failure();
    rangeset_unite(&debugging->busy, &debugging->live);
    progress_begin("attaching gdb and reading symbols");
    debugging_tell(debugging, &debugging->live, GDB_ATTACH, debugging->held ? "held" : "");
    while (debugging->busy.count && !debugging->interrupted && !debugging->quitting)
        debugging_listen(debugging, -1, NEVER);
    progress_end();
    return debugging->busy.count ? failure("cancelled") : 0;
}

/* They have no node to be asked on. */
static void leave_out_finished_ranks(struct debugging *debugging)
{
    RANGESET_FOREACH (rank, &debugging->live)
        if (!job_host(&debugging->job, rank))
            rangeset_add(&debugging->ended, (uint32_t)rank);
    rangeset_subtract(&debugging->live, &debugging->ended);
}

int debugging_start(struct debugging *debugging, const struct target *target)
{
    cti_setCancelDescriptor(debugging->signals);
    int result = open_job(debugging, target);
    cti_setCancelDescriptor(-1);
    if (result < 0 || job_select_ranks(&debugging->job, target->ranks, &debugging->focus) < 0)
        return -1;
    rangeset_unite(&debugging->live, &debugging->focus);
    leave_out_finished_ranks(debugging);
    if (provide_gdb(debugging, target->gdb) < 0 || attach(debugging) < 0)
        return -1;
    if (debugging->live.count)
        return 0;
    show_farewells(debugging);
    return failure("no rank of job %s can be debugged", debugging->job.id);
}
