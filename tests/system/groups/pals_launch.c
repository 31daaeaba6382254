/* What is particular to launching and attaching under PALS. */
#include "pals.h"

#define DELAY "CTI_PALS_BARRIER_RELEASE_DELAY"

static void assert_runs(struct job *job)
{
    release(job);
    assert_true_table(job);
    assert_unharmed(job);
}

TEST(copied_program_and_scattered_ranks)
{
    need_nodes(2);
    unsetenv("PALS_TRANSFER");
    struct job *job = plan(0, 0, "-n 5 @rank");
    job->ranks = 5;
    job->app = GOT(pals()->launchAppBarrierNonMpi(ARGV(job), -1, -1, NULL, NULL, NULL));
    job->nodes = cti_getNumAppNodes(job->app);
    assert_runs(job);
}

TEST(aprun)
{
    need_nodes(2);
    if (!*shell("command -v aprun || true"))
        skip_because("there is no aprun");
    setenv(CTI_LAUNCHER_NAME_ENV_VAR, "aprun", 1);
    if (getenv("PALS_HOSTLIST"))
        setenv("APRUN_HOSTLIST", getenv("PALS_HOSTLIST"), 1);
    struct job *job = plan(0, 0, "-b -n 4 -N 2 -e A=1 @rank");
    job->nodes = 2;
    job->ranks = 4;
    GOT(try_held(job, NULL));
    assert_runs(job);
}

TEST(preload_among_the_options_is_kept)
{
    char *preload = text("LD_PRELOAD=%s", program("libearly.so"));
    struct job *job = held(1, 1, text("--env %s @rank inspect", preload));
    release(job);
    assert_contains(shell("cat %s/found.*; echo", job->marks), text("variable %s\n", preload));
}

TEST(one_node_that_is_the_launchers_own)
{
    struct job *job = held(1, 2, text("--hosts %s @rank", shell("uname -n")));
    assert_runs(job);
}

TEST(release_delay_is_kept)
{
    setenv(DELAY, "0.25", 1);
    struct job *job = held(1, 1, "@rank");
    double start = now();
    OK(cti_releaseAppBarrier(job->app));
    assert_true(now() - start >= 0.25);
    await_main(job);
}

TEST(bad_release_delay_is_refused)
{
    for (const char *const *value = LIST("-1", "soon", "1s", "nan", "inf"); *value; value++) {
        setenv(DELAY, *value, 1);
        assert_refused(try_held(plan(1, 1, "@rank"), NULL), 0, DELAY);
    }
}

TEST(node_on_which_no_daemon_starts_is_named)
{
    need_standin();
    setenv("CTI_START_TIMEOUT", "3", 1);
    struct job *job = plan(2, 1, "@rank");
    assert_refused(try_held(job, LIST("FAKEPALS_DEAF=n2")), 0, "from n2");
    assert_held(job);
}

TEST(tools_that_pals_leaves_alive)
{
    need_standin();
    struct job *job = plan(2, 1, "@rank");
    GOT(try_held(job, LIST("FAKEPALS_TOOLS=linger")));
    start_script(job, new_manifest(job), "sleep 300");
    assert_runs(job);
}

TEST(apid_from_outside_the_allocation)
{
    struct job *job = start_by_hand(plan(2, 1, "@rank"));
    cti_jobList_t *list = GOT(cti_listJobs());
    assert_int_equal(list->numJobs, 1);
    char *apid = text("%s", list->jobs[0].id);
    cti_destroyJobList(list);
    char *host = shell("palstat -p %s | awk 'NR == 2 { print $1 }'", apid);

    if (getenv("SUITE_STANDIN")) {
        leave_allocation();
        assert_refused(pals()->registerApid(apid), 0, "CTI_PALS_EXEC_HOST");
    }
    setenv("CTI_PALS_EXEC_HOST", host, 1);
    job->app = GOT(pals()->registerApid(apid));
    assert_true_table(job);
    assert_string_equal(keep(GOT(pals()->getApid(job->launcher))), apid);
    assert_unharmed(job);
}

TEST(bad_ids)
{
    static const char ABSENT[] = "11111111-2222-4333-8444-555555555555";
    assert_refused(pals()->registerApid("-x"), 0, "not a PALS application");
    assert_refused(pals()->registerApid("12:34"), 0, "not a PALS application");
    assert_refused(pals()->registerApid(ABSENT), 0, ABSENT);
    assert_refused(pals()->registerApid("7"), 0, "no job 7");
    assert_refused(pals()->getApid(getpid()), NULL, "no PALS application");
    need_standin();
    assert_refused(pals()->registerApid("00000000-0000-4000-8000-00000000dec0"), 0, "not yours");
}

/* Stopped, the daemons cannot hear of the agent's death before the job's end kills them. */
TEST(killed_agent_leaves_no_files)
{
    struct job *job = running(2, 1, "@rank");
    start_script(job, new_manifest(job), "await go; kill -STOP $DAEMON; mark struck");
    write_file("go", "");
    EVENTUALLY(count_files("struck.*") == job->nodes);
    OK(kill(find_process("cti-agent"), SIGKILL));
    assert_nothing_left();
}
