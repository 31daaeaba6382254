/* Launches a job, attaches a gdb to each rank at the barrier, and prints their stacks. The work on
 * the nodes is done by cti-gdb, which is installed with the library. GDB_HELPER is its path.
 *
 *   gdb_stack LAUNCHER_ARGUMENTS...      for instance: gdb_stack -n 4 hostname
 */
#include <cti.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(int success)
{
    if (!success) {
        fprintf(stderr, "gdb_stack: %s\n", cti_error_str());
        exit(1);
    }
}

/* Ranks that give the same reply share one. */
static void ask(cti_tool_id_t tool, const char *question)
{
    cti_replyList_t *list = cti_askTool(tool, NULL, question, strlen(question), 300);
    require(list != NULL);
    for (int i = 0; i < list->numReplies; i++)
        printf("ranks %s:\n%s", list->replies[i].ranks, list->replies[i].data);
    for (int i = 0; i < list->numAbsences; i++)
        printf("ranks %s: no answer: %s\n", list->absences[i].ranks, list->absences[i].reason);
    cti_destroyReplyList(list);
}

static void report_losses(cti_tool_id_t tool)
{
    cti_replyList_t *list = cti_readToolNotices(tool, 0);
    require(list != NULL);
    for (int i = 0; i < list->numReplies; i++)
        if (strncmp(list->replies[i].data, "lost ", strlen("lost ")) == 0)
            printf("ranks %s:%s\n", list->replies[i].ranks, strchr(list->replies[i].data, '\n'));
    cti_destroyReplyList(list);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: gdb_stack LAUNCHER_ARGUMENTS...\n");
        return 2;
    }
    cti_app_id_t app = cti_launchAppBarrier((const char **)argv + 1, -1, -1, NULL, NULL, NULL);
    require(app != 0);
    cti_manifest_id_t manifest = cti_createManifest(cti_createSession(app));
    cti_tool_id_t tool = cti_startTool(manifest, GDB_HELPER, NULL, NULL);
    require(tool != 0);

    /* "output" waits until each gdb has done what it was told before. */
    ask(tool, "attach held");
    ask(tool, "output");
    ask(tool, "command info stack");
    ask(tool, "output");
    report_losses(tool);
    ask(tool, "detach");
    fflush(stdout);

    int status;
    require(cti_releaseAppBarrier(app) == 0 && cti_waitApp(app, CTI_NO_LIMIT, &status) == 0);
    cti_deregisterApp(app);
    return status;
}
