/* The variables that serve every manager. */
#include "suite.h"

static struct job *launch_and_use(const char *command)
{
    struct job *job = held(2, 1, command);
    release(job);
    assert_true_table(job);
    return job;
}

static void assert_setting_refused(const char *name, const char *value, const char *cause)
{
    setenv(name, value, 1);
    assert_refused(try_held(plan(1, 1, "@rank"), NULL), 0, cause);
    assert_nothing_left();
    unsetenv(name);
}

TEST(manager_with_a_prefix)
{
    char *name = ask_launcher("echo $wlm");
    setenv("CTI_WLM_IMPL", text("shasta/%s", name), 1);
    assert_string_equal(cti_wlm_type_toString(cti_current_wlm()), name);
}

TEST(unknown_manager)
{
    setenv("CTI_WLM_IMPL", "abacus", 1);
    assert_refused(cti_current_wlm(), CTI_WLM_NONE, "abacus");
    assert_setting_refused("CTI_WLM_IMPL", "abacus", "CTI_WLM_IMPL");
}

TEST(launcher_that_is_a_script)
{
    need("renaming");
    char *real = shell("command -v %s", ask_launcher("echo \"$launcher\" | cut -d' ' -f1"));
    setenv("CTI_LAUNCHER_NAME",
           write_script("by-exec", text(": >%s; exec %s \"$@\"", here("first"), real)), 1);
    launch_and_use("@rank");
    assert_true(exists("first"));

    setenv("CTI_LAUNCHER_SCRIPT", "1", 1);
    setenv("CTI_LAUNCHER_NAME",
           write_script("by-fork", text("%s \"$@\" && : >%s", real, here("second"))), 1);
    assert_unharmed(launch_and_use("@rank"));
    assert_true(exists("second"));
}

TEST(missing_launcher)
{
    need("renaming");
    assert_setting_refused("CTI_LAUNCHER_NAME", "/no/such/launcher", "/no/such/launcher");
}

TEST(bad_launcher_wrapper)
{
    assert_setting_refused("CTI_LAUNCHER_WRAPPER", "no-such-wrapper -x", "no-such-wrapper");
    assert_setting_refused("CTI_LAUNCHER_WRAPPER", "env \"unclosed", "CTI_LAUNCHER_WRAPPER");
}

TEST(launcher_wrapper_with_quotes)
{
    write_script("wrap", text("printf '[%%s]' \"$1\" \"$2\" >%s; shift 2; \"$@\"", here("words")));
    setenv("CTI_LAUNCHER_WRAPPER", text("%s \"a b\" c\\\"d", here("wrap")), 1);
    assert_unharmed(launch_and_use("@rank"));
    assert_string_equal(read_file("words"), "[a b][c\"d]");
}

/* A copy of timeout, under a name that nobody knows, forks the rank. */
TEST(child_of_the_backend_wrapper_is_the_rank)
{
    shell("cp \"$(command -v timeout)\" minder");
    setenv("CTI_BACKEND_WRAPPER", "minder", 1);
    assert_unharmed(launch_and_use("./minder --foreground 300 @rank"));
}

TEST(backend_tmpdir)
{
    shell("mkdir place");
    setenv("CTI_BACKEND_TMPDIR", here("place"), 1);
    struct job *job = held(1, 1, "@rank");
    assert_contains(on_nodes(job, "echo $ROOT_DIR"), here("place/"));
    cti_deregisterApp(job->app);
    EVENTUALLY(count_files("place/*") == 0);
}

TEST(unusable_backend_tmpdir)
{
    setenv("CTI_BACKEND_TMPDIR", "/proc/nowhere", 1);
    struct job *job = plan(1, 1, "@rank");
    if (try_held(job, NULL))
        assert_int_equal(cti_sendManifest(cti_createManifest(cti_createSession(job->app))), 1);
    assert_contains(cti_error_str(), "/proc/nowhere");
    assert_contains(cti_error_str(), "No such file");
}

TEST(cfg_dir_is_left_empty)
{
    shell("mkdir -m 700 cfg");
    setenv("CTI_CFG_DIR", here("cfg"), 1);
    cti_deregisterApp(launch_and_use("@rank")->app);
    EVENTUALLY(count_files("cfg/*") == 0);
}

TEST(install_dir_is_used)
{
    shell("mkdir copy; cp -r %s %s copy", beside_suite("../lib"), beside_suite("../libexec"));
    setenv("CTI_INSTALL_DIR", here("copy"), 1);
    launch_and_use("@rank");
    assert_contains(shell("readlink /proc/%d/exe", find_process("cti-agent")), here("copy/"));
}

TEST(debug_logs)
{
    shell("mkdir logs ignored");
    setenv("CTI_DEBUG", "1", 1);
    setenv("CTI_LOG_DIR", here("ignored"), 1);
    OK(cti_setAttribute(CTI_LOG_DIR, here("logs")));
    assert_string_equal(cti_getAttribute(CTI_DEBUG), "1");
    struct job *job = launch_and_use("@rank");
    OK(cti_execToolDaemon(new_manifest(job), "expr", LIST("4700", "+", "11"), NULL));
    EVENTUALLY(to_int(shell("cat logs/* | grep -cx 4711 || true")) == job->nodes);
    assert_true(count_files("logs/*") > job->nodes);
    assert_int_equal(count_files("ignored/*"), 0);
}

TEST(no_logs_unless_asked)
{
    shell("mkdir logs");
    setenv("CTI_DEBUG", "1", 1);
    setenv("CTI_LOG_DIR", here("logs"), 1);
    OK(cti_setAttribute(CTI_DEBUG, "0"));
    launch_and_use("@rank");
    assert_int_equal(count_files("logs/*"), 0);
}

TEST(missing_log_directory_stops_nothing)
{
    setenv("CTI_DEBUG", "1", 1);
    setenv("CTI_LOG_DIR", "/proc/nowhere", 1);
    assert_unharmed(launch_and_use("@rank"));
}

TEST(host_address)
{
    setenv("CTI_HOST_ADDRESS", "127.0.0.77", 1);
    assert_string_equal(keep(GOT(cti_getHostname())), "127.0.0.77");
}

/* A file that was really sent stays as it was when the original changes. */
TEST(deduplication_off)
{
    for (const char *const *name = LIST("CTI_DEDUPLICATE_FILES", "CTI_FILE_DEDUPLICATION"); *name;
         name++) {
        setenv(*name, "0", 1);
        struct job *job = held(1, 1, "@rank");
        cti_manifest_id_t manifest = new_manifest(job);
        OK(cti_addManifestBinary(manifest, program("value1/show1")));
        finish_script(start_script(job, manifest,
                                   "for file in bin/show1 lib/libinner.so.1; do\n"
                                   "    test -f $file -a ! -L $file; done"));
        unsetenv(*name);
    }
}

TEST(container_instance_without_a_runtime)
{
    if (*shell("command -v apptainer singularity || true"))
        skip_because("a container runtime is installed");
    setenv("CTI_CONTAINER_INSTANCE", "instance://box", 1);
    struct job *job = held(1, 1, "@rank");
    assert_int_equal(cti_execToolDaemon(new_manifest(job), "true", NULL, NULL), 1);
    assert_true(strcasestr(cti_error_str(), "singularity") ||
                strcasestr(cti_error_str(), "apptainer"));
}

TEST(unreadable_limits)
{
    for (const char *const *name = LIST("CTI_START_TIMEOUT", "CTI_NODE_TIMEOUT", "CTI_TREE_FANOUT");
         *name; name++) {
        assert_setting_refused(*name, "plenty", *name);
        assert_setting_refused(*name, "-1", *name);
    }
}
