/* Signals to ranks, and an app's validity. */
#include "suite.h"

TEST(reach_every_rank_and_no_tool)
{
    struct job *job = running(2, 2, "@rank");
    cti_tool_id_t tool = start_server(job);
    OK(cti_killApp(job->app, SIGUSR1));
    EVENTUALLY(signalled(job, SIGUSR1) == job->ranks);
    assert_string_equal(ask(tool, NULL, "alive"), "0-3=alive");
    assert_unharmed(job);
}

TEST(reach_chosen_ranks)
{
    struct job *job = running(2, 2, "@rank");
    OK(cti_signalRanks(job->app, "1,3", SIGUSR1));
    assert_refused(cti_signalRanks(job->app, "2-4", SIGUSR1), 1, "4");
    assert_refused(cti_signalRanks(job->app, "some", SIGUSR1), 1, "some");
    OK(cti_signalRanks(job->app, NULL, SIGUSR2));
    EVENTUALLY(signalled(job, SIGUSR2) == job->ranks && signalled(job, SIGUSR1) >= 2);
    assert_string_equal(
        shell("cd %s; for mark in signal%d.*; do cat main.${mark#*.}; echo; done | sort",
              job->marks, SIGUSR1),
        "1\n3");
}

/* The script starts its program only when the launch has returned, and would die of the signal. */
TEST(reach_the_program_of_a_script)
{
    write_script("late", "until [ -e go ]; do sleep 0.02; done; ./monitor 300 &\n"
                         "\"$@\"; status=$?; kill $!; exit $status");
    shell("cp /bin/sleep monitor");
    struct job *job = plan(2, 1, "./late @rank");
    GOT(try_running(job, NULL));
    free(GOT(cti_getAppProcesses(job->app)));
    write_file("go", "");
    await_main(job);
    OK(cti_killApp(job->app, SIGUSR1));
    EVENTUALLY(signalled(job, SIGUSR1) == job->ranks);
    assert_unharmed(job);
}

TEST(reach_the_program_and_not_its_filter)
{
    shell("cp /bin/cat filter");
    write_file("wrap", "exec > >(./filter); \"$@\"; exit $?\n");
    struct job *job = running(2, 1, "bash ./wrap @rank");
    OK(cti_killApp(job->app, SIGUSR1));
    EVENTUALLY(signalled(job, SIGUSR1) == job->ranks);
    assert_unharmed(job);
}

TEST(reach_the_program_under_a_first_process)
{
    write_script("wrap", "trap 'mktemp trapped.XXXXXX' USR2; \"$@\"; exit $?");
    struct job *job = plan(2, 1, "./wrap @rank");
    GOT(try_command(job, CTI_HOLD_FIRST_PROCESS, NULL));
    release(job);
    OK(cti_killApp(job->app, SIGUSR1));
    OK(cti_killApp(job->app, SIGUSR2));
    EVENTUALLY(signalled(job, SIGUSR1) == job->ranks && signalled(job, SIGUSR2) == job->ranks);
    assert_unharmed(job);
    assert_int_equal(count_files("trapped.*"), job->ranks);
}

TEST(sigkill_ends_a_script_too)
{
    write_script("again", "while :; do \"$@\"; done");
    struct job *job = held(2, 1, "./again @rank");
    int status;
    release(job);
    OK(cti_killApp(job->app, SIGKILL));
    OK(cti_waitApp(job->app, PATIENCE, &status));
    assert_int_not_equal(status, 0);
    assert_int_equal(marked(job, "main"), job->ranks);
}

TEST(bad_numbers_fail)
{
    struct job *job = running(1, 1, "@rank");
    assert_int_equal(cti_killApp(job->app, 0), 1);
    assert_int_equal(cti_killApp(job->app, -1), 1);
    assert_refused(cti_killApp(job->app, 999), 1, "999");
    assert_unharmed(job);
}

TEST(stopped_job_stays_valid_and_signals_wait)
{
    struct job *job = running(2, 2, "@rank");
    OK(cti_killApp(job->app, SIGSTOP));
    on_nodes(job,
             "for pid in $PIDS; do until grep -q '^State:.T' /proc/$pid/status; do :; done; done");
    OK(cti_killApp(job->app, SIGUSR1));
    allow_time();
    assert_int_equal(signalled(job, SIGUSR1), 0);
    assert_int_equal(cti_appIsValid(job->app), 1);
    OK(cti_killApp(job->app, SIGCONT));
    EVENTUALLY(signalled(job, SIGUSR1) == job->ranks);
    assert_unharmed(job);
}

TEST(fatal_signal_ends_the_app)
{
    struct job *job = running(2, 2, "@rank");
    cti_session_id_t session = new_session(job);
    OK(cti_killApp(job->app, SIGTERM));
    EVENTUALLY(!cti_appIsValid(job->app));
    assert_int_equal(cti_sessionIsValid(session), 0);
    assert_int_equal(cti_killApp(job->app, SIGKILL), 1);
    cti_deregisterApp(job->app);
    assert_nothing_left();
}

TEST(held_ranks_die_before_main)
{
    static const int fatal[] = {SIGKILL, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        struct job *job = held(2, 2, "@rank");
        OK(cti_killApp(job->app, fatal[i]));
        EVENTUALLY(!cti_appIsValid(job->app));
        assert_int_equal(marked(job, "main"), 0);
    }
}

/* With the launcher stopped, an answer can only come from memory. */
TEST(stopped_launcher_is_not_taken_for_dead)
{
    struct job *job = running(2, 1, "@rank");
    assert_int_equal(cti_getNumAppPEs(job->app), job->ranks);
    pid_t launcher = find_launcher(job);
    OK(kill(launcher, SIGSTOP));
    allow_time();
    for (int poll = 0; poll < 1000; poll++)
        assert_int_equal(cti_appIsValid(job->app), 1);
    OK(kill(launcher, SIGCONT));
    assert_unharmed(job);
}
