/* Around the counts at which Open MPI's tree and ours gain a level. Run with SUITE_NODES=130. */
#include "mpirun.h"

static int our_processes(void)
{
    return to_int(shell("pgrep -cu $(id -u) '^cti-'"));
}

static void launch_and_attach(int nodes)
{
    need_nodes(nodes);
    struct job *job = held(nodes, 1, "@rank"), again = *job;
    assert_in_range(our_processes(), 1, 4);
    release(job);
    assert_true_table(job);

    again.app = GOT(cti_attachApp(keep(GOT(cti_getAppId(job->app)))));
    assert_in_range(our_processes(), 1, 6);
    assert_true_table(&again);
    assert_unharmed(job);
}

TEST(hosts_65)
{
    launch_and_attach(65);
}

TEST(hosts_72)
{
    launch_and_attach(72);
}

TEST(hosts_130)
{
    launch_and_attach(130);
}
