/* The tree, and what a dead or silent part of it costs. */
#include "suite.h"

/* Gives the last node's name. Its script says what happens there once the file "go" exists. */
static char *on_last_node(const struct job *job, const char *commands)
{
    int first = job->ranks - job->ranks / job->nodes;
    start_script(job, new_manifest(job),
                 text("[ $FIRST = %d ] || exit 0; await go; %s", first, commands));
    write_file("go", "");
    EVENTUALLY(exists(text("struck.%d", first)));
    return keep_list(GOT(cti_getAppHostsList(job->app)))[job->nodes - 1];
}

static void use_whole_tree(const char *fan_out)
{
    setenv("CTI_TREE_FANOUT", fan_out, 1);
    struct job *job = held(4, 2, "@rank");
    cti_manifest_id_t manifest = new_manifest(job);
    char *sum = shell("head -c 3000000 /dev/urandom | tee %s | cksum", hidden("noise"));
    OK(cti_addManifestFile(manifest, hidden("noise")));
    assert_string_equal(finish_script(start_script(job, manifest, "cksum <noise")),
                        from_each_node(job, sum));
    assert_string_equal(ask(start_server(job), NULL, "parity"), "0,2,4,6=even 1,3,5,7=odd");
    release(job);
    assert_true_table(job);
    OK(cti_killApp(job->app, SIGUSR1));
    EVENTUALLY(signalled(job, SIGUSR1) == job->ranks);
    assert_unharmed(job);
}

TEST(tree_that_is_a_chain)
{
    use_whole_tree("1");
}

TEST(tree_of_two_levels)
{
    use_whole_tree("2");
}

TEST(killed_daemon_costs_only_its_node)
{
    need_nodes(2);
    struct job *job = running(2, 2, "@rank");
    cti_tool_id_t tool = start_server(job);
    char *node = on_last_node(job, "mark struck; kill -KILL $DAEMON");
    EVENTUALLY(strcmp(ask(tool, NULL, "here"), "0-1=here absent:2-3") == 0);
    assert_refused(cti_killApp(job->app, SIGUSR1), 1, node);
    EVENTUALLY(signalled(job, SIGUSR1) == 2);
    assert_int_equal(cti_appIsValid(job->app), 1);
    assert_unharmed(job);
}

TEST(killed_daemon_in_mid_chain_costs_only_its_node)
{
    need_nodes(4);
    setenv("CTI_TREE_FANOUT", "1", 1);
    struct job *job = running(4, 1, "@rank");
    cti_tool_id_t tool = start_server(job);
    start_script(job, new_manifest(job),
                 "await go; case $FIRST in 1 | 2) kill -KILL $DAEMON; esac");
    write_file("go", "");
    EVENTUALLY(strncmp(ask(tool, NULL, "here"), "0,3=here absent:", 16) == 0);
    assert_unharmed(job);
}

TEST(held_ranks_that_lose_their_daemon_end)
{
    struct job *job = held(2, 2, "@rank");
    start_script(job, new_manifest(job), "await go; kill -KILL $DAEMON");
    write_file("go", "");
    EVENTUALLY(!cti_appIsValid(job->app));
    assert_int_equal(marked(job, "main"), 0);
}

TEST(silent_daemon_is_named_at_the_limit)
{
    setenv("CTI_NODE_TIMEOUT", "3", 1);
    struct job *job = running(2, 2, "@rank");
    char *node =
        on_last_node(job, "kill -STOP $DAEMON; mark struck; await wake; kill -CONT $DAEMON");
    int result = cti_killApp(job->app, SIGUSR1);
    write_file("wake", "");
    assert_refused(result, 1, node);
    assert_int_equal(cti_appIsValid(job->app), 1);
    assert_unharmed(job);
}

/* The daemon numbered 1 has one above it and two below. Its janitor would continue it. */
TEST(silent_daemon_in_mid_chain_costs_only_its_node)
{
    need_nodes(4);
    setenv("CTI_TREE_FANOUT", "1", 1);
    setenv("CTI_NODE_TIMEOUT", "4", 1);
    struct job *job = running(4, 1, "@rank");
    start_script(job, new_manifest(job),
                 "case $CTI_BE_NODE_INFO in *.1) ;; *) exit 0 ;; esac; await go\n"
                 "both=\"$(ps -o ppid= $DAEMON) $DAEMON\"\n"
                 "kill -STOP $both; mark struck; await wake; kill -CONT $both");
    write_file("go", "");
    EVENTUALLY(count_files("struck.*") == 1);
    int silent = to_int(strchr(matching("struck.*")[0], '.') + 1);
    int result = cti_killApp(job->app, SIGUSR1);
    char *said = text("%s", cti_error_str());
    EVENTUALLY(signalled(job, SIGUSR1) == 3);
    write_file("wake", "");
    assert_int_equal(result, 1);
    assert_contains(said, text(" on %s: ", keep_list(GOT(cti_getAppHostsList(job->app)))[silent]));
    assert_unharmed(job);
}

static void start_tool_under(const char *limit, const char *cause)
{
    need_nodes(2);
    struct job *job = running(2, 2, "@rank");
    cti_tool_id_t tool = start_server(job);
    cti_manifest_id_t manifest = new_manifest(job);
    char *node = on_last_node(job, text("prlimit --pid $DAEMON %s:; mark struck; await mend\n"
                                        "prlimit --pid $DAEMON --nofile=$(ulimit -Hn); mark mended",
                                        limit));
    assert_refused(cti_startTool(manifest, "true", NULL, NULL), 0, node);
    assert_contains(cti_error_str(), cause);
    assert_string_equal(ask(tool, NULL, "here"), "0-3=here");
    write_file("mend", "");
    EVENTUALLY(exists("mended.2"));
    assert_unharmed(job);
}

TEST(node_out_of_processes_is_named)
{
    start_tool_under("--nproc=1", "ulimit -u");
}

TEST(node_out_of_descriptors_is_named)
{
    start_tool_under("--nofile=3", "Too many open files");
}

TEST(stopped_janitor_does_not_stay)
{
    struct job *job = start_by_hand(plan(2, 1, "@rank"));
    job->app = GOT(attach_by_launcher(job->launcher));
    on_nodes(job, "read -r _ _ _ janitor _ </proc/$DAEMON/stat; "
                  "grep -qx cti-janitor /proc/$janitor/comm && kill -STOP $janitor");
    cti_deregisterApp(job->app);
    assert_unharmed(job);
}

TEST(killed_agent_fails_calls)
{
    struct job *job = held(2, 1, "@rank");
    cti_manifest_id_t manifest = new_manifest(job);
    OK(kill(find_process("cti-agent"), SIGKILL));
    EVENTUALLY(!cti_appIsValid(job->app));
    assert_int_equal(cti_sendManifest(manifest), 1);
    assert_nothing_left();
    assert_int_equal(marked(job, "main"), 0);
}

/* Its key must not be where another user, a rank or a tool could read it. */
TEST(daemons_secrets_stay_with_them)
{
    struct job *job = held(2, 1, "@rank");
    char *seen = on_nodes(
        job, "(cat /proc/$DAEMON/cmdline /proc/${PIDS%% *}/environ | tr '\\0' '\\n'; env) |"
             " grep -E '^(CTI[^=]*=.*)?[[:xdigit:]]{64}' || true");
    assert_string_equal(seen, "");
}
