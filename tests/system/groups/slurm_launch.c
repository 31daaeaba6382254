/* What is particular to launching with srun. */
#include <pthread.h>
#include <sys/eventfd.h>

#include "slurm.h"

TEST(ids_are_slurms)
{
    struct job *job = held(1, 1, "@rank exec sh -c 'echo $SLURM_JOB_ID.$SLURM_STEP_ID; sleep 300'");
    cti_srunProc_t *step = step_of(job);
    char *id = text("%u.%u", step->jobid, step->stepid);
    assert_int_equal(step->stepid, 0);
    assert_string_equal(keep(GOT(cti_getAppId(job->app))), id);
    release(job);
    EVENTUALLY(strstr(read_file(job->output), id));
    assert_null(slurm()->getSrunInfo(job->app + 1));
}

TEST(cyclic_placement)
{
    struct job *job = plan_exactly(3, 6, "-N3 -n6 --ntasks-per-node=2 -m cyclic @rank");
    launch_and_check(job);
    assert_string_equal(on_nodes(job, "echo $RANKS"), "0 3\n1 4\n2 5\n");
}

TEST(nodes_are_listed_by_lowest_rank)
{
    need_nodes(3);
    shell("sinfo -hN -t idle,mix -o '%%P %%N' | sed -n 's/.*\\* //p' | head -3 | tac >hosts\n"
          "(cat hosts; head -1 hosts) >placement");
    setenv("SLURM_HOSTFILE", here("placement"), 1);
    struct job *job = plan_exactly(3, 4, "-n4 --distribution=arbitrary @rank");
    launch_and_check(job);
    assert_string_equal(on_nodes(job, "echo $RANKS"), "0 3\n1\n2\n");
    assert_string_equal(on_nodes(job, "echo $NODE"), read_file("hosts"));
}

TEST(multi_prog)
{
    struct job *job = plan_exactly(2, 4, "-N2 -n4 --multi-prog ./programs");
    write_file("programs", text("0,3 %s %s\n1-2 %s %s\n", program("rank"), job->marks,
                                program("rank-static"), job->marks));
    launch_and_check(job);
    cti_binaryList_t *list = GOT(cti_getAppBinaryList(job->app));
    for (int rank = 0; rank < 4; rank++)
        assert_string_equal(basename(list->binaries[list->rankMap[rank]]),
                            rank % 3 ? "rank-static" : "rank");
    cti_destroyBinaryList(list);
}

TEST(heterogeneous_job)
{
    struct job *job = plan_exactly(3, 5, "-N2 -n4 @rank : -N1 -n1 @rank-early");
    GOT(try_held(job, NULL));
    job->nodes = cti_getNumAppNodes(job->app);
    assert_in_range(job->nodes, 2, 3);
    release(job);
    assert_true_table(job);
    assert_unharmed(job);
}

/* The limit on starting does not count the time in the queue. */
TEST(waits_through_the_queue)
{
    setenv("CTI_START_TIMEOUT", "3", 1);
    launch_and_check(plan_exactly(1, 1, "--begin=now+5 -n1 @rank"));
}

static void *cancel_once_queued(void *fd)
{
    EVENTUALLY(*shell("squeue --me -h -t pending"));
    eventfd_write(*(int *)fd, 1);
    return NULL;
}

TEST(cancelled_in_the_queue)
{
    pthread_t thread;
    struct job *job = plan_exactly(1, 1, "--begin=now+1hour -n1 @rank");
    int cancel = eventfd(0, EFD_CLOEXEC);
    cti_setCancelDescriptor(cancel);
    OK(pthread_create(&thread, NULL, cancel_once_queued, &cancel));
    cti_app_id_t app = cti_launchAppBarrier(ARGV(job), -1, -1, NULL, NULL, NULL);
    OK(pthread_join(thread, NULL));
    assert_refused(app, 0, "cancelled");
    assert_nothing_left();
}

TEST(refusals_carry_slurms_words)
{
    assert_refused(try_held(plan(0, 0, "--partition=nowhere @rank"), NULL), 0, "nvalid partition");
    assert_refused(try_running(plan(0, 0, "-N many @rank"), NULL), 0, "many");
    assert_nothing_left();
}

TEST(users_slow_prologs_run)
{
    write_script("prolog", text("sleep 0.3; mktemp %s", here("srun.XXXXXX")));
    write_script("task", "sleep 0.3; echo export FROM_PROLOG=yes");
    struct job *job = plan(
        2, 1, text("--prolog=%s --task-prolog=%s @rank inspect", here("prolog"), here("task")));
    launch_and_check(job);
    assert_int_equal(count_files("srun.*"), 1);
    assert_int_equal(count_in(shell("cat %s/found.*", job->marks), "FROM_PROLOG=yes"), job->ranks);
}

