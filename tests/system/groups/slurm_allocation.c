/* Inside an allocation. */
#include "slurm.h"

TEST(steps_use_the_allocation_and_leave_it_alive)
{
    for (int turn = 0; turn < 2; turn++) {
        struct job *job = plan(2, 2, "@rank");
        launch_and_check(job);
        assert_int_equal(step_of(job)->jobid, to_int(GOT(getenv("SLURM_JOB_ID"))));
        cti_deregisterApp(job->app);
        assert_nothing_left();
    }
}

TEST(shape_comes_from_the_allocation)
{
    int nodes = to_int(GOT(getenv("SLURM_NNODES")));
    launch_and_check(plan_exactly(nodes, to_int(GOT(getenv("SLURM_NTASKS"))), "@rank"));
}

TEST(steps_that_share_nodes_keep_apart)
{
    struct job *other = start_by_hand(plan(2, 2, "--overlap @rank"));
    struct job *job = plan(2, 1, "--overlap @rank");
    launch_and_check(job);
    other->app = GOT(attach_by_launcher(other->launcher));
    assert_true_table(other);
    cti_deregisterApp(job->app);
    assert_unharmed(other);
}

TEST(daemons_go_only_where_the_step_is)
{
    need_nodes(3);
    launch_and_check(plan(1, 2, "--relative=2 @rank"));
}
