/* What is particular to ranks on this machine. */
#include <sys/resource.h>

#include "suite.h"

TEST(ranks_know_their_number_and_count)
{
    struct job *job = running(1, 3, "@rank exec sh -c 'echo $CTI_RANK/$CTI_SIZE'");
    assert_int_equal(finish(job), 0);
    assert_string_equal(shell("sort %s", job->output), "0/3\n1/3\n2/3");
}

TEST(bad_counts)
{
    for (const char *const *count = LIST("0", "-2", "few", "99999999999"); *count; count++)
        assert_refused(try_held(plan(0, 0, text("-n %s @rank", *count)), NULL), 0, *count);
    assert_int_equal(try_held(plan(0, 0, "-n 1 @rank : -n 2"), NULL), 0);
    assert_nothing_left();
}

TEST(more_ranks_than_descriptors)
{
    struct job *job = start_by_hand(plan(1, 80, "@rank"));
    OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}));
    assert_refused(attach_by_launcher(job->launcher), 0, "ulimit -Hn");
    struct job *second = plan(1, 80, "@rank");
    assert_refused(try_held(second, NULL), 0, "ulimit -Hn");
    assert_int_equal(marked(second, "main"), 0);
    write_file(text("%s/finish", job->marks), "");
    assert_int_equal(wait_child(job->launcher), 0);
}

TEST(lost_node_whose_first_rank_had_ended)
{
    struct job *job = plan_exactly(1, 2, "-n 1 true : -n 1 @rank");
    GOT(try_running(job, NULL));
    EVENTUALLY(marked(job, "main") == 1);
    GOT(cti_createSession(job->app));
    OK(kill(find_process("cti-daemon"), SIGKILL));
    EVENTUALLY(!is_running("cti-daemon"));
    assert_refused(cti_killApp(job->app, SIGUSR1), 1, "our daemon there has ended");
    assert_int_equal(finish(job), 0);
}

/* An empty PATH keeps any manager's commands out of reach. */
TEST(is_the_default_where_no_manager_is_found)
{
    struct job *job = plan(1, 2, "@rank");
    unsetenv("CTI_WLM_IMPL");
    setenv("PATH", here("empty"), 1);
    assert_int_equal(cti_current_wlm(), CTI_WLM_LOCALHOST);
    GOT(try_held(job, NULL));
    release(job);
}

TEST(descendants_by_name)
{
    struct job *job = plan(1, 2, "@rank");
    job->launcher = start_child(
        STRV("sh", "-c", "\"$@\" & (\"$@\"; true); wait", "sh", program("rank"), job->marks),
        job->output);
    await_main(job);
    cti_localhost_ops_t *ops;
    assert_int_equal(cti_open_ops((void **)&ops), CTI_WLM_LOCALHOST);
    assert_refused(ops->registerJob(text("%d.nobody", job->launcher)), 0, "nobody");
    assert_refused(ops->registerJob("rank"), 0, "rank");
    assert_int_equal(ops->registerJob(NULL), 0);
    job->app = GOT(ops->registerJob(text("%d.rank", job->launcher)));
    assert_true_table(job);
    assert_unharmed(job);
}
