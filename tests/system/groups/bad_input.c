/* Each failure names its cause, and leaves nothing although the tool lives on. */
#include "suite.h"

static void assert_launch_refused(struct job *job, const char *const *env, const char *cause)
{
    assert_refused(try_held(job, env), 0, cause);
    assert_nothing_left();
    assert_int_equal(marked(job, "main"), 0);
}

TEST(unknown_launcher_option)
{
    struct job *job = plan(1, 1, "--no-such-option @rank");
    assert_launch_refused(job, NULL, "no-such-option");
    assert_refused(try_running(job, NULL), 0, "no-such-option");
    assert_nothing_left();
    release(held(1, 1, "@rank"));
}

TEST(missing_program)
{
    assert_launch_refused(plan(2, 2, "./no-such-program"), NULL, "no-such-program");
}

TEST(program_that_is_not_executable)
{
    assert_launch_refused(plan(1, 1, write_file("only-text", "")), NULL, "only-text");
}

TEST(library_missing_while_loading)
{
    assert_launch_refused(plan(2, 1, "@rank-unloadable"), NULL, "libmissing.so");
}

TEST(rank_that_dies_while_loading)
{
    assert_launch_refused(plan(2, 2, "@rank-early"), LIST("EARLY=die"), "rank 1");
}

TEST(rank_that_never_arrives)
{
    setenv("CTI_START_TIMEOUT", "3", 1);
    assert_launch_refused(plan(2, 2, "@rank-early"), LIST("EARLY=hang"), "rank 1");
    assert_contains(cti_error_str(), "CTI_START_TIMEOUT");
}

TEST(script_that_starts_no_program)
{
    assert_launch_refused(plan(1, 1, write_script("idle", "exit 0")), NULL, "rank 0");
}

TEST(missing_input_directory_or_descriptor)
{
    struct job *job = plan(1, 1, "@rank");
    assert_refused(cti_launchApp(ARGV(job), -1, -1, "no-input", NULL, NULL), 0, "no-input");
    assert_refused(cti_launchAppBarrier(ARGV(job), -1, -1, NULL, "nowhere", NULL), 0, "nowhere");
    assert_refused(cti_launchApp(ARGV(job), 777, -1, NULL, NULL, NULL), 0, "777");
    assert_refused(cti_launchAppBarrier_fd(ARGV(job), -1, -1, 778, NULL, NULL), 0, "778");
    assert_launch_refused(job, LIST("A=1", "NO_EQUALS_SIGN"), "NO_EQUALS_SIGN");
    assert_launch_refused(job, LIST("=nameless"), "=nameless");
}

TEST(no_arguments)
{
    const char *const none[] = {NULL};
    assert_int_equal(cti_launchApp(NULL, -1, -1, NULL, NULL, NULL), 0);
    assert_int_equal(cti_launchApp_fd(none, -1, -1, -1, NULL, NULL), 0);
    assert_int_equal(cti_launchAppBarrier(none, -1, -1, NULL, NULL, NULL), 0);
    assert_int_equal(cti_launchAppBarrier_fd(NULL, -1, -1, -1, NULL, NULL), 0);
    assert_int_equal(cti_launchCommand(NULL, CTI_HOLD_NONE, -1, -1, -1, NULL, NULL, NULL), 0);
    assert_int_equal(cti_open_ops(NULL), CTI_WLM_NONE);
    assert_int_not_equal(cti_error_str_r(NULL, 10), 0);
    assert_nothing_left();
}

TEST(null_with_a_live_job)
{
    struct job *job = held(1, 1, "@rank");
    cti_manifest_id_t manifest = new_manifest(job);
    assert_int_equal(cti_addManifestBinary(manifest, NULL), 1);
    assert_int_equal(cti_addManifestLibrary(manifest, NULL), 1);
    assert_int_equal(cti_addManifestLibDir(manifest, NULL), 1);
    assert_int_equal(cti_addManifestFile(manifest, NULL), 1);
    assert_int_equal(cti_addManifestFile(manifest, ""), 1);
    assert_int_equal(cti_execToolDaemon(manifest, NULL, NULL, NULL), 1);
    assert_int_equal(cti_startTool(manifest, NULL, NULL, NULL), 0);
    assert_int_equal(cti_getAppTimeLeft(job->app, NULL), 1);
    assert_null(cti_askTool(start_server(job), NULL, NULL, 5, 1));
    release(job);
}

