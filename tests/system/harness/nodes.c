#include "suite.h"

/* Arguments: the test's directory, the directory for results, and the commands. */
static const char wrapper[] = "HERE=$1\n"
                              "mark() { : >\"$HERE/$1.$FIRST\"; }\n"
                              "await() { until [ -e \"$HERE/$1\" ]; do sleep 0.02; done; }\n"
                              "(set -e; eval \"$3\") >\"$2/part$FIRST\" 2>&1\n"
                              "status=$?\n"
                              "mv \"$2/part$FIRST\" \"$2/$(printf %09d \"$FIRST\").$status\"\n";

cti_session_id_t new_session(const struct job *job)
{
    return GOT(cti_createSession(job->app));
}

cti_manifest_id_t new_manifest(const struct job *job)
{
    return GOT(cti_createManifest(new_session(job)));
}

char *probe_path(void)
{
    return beside_suite("probe");
}

struct script start_script(const struct job *job, cti_manifest_id_t manifest, const char *commands)
{
    struct script script = {.results = GOT(mkdtemp(here("scriptXXXXXX"))), .nodes = job->nodes};
    OK(cti_execToolDaemon(
        manifest, probe_path(),
        LIST("run", "/bin/sh", "-c", wrapper, "sh", here("."), script.results, commands), NULL));
    return script;
}

char *finish_script(struct script script)
{
    char *pattern = text("%s/[0-9]*", script.results), *output = "";
    EVENTUALLY(count_files(pattern) == script.nodes);
    for (char **path = matching(pattern); *path; path++) {
        if (strcmp(GOT(strrchr(*path, '.')), ".0") != 0)
            FAIL("a script failed (first rank and status: %s):\n%s", basename(*path),
                 read_file(*path));
        output = text("%s%s", output, read_file(*path));
    }
    return output;
}

char *in_session(const struct job *job, cti_session_id_t session, const char *commands)
{
    return finish_script(start_script(job, GOT(cti_createManifest(session)), commands));
}

char *on_nodes(const struct job *job, const char *commands)
{
    return in_session(job, new_session(job), commands);
}

char *from_each_node(const struct job *job, const char *line)
{
    char *lines = "";
    for (int node = 0; node < job->nodes; node++)
        lines = text("%s%s\n", lines, line);
    return lines;
}

cti_tool_id_t start_server(const struct job *job)
{
    return GOT(cti_startTool(new_manifest(job), probe_path(), LIST("serve"), NULL));
}

char *summary(cti_replyList_t *list)
{
    AUTO_STRV char **parts = NULL;
    for (int i = 0; i < list->numReplies; i++) {
        assert_int_equal(strlen(list->replies[i].data), list->replies[i].size);
        strv_addf(&parts, "%s=%s", list->replies[i].ranks, list->replies[i].data);
    }
    for (int i = 0; i < list->numAbsences; i++) {
        assert_true(*list->absences[i].hosts && *list->absences[i].reason);
        strv_addf(&parts, "absent:%s", list->absences[i].ranks);
    }
    cti_destroyReplyList(list);
    return keep(strv_join(parts, " "));
}

char *ask(cti_tool_id_t tool, const char *ranks, const char *question)
{
    return summary(GOT(cti_askTool(tool, ranks, question, strlen(question), PATIENCE)));
}