TEST(export_lists_keep_their_meaning)
{
    setenv("KEPT_BACK", "1", 1);
    setenv("NAMED", "1", 1);
    struct job *job = plan(1, 1, "--export NAMED,GIVEN=2 @rank inspect");
    launch_and_check(job);
    char *found = shell("cat %s/found.*", job->marks);
    assert_contains(found, "variable NAMED=1");
    assert_contains(found, "variable GIVEN=2");
    assert_lacks(found, "KEPT_BACK");

    setenv("SLURM_EXPORT_ENV", "NONE", 1);
    launch_and_check(plan(1, 1, "@rank"));
}

TEST(users_options_do_not_reach_the_daemons)
{
    setenv("SLURM_LABELIO", "1", 1);
    setenv("SLURM_CPUS_PER_TASK", "2", 1);
    setenv("SLURM_NTASKS", "4", 1);
    struct job *job = plan_exactly(2, 4, "-N2 --kill-on-bad-exit --wait=1 --output=out.%s @rank");
    launch_and_check(job);
    assert_unharmed(job);
    assert_int_equal(count_files("out.*"), 1);
}

TEST(daemons_survive_signals_to_the_job)
{
    struct job *job = running(2, 1, "@rank");
    assert_true_table(job);
    shell("scancel --signal=USR1 %u", step_of(job)->jobid);
    EVENTUALLY(signalled(job, SIGUSR1) == job->ranks);
    assert_true_table(job);
    assert_unharmed(job);
}

TEST(job_cancelled_from_outside)
{
    struct job *job = held(2, 1, "@rank");
    start_server(job);
    shell("scancel %u", step_of(job)->jobid);
    EVENTUALLY(!cti_appIsValid(job->app));
    assert_nothing_left();
    assert_int_equal(marked(job, "main"), 0);
}

TEST(time_limit)
{
    double seconds;
    OK(cti_getAppTimeLeft(held(1, 1, "--time=10 @rank")->app, &seconds));
    assert_in_range((int)seconds, 600 - 2 * PATIENCE, 600);
}

TEST(srun_append_and_override)
{
    setenv("CTI_SRUN_APPEND", "--job-name=\"a b\"", 1);
    struct job *job = plan(1, 1, "@rank inspect");
    launch_and_check(job);
    assert_contains(shell("cat %s/found.*", job->marks), "SLURM_JOB_NAME=a b\n");

    unsetenv("CTI_SRUN_APPEND");
    setenv("CTI_SRUN_OVERRIDE", "--job-name=other", 1);
    job = plan(1, 1, "@rank inspect");
    launch_and_check(job);
    assert_contains(shell("cat %s/found.*", job->marks), "SLURM_JOB_NAME=other\n");
}

TEST(arguments_for_the_daemons_step)
{
    write_script("prolog", text("mktemp %s >/dev/null", here("daemon.XXXXXX")));
    setenv("CTI_SLURM_DAEMON_ARGS", text("--task-prolog=%s", here("prolog")), 1);
    setenv("CTI_SLURM_DAEMON_GRES", "", 1);
    struct job *job = plan(2, 2, "@rank");
    launch_and_check(job);
    assert_true(count_files("daemon.*") >= job->nodes);
    cti_deregisterApp(job->app);

    setenv("CTI_SLURM_DAEMON_GRES", "abacus:1", 1);
    job = plan(1, 1, "@rank");
    assert_refused(try_held(job, NULL), 0, "gres");
    assert_nothing_left();
    assert_int_equal(marked(job, "main"), 0);
}

TEST(address_that_no_node_reaches)
{
    if (!getenv("SUITE_CLUSTER"))
        skip_because("needs the test cluster's unreachable address");
    setenv("CTI_HOST_ADDRESS", "10.66.0.1", 1);
    assert_refused(try_held(plan(2, 1, "@rank"), NULL), 0, "CTI_HOST_ADDRESS");
    assert_nothing_left();
}

/* Neither the working directory, the home directory nor the tool is on the nodes. */
TEST(nothing_shared_but_the_program)
{
    struct job *job = plan(2, 1, "@rank");
    setenv("HOME", hidden(""), 1);
    OK(chdir(hidden("")));
    GOT(try_held(job, NULL));
    write_script("tool", text("mktemp %s", here("ran.XXXXXX")));
    OK(cti_execToolDaemon(new_manifest(job), "./tool", NULL, NULL));
    EVENTUALLY(count_files(here("ran.*")) == job->nodes);
    release(job);
}

/* The ranks' prolog sends it, so it comes between their stop at exec and our daemon's taking over.
 */
TEST(sigcont_before_the_ranks_are_caught)
{
    write_script(
        "prolog",
        "(while kill -CONT $SLURM_TASK_PID && [ ! -e enough ]; do :; done) >/dev/null 2>&1 &");
    struct job *job = held(2, 1, text("--task-prolog=%s @rank", here("prolog")));
    write_file("enough", "");
    release(job);
}

/* srun drops the output that is still on its way once a task of the step is killed. */
TEST(last_words_of_a_rank_that_dies_while_loading)
{
    assert_refused(try_held(plan(2, 1, "@rank-early"), LIST("EARLY=complain")), 0, "rank 1");
    assert_contains(cti_error_str(), "\n0 complaints to go");
}
