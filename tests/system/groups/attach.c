/* Jobs that were started without the library. */
#include "suite.h"

static struct job *unattached(int nodes, int per_node, const char *command)
{
    need("attach");
    return start_by_hand(plan(nodes, per_node, command));
}

TEST(by_launcher_pid)
{
    struct job *job = unattached(3, 2, "@rank");
    job->app = GOT(attach_by_launcher(job->launcher));
    assert_true_table(job);
    cti_binaryList_t *list = GOT(cti_getAppBinaryList(job->app));
    assert_string_equal(basename(list->binaries[list->rankMap[job->ranks - 1]]), "rank");
    cti_destroyBinaryList(list);
    OK(cti_killApp(job->app, SIGUSR1));
    EVENTUALLY(signalled(job, SIGUSR1) == job->ranks);

    cti_deregisterApp(job->app);
    assert_unharmed(job);
    assert_nothing_left();
}

TEST(by_pid_in_one_call_and_again)
{
    struct job *job = unattached(2, 2, "env A=1 @rank");
    for (int turn = 0; turn < 2; turn++) {
        job->app = GOT(cti_attachApp(text("pid:%d", job->launcher)));
        assert_true_table(job);
        cti_deregisterApp(job->app);
    }
    assert_unharmed(job);
}

TEST(by_listed_id)
{
    need("list");
    struct job *job = unattached(2, 1, "@rank");
    cti_jobList_t *list = GOT(cti_listJobs());
    assert_int_equal(list->numJobs, 1);
    assert_contains(list->jobs[0].name, "rank");
    char *id = text("%s", list->jobs[0].id);
    cti_destroyJobList(list);
    cti_destroyJobList(NULL);

    job->app = GOT(cti_attachApp(id));
    assert_true_table(job);
    assert_string_equal(keep(GOT(cti_getAppId(job->app))), id);
    assert_string_equal(on_nodes(job, "echo $APP_ID"), from_each_node(job, id));

    /* Our daemons are never listed as a job. */
    list = GOT(cti_listJobs());
    assert_int_equal(list->numJobs, 1);
    cti_destroyJobList(list);
    assert_unharmed(job);
}

TEST(the_only_job_or_a_list_of_them)
{
    need("list");
    assert_int_equal(cti_attachApp(NULL), 0);
    struct job *first = unattached(1, 2, "@rank");
    first->app = GOT(cti_attachApp(NULL));
    assert_true_table(first);

    struct job *second = unattached(1, 1, "@rank");
    assert_refused(cti_attachApp(NULL), 0, keep(GOT(cti_getAppId(first->app))));
    assert_unharmed(first);
    assert_unharmed(second);
}

TEST(job_of_another_tool)
{
    need("attach");
    struct job *job = plan(2, 1, "@rank");
    pid_t tool = fork();
    assert_true(tool >= 0);
    if (tool == 0)
        exit(cti_waitApp(GOT(try_running(job, NULL)), PATIENCE, NULL));
    await_main(job);
    job->app = GOT(cti_attachApp(text("pid:%d", tool)));
    assert_true_table(job);
    job->launcher = tool;
    assert_unharmed(job);
}

TEST(end_of_the_job_is_seen)
{
    struct job *job = unattached(2, 1, "@rank");
    job->app = GOT(attach_by_launcher(job->launcher));
    assert_int_equal(cti_waitApp(job->app, 0, NULL), 2);
    assert_int_equal(finish(job), 0);
    int status = 0;
    OK(cti_waitApp(job->app, PATIENCE, &status));
    assert_int_equal(status, -1);
    assert_int_equal(cti_appIsValid(job->app), 0);
    assert_nothing_left();
}

static void kill_attached_tool(bool agent_too)
{
    struct job *job = unattached(2, 2, "@rank");
    pid_t tool = fork();
    assert_true(tool >= 0);
    if (tool == 0) {
        job->app = GOT(attach_by_launcher(job->launcher));
        start_script(job, new_manifest(job), "mark working; sleep 300");
        EVENTUALLY(count_files("working.*") == job->nodes);
        if (agent_too)
            OK(kill(find_process("cti-agent"), SIGKILL));
        raise(SIGKILL);
    }
    assert_int_equal(wait_child(tool), 128 + SIGKILL);
    EVENTUALLY(!is_running("cti-agent") && !is_running("cti-daemon"));
    assert_unharmed(job);
}

TEST(job_survives_a_killed_tool)
{
    kill_attached_tool(false);
}

TEST(job_survives_a_killed_agent)
{
    kill_attached_tool(true);
}

/* A tool may ask straight after fork, and tries again. */
TEST(child_that_is_not_yet_a_launcher)
{
    need("attach");
    int hold[2];
    OK(pipe2(hold, O_CLOEXEC));
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        _exit(read(hold[0], &(char){0}, 1) == 1 ? 42 : 1);
    assert_refused(attach_by_launcher(child), 0, text("%d", child));
    assert_contains(read_file(text("/proc/%d/status", child)), "TracerPid:\t0\n");
    assert_int_equal(write(hold[1], "", 1), 1);
    assert_int_equal(wait_child(child), 42);
}