static void assert_stale_app(cti_app_id_t app)
{
    double seconds;
    assert_int_equal(cti_appIsValid(app), 0);
    assert_int_equal(cti_releaseAppBarrier(app), 1);
    assert_int_equal(cti_killApp(app, SIGKILL), 1);
    assert_int_equal(cti_signalRanks(app, NULL, SIGKILL), 1);
    assert_int_equal(cti_releaseApp(app), 1);
    assert_int_equal(cti_waitApp(app, 0, NULL), 1);
    assert_int_equal(cti_endApp(app, 0), 1);
    assert_int_equal(cti_getAppDescriptor(app), -1);
    assert_int_equal(cti_getAppTimeLeft(app, &seconds), 1);
    assert_int_equal(cti_getNumAppPEs(app), 0);
    assert_int_equal(cti_getNumAppNodes(app), 0);
    assert_int_equal(cti_createSession(app), 0);
    assert_null(cti_getLauncherHostName(app));
    assert_null(cti_getAppHostsList(app));
    assert_null(cti_getAppHostsPlacement(app));
    assert_null(cti_getAppBinaryList(app));
    assert_null(cti_getAppProcesses(app));
    assert_null(cti_getAppId(app));
    cti_deregisterApp(app);
}

static void assert_stale_session(cti_session_id_t session)
{
    assert_int_equal(cti_sessionIsValid(session), 0);
    assert_int_equal(cti_destroySession(session), 1);
    assert_int_equal(cti_createManifest(session), 0);
    assert_null(cti_getSessionLockFiles(session));
    assert_null(cti_getSessionRootDir(session));
    assert_null(cti_getSessionBinDir(session));
    assert_null(cti_getSessionLibDir(session));
    assert_null(cti_getSessionFileDir(session));
    assert_null(cti_getSessionTmpDir(session));
}

static void assert_stale_manifest(cti_manifest_id_t manifest)
{
    assert_int_equal(cti_manifestIsValid(manifest), 0);
    assert_int_equal(cti_addManifestBinary(manifest, "true"), 1);
    assert_int_equal(cti_addManifestLibrary(manifest, "libm.so.6"), 1);
    assert_int_equal(cti_addManifestLibDir(manifest, "."), 1);
    assert_int_equal(cti_addManifestFile(manifest, "log"), 1);
    assert_int_equal(cti_sendManifest(manifest), 1);
    assert_int_equal(cti_execToolDaemon(manifest, "true", NULL, NULL), 1);
    assert_int_equal(cti_startTool(manifest, "true", NULL, NULL), 0);
}

static void assert_stale_tool(cti_tool_id_t tool)
{
    assert_null(cti_askTool(tool, NULL, "x", 1, 1));
    assert_null(cti_readToolNotices(tool, 0));
    assert_int_equal(cti_getToolDescriptor(tool), -1);
    assert_int_equal(cti_waitTool(tool, 0, NULL), 1);
}

TEST(ids_that_never_were)
{
    static const int64_t ids[] = {0, -1, 1, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        assert_stale_app(ids[i]);
        assert_stale_session(ids[i]);
        assert_stale_manifest(ids[i]);
        assert_stale_tool(ids[i]);
    }
}

TEST(stale_ids_do_not_reach_a_later_job)
{
    struct job *old = held(1, 1, "@rank");
    cti_session_id_t session = new_session(old);
    cti_manifest_id_t manifest = GOT(cti_createManifest(session));
    cti_tool_id_t tool = start_server(old);
    cti_deregisterApp(old->app);

    struct job *job = held(1, 1, "@rank");
    start_server(job);
    assert_stale_app(old->app);
    assert_stale_app(job->app + ((int64_t)1 << 32));
    assert_stale_session(session);
    assert_stale_manifest(manifest);
    assert_stale_tool(tool);
    release(job);
    assert_unharmed(job);
}

TEST(attach_to_what_is_no_job)
{
    pid_t gone = start_child(STRV("true"), "/dev/null");
    wait_child(gone);
    assert_refused(attach_by_launcher(gone), 0, text("%d", gone));
    assert_refused(cti_attachApp(text("pid:%d", gone)), 0, text("%d", gone));
    assert_refused(cti_attachApp("no such job"), 0, "no such job");
    assert_refused(cti_attachApp("pid:soon"), 0, "soon");
    assert_int_equal(cti_attachApp(""), 0);
    assert_nothing_left();
}
