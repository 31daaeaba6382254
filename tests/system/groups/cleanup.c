/* However a tool ends, nothing stays. The runner checks that after each of these. */
#include "suite.h"

/* A tool with a child, a grandchild in a session of its own, and files. */
static void make_a_mess(const struct job *job)
{
    start_script(job, new_manifest(job),
                 "mkdir -p $TMPDIR/a/b; : >$TMPDIR/a/b/c; chmod 500 $TMPDIR/a/b\n"
                 "(setsid sleep 300 &); mark mess; sleep 300");
    EVENTUALLY(count_files("mess.*") == job->nodes);
}

/* Starts a tool that launches the job, and returns when it has made its mess. */
static pid_t start_tool(struct job *job, bool released)
{
    pid_t tool = fork();
    assert_true(tool >= 0);
    if (tool == 0) {
        GOT(try_held(job, NULL));
        if (released)
            release(job);
        make_a_mess(job);
        write_file("ready", "");
        sleep(PATIENCE);
        _exit(1);
    }
    EVENTUALLY(exists("ready"));
    return tool;
}

static void kill_tool(pid_t tool)
{
    OK(kill(tool, SIGKILL));
    assert_int_equal(wait_child(tool), 128 + SIGKILL);
}

static void assert_all_gone(void)
{
    assert_nothing_left();
    EVENTUALLY(!is_running("cti-agent"));
}

TEST(deregistering_ends_a_launched_job)
{
    struct job *job = running(2, 2, "@rank");
    make_a_mess(job);
    cti_deregisterApp(job->app);
    assert_nothing_left();
    assert_int_equal(marked(job, "done"), 0);
}

TEST(children_of_ranks_end_with_them)
{
    struct job *job = running(2, 1, "@rank exec sh -c 'sleep 300 & mktemp child.XXXXXX; wait'");
    EVENTUALLY(count_files("child.*") == job->ranks);
    cti_deregisterApp(job->app);
    assert_nothing_left();
}

TEST(deregistering_lets_no_held_rank_go)
{
    struct job *job = held(2, 2, "@rank");
    cti_deregisterApp(job->app);
    assert_nothing_left();
    assert_int_equal(marked(job, "main"), 0);
}

TEST(job_that_ends_by_itself)
{
    struct job *job = running(2, 2, "@rank");
    make_a_mess(job);
    assert_int_equal(finish(job), 0);
    assert_int_equal(cti_appIsValid(job->app), 0);
    assert_nothing_left();
}

TEST(tool_that_just_exits)
{
    make_a_mess(running(2, 2, "@rank"));
}

TEST(killed_tool_with_a_held_job)
{
    struct job *job = plan(2, 2, "@rank");
    kill_tool(start_tool(job, false));
    assert_all_gone();
    assert_int_equal(marked(job, "main"), 0);
}

TEST(killed_tool_with_a_running_job)
{
    kill_tool(start_tool(plan(2, 2, "@rank"), true));
    assert_all_gone();
}

TEST(killed_tool_in_mid_launch)
{
    write_script("wrap", "mktemp loading.XXXXXX; sleep 300; exec \"$@\"");
    struct job *job = plan(2, 1, "./wrap @rank");
    pid_t tool = fork();
    assert_true(tool >= 0);
    if (tool == 0)
        _exit(try_held(job, NULL) != 0);
    EVENTUALLY(count_files("loading.*") == job->ranks);
    kill_tool(tool);
    assert_all_gone();
}

static void kill_agent_and_tool(struct job *job, bool released)
{
    pid_t tool = start_tool(job, released), agent = find_process("cti-agent");
    OK(kill(tool, SIGSTOP));
    OK(kill(agent, SIGKILL));
    kill_tool(tool);
    assert_all_gone();
}

TEST(killed_agent_and_tool_with_a_held_job)
{
    struct job *job = plan(2, 2, "@rank");
    kill_agent_and_tool(job, false);
    assert_int_equal(marked(job, "main"), 0);
}

TEST(killed_agent_and_tool_with_a_running_job)
{
    kill_agent_and_tool(plan(2, 2, "@rank"), true);
}

/* The child has copies of all the tool's descriptors. */
TEST(tool_outlived_by_its_forked_child)
{
    struct job *job = plan(2, 1, "@rank");
    pid_t tool = fork();
    assert_true(tool >= 0);
    if (tool == 0) {
        GOT(try_held(job, NULL));
        if (fork() == 0)
            for (double end = now() + 2 * PATIENCE; !exists("over") && pause_before(end);)
                ;
        _exit(0);
    }
    assert_int_equal(wait_child(tool), 0);
    EVENTUALLY(!is_running("cti-agent"));
    write_file("over", "");
}

TEST(released_app_outlives_the_tool)
{
    struct job *job = plan(2, 2, "@rank");
    pid_t tool = fork();
    assert_true(tool >= 0);
    if (tool == 0) {
        GOT(try_held(job, NULL));
        make_a_mess(job);
        OK(cti_releaseApp(job->app));
        assert_int_equal(cti_appIsValid(job->app), 0);
        cti_deregisterApp(job->app);
        exit(0);
    }
    assert_int_equal(wait_child(tool), 0);
    await_main(job);
    allow_time();
    write_file(text("%s/finish", job->marks), "");
    EVENTUALLY(marked(job, "done") == job->ranks);
}

TEST(another_tools_files_are_left_alone)
{
    struct job *theirs = plan(2, 1, "@rank"), *ours = plan(2, 1, "@rank");
    pid_t tool = start_tool(theirs, false);
    GOT(try_held(ours, NULL));
    cti_session_id_t session = new_session(ours);
    in_session(ours, session, ": >$FILE_DIR/mine");
    kill_tool(tool);

    struct job *later = held(2, 1, "@rank");
    on_nodes(later, "true");
    cti_deregisterApp(later->app);
    in_session(ours, session, "test -e $FILE_DIR/mine");
    release(ours);
}
