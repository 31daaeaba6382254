/* Launching under Open MPI and MPICH, however the user tells them where and how. */
#include "mpirun.h"

static void assert_works(struct job *job)
{
    GOT(try_held(job, NULL));
    release(job);
    assert_true_table(job);
    assert_unharmed(job);
}

TEST(host_file_with_an_unused_host)
{
    need_cluster();
    ask_launcher("(host_line n3 2; echo '# spare'; host_line n1 1; host_line n2 4) >%s",
                 here("hosts"));
    struct job *job = plan_with(2, 3, ask_launcher("from_file hosts"), "@rank");
    GOT(try_held(job, NULL));
    assert_string_equal(keep(strv_join(keep_list(GOT(cti_getAppHostsList(job->app))), " ")),
                        "n3 n1");
    release(job);
    assert_true_table(job);
    assert_unharmed(job);
}

TEST(this_host_alone_needs_no_ssh)
{
    shell("mkdir bin");
    write_script("bin/ssh", text(": >%s; exit 255", here("used")));
    setenv("PATH", text("%s:%s", here("bin"), getenv("PATH")), 1);
    assert_works(plan_on(1, 3, "localhost:3"));

    struct job *job = start_by_hand(plan_on(1, 2, "localhost:2"));
    job->app = GOT(ssh_ops()->registerJob(job->launcher));
    assert_true_table(job);
    assert_unharmed(job);
    assert_false(exists("used"));
}

TEST(this_host_among_others)
{
    need_cluster();
    assert_works(plan_on(2, 4, "n1:2,login:2"));
}

TEST(hosts_that_call_themselves_otherwise)
{
    need_cluster();
    assert_works(plan_on(2, 2, "odd1:1,odd10:1"));
}

TEST(users_own_remote_shell_is_used_once_for_each_host)
{
    need_cluster();
    write_script("hop", text("mktemp %s >/dev/null; exec ssh \"$@\"", here("hop.XXXXXX")));
    char *options = ask_launcher("by_shell %s; on_hosts n1:1,n2:1", here("hop"));
    assert_works(plan_with(2, 2, options, "@rank"));
    assert_int_equal(count_files("hop.*"), 2);
}

TEST(relays_that_start_relays)
{
    if (strcmp(ask_launcher("echo $family"), "open_mpi") != 0)
        skip_because("the launcher starts every relay itself");
    setenv("OMPI_MCA_routed_radix", "1", 1);
    setenv("PRTE_MCA_prte_rml_radix", "1", 1);
    setenv("PRTE_MCA_rml_base_radix", "1", 1);
    struct job *job = held(3, 1, "@rank");
    assert_int_equal(to_int(shell("pgrep -cxu $(id -u) ssh")), 1);
    release(job);
    assert_true_table(job);

    struct job again = *job;
    again.app = GOT(cti_attachApp(keep(GOT(cti_getAppId(job->app)))));
    assert_true_table(&again);
    assert_unharmed(job);
}

TEST(preload_in_the_launchers_options)
{
    char *library = program("libearly.so");
    struct job *job =
        held(2, 1, text("%s @rank inspect", ask_launcher("with_preload %s", library)));
    release(job);
    assert_int_equal(count_in(shell("cat %s/found.*; echo", job->marks),
                              text("variable LD_PRELOAD=%s\n", library)),
                     2);
    assert_unharmed(job);
}

TEST(tool_that_is_itself_a_rank)
{
    setenv("PMI_RANK", "5", 1);
    setenv("PMI_SIZE", "9", 1);
    assert_works(plan(2, 1, "@rank"));
}

TEST(launcher_is_asked_and_not_judged_by_its_name)
{
    char *real = getenv("CTI_LAUNCHER_NAME");
    setenv("CTI_LAUNCHER_NAME", write_script("go", text("exec %s \"$@\"", real)), 1);
    assert_int_equal(cti_current_wlm(), CTI_WLM_SSH);

    unsetenv("CTI_LAUNCHER_NAME");
    write_script("mpirun", "echo other 1.0");
    assert_refused(
        cti_launchCommand(LIST("./mpirun", "true"), CTI_HOLD_NONE, -1, -1, -1, NULL, NULL, NULL), 0,
        "not a launcher");

    /* Asking a program runs it. */
    write_script("solver", ": >ran");
    assert_refused(cti_launchCommand(LIST("./solver"), CTI_HOLD_NONE, -1, -1, -1, NULL, NULL, NULL),
                   0, "not a launcher");
    assert_false(exists("ran"));
}

static void assert_fails_on_n2(const char *cause)
{
    struct job *job = plan(3, 1, "@rank");
    assert_refused(try_held(job, NULL), 0, cause);
    assert_contains(text("%.50s", cti_error_str()), " n2");
    assert_nothing_left();
    assert_int_equal(marked(job, "main"), 0);
}

TEST(host_that_refuses)
{
    break_host("n2", false);
    assert_fails_on_n2("Connection refused");
}

TEST(host_that_never_answers)
{
    break_host("n2", true);
    setenv("CTI_START_TIMEOUT", "4", 1);
    assert_fails_on_n2("from n2 within 4 s");
}

TEST(host_with_an_unknown_key)
{
    configure_ssh("Host n2\nUserKnownHostsFile /dev/null\n");
    assert_fails_on_n2("Host key verification failed");
}

