/* Attaching to Slurm's steps. */
#include "slurm.h"

static cti_srunProc_t *step_of_launcher(const struct job *job)
{
    return keep(GOT(slurm()->getJobInfo(job->launcher)));
}

TEST(by_job_and_step)
{
    struct job *job =
        start_by_hand(plan_exactly(3, 6, "-N3 -n6 --ntasks-per-node=2 -m cyclic @rank"));
    cti_srunProc_t *step = step_of_launcher(job);
    assert_string_equal(text("%u.%u", step->jobid, step->stepid), shell("squeue --me -hs -o %%i"));
    job->app = GOT(slurm()->registerJobStep(step->jobid, step->stepid));
    assert_true_table(job);
    assert_memory_equal(step_of(job), step, sizeof *step);

    assert_refused(slurm()->registerJobStep(step->jobid, 77), 0, "77");
    assert_unharmed(job);
}

TEST(step_in_which_a_rank_has_ended)
{
    write_script("some", "[ $SLURM_PROCID != 1 ] || exit 0; exec \"$@\"");
    struct job *job = plan(2, 2, "./some @rank");
    job->ranks = 3;
    start_by_hand(job);
    job->app = GOT(attach_by_launcher(job->launcher));
    assert_int_equal(cti_getNumAppPEs(job->app), 4);
    assert_contains(on_nodes(job, "echo $RANKS"), "\n2 3\n");
    assert_unharmed(job);
}

TEST(ranks_under_a_wrapper_that_forks)
{
    shell("cp \"$(command -v timeout)\" minder");
    struct job *job = start_by_hand(plan(2, 2, "./minder --foreground 300 @rank"));
    setenv("CTI_BACKEND_WRAPPER", "minder", 1);
    job->app = GOT(attach_by_launcher(job->launcher));
    assert_true_table(job);
    assert_unharmed(job);
}

TEST(heterogeneous_job)
{
    struct job *job = start_by_hand(plan_exactly(2, 3, "-N1 -n2 @rank : -N1 -n1 @rank-early"));
    job->app = GOT(attach_by_launcher(job->launcher));
    job->nodes = cti_getNumAppNodes(job->app);
    assert_true_table(job);
    assert_unharmed(job);
}

TEST(srun_is_left_free_for_a_debugger)
{
    struct job *job = start_by_hand(plan(1, 1, "@rank"));
    job->app = GOT(attach_by_launcher(job->launcher));
    assert_contains(read_file(text("/proc/%d/status", job->launcher)), "TracerPid:\t0\n");
    assert_unharmed(job);

    job = held(1, 1, "@rank");
    assert_contains(read_file(text("/proc/%d/status", find_launcher(job))), "TracerPid:\t0\n");
}

TEST(no_such_job)
{
    assert_refused(slurm()->registerJobStep(67000000, 0), 0, "67000000");
    assert_refused(slurm()->registerJobStepWait(67000000, 0, 0), 0, "67000000");
    assert_refused(cti_attachApp("67000000.0"), 0, "67000000");
    assert_nothing_left();
}

TEST(another_users_job)
{
    if (!getenv("SUITE_CLUSTER"))
        skip_because("needs the test cluster's other user");
    char *id;
    EVENTUALLY(*(id = shell("squeue --user=bob -hs -o %%i | grep '\\.0$' || true")));
    assert_refused(slurm()->registerJobStep((uint32_t)to_int(id), 0), 0, "not yours");
    assert_refused(cti_attachApp(id), 0, "not yours");
    assert_nothing_left();
    assert_contains(shell("squeue --user=bob -hs -o %%i"), id);
}
