/* Attaching to Flux's jobs. */
#include "flux.h"

TEST(by_every_spelling)
{
    struct job *job = plan(2, 2, "--taskmap=cyclic @rank");
    char *id = submit(job, "");
    await_main(job);
    assert_contains(spelled(id, "f58"), "ƒ");
    setenv("LC_ALL", "C", 1);
    for (const char *const *form = LIST("f58", "f58plain", "dec", "hex", "dothex", "words"); *form;
         form++) {
        job->app = GOT(flux()->registerJob(spelled(id, *form)));
        assert_string_equal(id_of(job), spelled(id, "f58plain"));
        assert_true_table(job);
        cti_deregisterApp(job->app);
    }
    assert_ends_well(job, id);
}

TEST(id_of_a_flux_job_attach)
{
    struct job *job = plan(1, 1, "env -i @rank");
    char *id = submit(job, "");
    job->launcher =
        start_child(STRV("flux", "job", "attach", "-w", "clean", "-l", id), job->output);
    await_main(job);
    char *found;
    EVENTUALLY((found = keep(flux()->getJobid(job->launcher))));
    assert_string_equal(spelled(found, "dec"), spelled(id, "dec"));
    job->app = GOT(flux()->registerJob(found));
    assert_true_table(job);
    assert_unharmed(job);
}

TEST(id_of_a_flux_run_that_is_still_submitting)
{
    struct job *job = plan(1, 1, "@rank");
    /* It cannot get further until something has been written to the pipe. */
    shell("mkfifo rules");
    job->launcher = start_child(
        STRV("sh", "-c", text("exec flux run --env-file=rules %s", quoted_arguments(job))), "log");
    pid_t writer = start_child(STRV("sh", "-c", "exec >rules; : >reading; sleep 0.5"), "/dev/null");
    EVENTUALLY(exists("reading"));
    job->app = GOT(flux()->registerJobWait(keep(GOT(flux()->getJobid(job->launcher))), 0));
    assert_int_equal(wait_child(writer), 0);
    await_main(job);
    assert_unharmed(job);
}

TEST(pending_job_is_refused_or_awaited)
{
    struct job *job = plan(2, 1, "@rank");
    char *id = submit(job, "--urgency=hold");
    assert_refused(flux()->registerJob(id), 0, "pending");
    assert_refused(flux()->registerJobWait(id, 1), 0, "pending");

    pid_t waker =
        start_child(STRV("sh", "-c", "sleep 0.5; flux job urgency $0 default", id), "log");
    job->app = GOT(flux()->registerJobWait(id, 0));
    assert_int_equal(wait_child(waker), 0);
    await_main(job);
    assert_true_table(job);
    assert_ends_well(job, id);
}

TEST(pending_job_that_is_cancelled)
{
    char *id = submit(plan(1, 1, "@rank"), "--urgency=hold");
    pid_t ender = start_child(STRV("sh", "-c", "sleep 0.5; flux job raise $0 bored", id), "log");
    assert_refused(flux()->registerJobWait(id, 0), 0, "bored");
    assert_int_equal(wait_child(ender), 0);
}

TEST(unknown_finished_or_impossible_job)
{
    assert_refused(flux()->registerJob("f111"), 0, "not found");
    assert_refused(flux()->registerJobWait("f111", 0), 0, "not found");
    assert_refused(flux()->registerJob("--help"), 0, "--help");

    char *id = shell("flux submit --wait-event=clean true");
    assert_refused(flux()->registerJobWait(id, 0), 0, "has ended: completed");
    assert_refused(flux()->registerJobWait(shell("flux submit -N 100000 true"), 0), 0,
                   "unsatisfiable");
    assert_nothing_left();
}

TEST(job_whose_ranks_on_one_node_have_ended)
{
    need_nodes(3);
    write_script("some", "case $FLUX_TASK_RANK in 2 | 3 | 4) exit; esac; exec \"$@\"");
    struct job *job = plan(3, 2, "-o exit-timeout=none ./some @rank");
    job->ranks = 3;
    start_by_hand(job);
    char *id = keep(GOT(flux()->getJobid(job->launcher)));
    shell("flux job wait-event -p exec %s shell.task-exit", id);
    EVENTUALLY(
        strcmp(shell("flux exec --jobid %s -n echo up 2>&1 | grep -c ^up || true", id), "3") != 0);

    job->app = GOT(flux()->registerJob(id));
    assert_int_equal(cti_getNumAppPEs(job->app), 6);
    job->nodes = 2;
    assert_string_equal(on_nodes(job, "echo $RANKS"), "0 1\n5\n");
    assert_unharmed(job);
    assert_string_equal(read_file(job->output), "");
}

TEST(rest_of_the_job_is_reached_after_a_node_s_last_rank)
{
    need_nodes(2);
    struct job *job = running(2, 1, "-o exit-timeout=none @rank");
    OK(cti_signalRanks(job->app, "1", SIGKILL));
    shell("flux job wait-event -p exec %s shell.task-exit", id_of(job));
    allow_time();
    OK(cti_killApp(job->app, SIGUSR1));
    EVENTUALLY(signalled(job, SIGUSR1) == 1);
    start_script(job, new_manifest(job), "mark tool");
    EVENTUALLY(exists("tool.0"));
    OK(cti_endApp(job->app, 1));
}

static char *start_instance(const char *commands)
{
    need_nodes(2);
    return shell("flux batch -N2 -n2 -o cpu-affinity=off --conf=resource.noverify=true "
                 "--output=log %s",
                 write_script("batch", commands));
}

TEST(job_in_a_nested_instance)
{
    struct job *job = plan(2, 1, "@rank");
    char *outer = start_instance(text("flux run %s", quoted_arguments(job)));
    job->app = GOT(flux()->registerJobWait(outer, PATIENCE));
    await_main(job);
    assert_true_table(job);

    char *id = id_of(job);
    assert_contains(id, text("%s/f", spelled(outer, "f58plain")));
    cti_deregisterApp(job->app);
    job->app = GOT(cti_attachApp(id));
    assert_int_equal(cti_getNumAppPEs(job->app), job->ranks);
    assert_refused(cti_attachApp(text("%s/f111", outer)), 0, "not found");
    assert_refused(cti_attachApp(text("%s/f111", id)), 0, "not a Flux instance");
    if (getenv("SUITE_CLUSTER")) {
        setenv("CTI_SSH_KNOWNHOSTS_PATH", "/dev/null", 1);
        assert_refused(cti_attachApp(id), 0, "Host key verification failed");
        unsetenv("CTI_SSH_KNOWNHOSTS_PATH");
    }
    assert_ends_well(job, outer);
    OK(cti_waitApp(job->app, PATIENCE, NULL));
}

TEST(launcher_in_another_instance_with_several_brokers_on_a_host)
{
    struct job *job = plan_exactly(1, 2, "-N2 -n2 @rank");
    job->launcher = start_child(
        STRV("flux", "start", "--test-size=2", text("flux run %s", quoted_arguments(job))), "log");
    await_main(job);
    job->app = GOT(cti_attachApp(text("pid:%d", job->launcher)));
    assert_contains(id_of(job), "@local://");

    char *id = id_of(job), *uri = text("%s", getenv("FLUX_URI"));
    cti_deregisterApp(job->app);
    unsetenv("FLUX_URI");
    unsetenv("CTI_WLM_IMPL");
    job->app = GOT(cti_attachApp(id));
    setenv("FLUX_URI", uri, 1);
    assert_true_table(job);
    assert_unharmed(job);
}