/* Returns the status. */
static int assert_no_rank_runs(const char *options, const char *cause)
{
    struct job *job =
        plan_with(2, 2, text("%s %s", options, ask_launcher("on_hosts n1:1,n2:1")), "@rank");
    int status = 0;

    assert_refused(try_command(job, CTI_HOLD_FIRST_PROCESS, &status), 0, cause);
    assert_nothing_left();
    assert_int_equal(marked(job, "main"), 0);
    return status;
}

TEST(escape_by_pmi_port)
{
    need_cluster();
    if (strcmp(ask_launcher("echo $family"), "hydra") != 0)
        skip_because("the option is Hydra's");
    assert_int_equal(assert_no_rank_runs("-pmi-port", "under -pmi-port"), -1);
    setenv("CTI_LAUNCHER_WRAPPER", write_script("go", "p=$1; shift; exec $p -pmi-port \"$@\""), 1);
    assert_int_not_equal(assert_no_rank_runs("", "under -pmi-port"), -1);
}

TEST(escape_by_srun_outside_an_allocation)
{
    need_cluster();
    if (strcmp(ask_launcher("echo $family"), "hydra") != 0)
        skip_because("the option is Hydra's");
    assert_no_rank_runs("-launcher slurm", "inside salloc");
}

/* Hydra logs in once for each entry. */
TEST(host_that_is_listed_twice)
{
    need_cluster();
    launch_and_check(plan_on(2, 4, "n1:1,n2:1,n1:1,n2:1"));
}

TEST(escape_by_a_launch_agent)
{
    need_cluster();
    if (strcmp(ask_launcher("echo $family"), "open_mpi") != 0)
        skip_because("the option is Open MPI's");
    setenv("OMPI_MCA_orte_launch_agent", write_script("agent", "exec orted \"$@\""), 1);
    setenv("PRTE_MCA_prte_launch_agent", here("agent"), 1);
    assert_int_equal(assert_no_rank_runs("", "launch agent is unknown"), -2);

    setenv("OMPI_MCA_orte_launch_agent", "env orted", 1);
    unsetenv("PRTE_MCA_prte_launch_agent");
    assert_works(plan(2, 1, "@rank"));
}

TEST(escape_by_a_remote_shell_without_input)
{
    need_cluster();
    char *options = ask_launcher("by_shell %s", write_script("hop", "exec ssh -n \"$@\""));
    assert_int_equal(assert_no_rank_runs(options, "does not pass on its input"), -2);
}

/* The remote shell kills our daemon, and lets the janitor finish, before it starts the relay. */
TEST(escape_by_a_daemon_that_dies_before_its_relay)
{
    need_cluster();
    write_script("strike", text("daemon=$(pgrep -xu %d cti-daemon) && kill -KILL $daemon || exit\n"
                                "while pgrep -xu %d cti-janitor; do sleep 0.01; done; : >%s",
                                getuid(), getuid(), here("struck")));
    write_script("hop",
                 text("exec bash -c 'exec ssh \"${@/eval/%s >/dev/null; eval}\"' bash \"$@\"",
                      here("strike")));
    struct job *job =
        plan_with(1, 1, ask_launcher("by_shell %s; on_hosts n1:1", here("hop")), "@rank");
    assert_int_equal(try_held(job, NULL), 0);
    assert_nothing_left();
    assert_true(exists("struck"));
    assert_int_equal(marked(job, "main"), 0);
}

TEST(escape_by_a_relay_that_finds_no_daemon)
{
    const char *start = text("CTI_GATE='gone;program;1;PMI_RANK;PMI_SIZE;;;relays;' LD_PRELOAD=%s",
                             beside_suite("../libexec/cti/cti-gate-before-libasan.so"));
    assert_string_equal(shell("(%s bash -c 'exec -a other true' || echo $?) 2>/dev/null", start),
                        "");
    assert_string_equal(shell("(%s bash -c 'exec -a orted true' || echo $?) 2>/dev/null", start),
                        "137");
}

TEST(run_does_not_launch_twice)
{
    break_host("n2", false);
    write_script("mpirun", text("[ \"$1\" = --version ] || echo ran >>%s; exec %s \"$@\"",
                                here("runs"), getenv("CTI_LAUNCHER_NAME")));
    char *said = shell("%s run ./mpirun %s true 2>&1 </dev/null || echo status $?",
                       beside_suite("../bin/cti"), ask_launcher("shape 2 1"));
    assert_contains(said, "cannot start our daemon on n2");
    assert_contains(said, "status 125");
    assert_string_equal(read_file("runs"), "ran\n");
}

TEST(ssh_that_is_told_to_ask_for_a_terminal)
{
    configure_ssh("RequestTTY force\n");
    assert_works(plan(2, 1, "@rank"));
}

TEST(nodes_that_cannot_reach_the_tool)
{
    need_cluster();
    setenv("CTI_HOST_ADDRESS", "127.0.0.1", 1);
    assert_refused(try_held(plan(1, 1, "@rank"), NULL), 0, "CTI_HOST_ADDRESS");
    assert_contains(cti_error_str(), "n1");
    assert_nothing_left();
}

TEST(place_that_only_the_nodes_have)
{
    need_cluster();
    setenv("CTI_BACKEND_TMPDIR", "/run/scratch/small", 1);
    assert_works(plan_on(1, 2, "odd1:2"));
}
