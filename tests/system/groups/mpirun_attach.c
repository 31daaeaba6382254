/* Attaching under Open MPI and MPICH. */
#include "mpirun.h"

TEST(two_jobs_on_the_same_nodes)
{
    struct job *first = start_by_hand(plan(2, 2, "@rank"));
    struct job *second = start_by_hand(plan(3, 1, "@rank"));
    first->app = GOT(ssh_ops()->registerJob(first->launcher));
    second->app = GOT(ssh_ops()->registerLauncherPid(second->launcher));
    assert_true_table(first);
    assert_true_table(second);
    assert_unharmed(first);
    assert_unharmed(second);
}

TEST(launcher_on_another_host)
{
    need_cluster();
    struct job *job = plan(3, 2, "@rank");
    char *command = keep(shell_line(job->argv));
    char *settings = shell("env | grep _MCA_ | xargs");
    job->launcher = start_child(STRV("ssh", "n2",
                                     text("echo $$ >%s; exec env %s %s %s", here("pid"), settings,
                                          getenv("CTI_LAUNCHER_NAME"), command)),
                                job->output);
    await_main(job);
    job->app = GOT(ssh_ops()->registerRemoteJob("n2", to_int(read_file("pid"))));
    assert_string_equal(keep(GOT(cti_getLauncherHostName(job->app))), "n2");
    assert_true_table(job);
    assert_refused(ssh_ops()->registerRemoteJob("n2", 4194304), 0, "4194304 does not exist");
    assert_refused(ssh_ops()->registerRemoteJob("n2", 1), 0, "not yours");
    assert_unharmed(job);
}

TEST(stopped_launcher)
{
    struct job *job = start_by_hand(plan(2, 2, "@rank"));
    OK(kill(job->launcher, SIGSTOP));
    job->app = attach_by_launcher(job->launcher);
    OK(kill(job->launcher, SIGCONT));
    GOT(job->app);
    assert_true_table(job);
    assert_unharmed(job);
}

TEST(job_that_is_still_starting)
{
    struct job *job = plan(3, 2, "@rank");
    char *command = keep(shell_line(job->argv));
    job->launcher = start_child(
        STRV("sh", "-c", text("exec %s %s", getenv("CTI_LAUNCHER_NAME"), command)), job->output);
    EVENTUALLY((job->app = attach_by_launcher(job->launcher)) ||
               !strstr(cti_error_str(), "there is no job"));
    GOT(job->app);
    await_main(job);
    assert_true_table(job);
    assert_unharmed(job);
}

TEST(relays_that_have_left_their_shells)
{
    if (strcmp(ask_launcher("echo $family"), "open_mpi") != 0)
        skip_because("the launcher keeps its remote shells");
    setenv("OMPI_MCA_plm_rsh_no_tree_spawn", "1", 1);
    setenv("PRTE_MCA_plm_ssh_no_tree_spawn", "1", 1);
    struct job *job = held(3, 2, "@rank"), again = *job;
    release(job);
    again.app = GOT(cti_attachApp(keep(GOT(cti_getAppId(job->app)))));
    assert_true_table(&again);
    assert_unharmed(job);
}

TEST(ranks_that_hide_their_numbers)
{
    struct job *job = start_by_hand(plan(1, 2, "env -i @rank"));
    assert_refused(attach_by_launcher(job->launcher), 0, "cleared their environment");
    assert_unharmed(job);
}

TEST(broken_host_is_named_and_the_job_runs_on)
{
    struct job *job = start_by_hand(plan(3, 1, "@rank"));
    break_host("n2", false);
    assert_refused(attach_by_launcher(job->launcher), 0, "n2");
    assert_contains(cti_error_str(), "Connection refused");

    break_host("n2", true);
    setenv("CTI_NODE_TIMEOUT", "3", 1);
    assert_refused(attach_by_launcher(job->launcher), 0, "n2");
    assert_contains(cti_error_str(), "within 3 s");
    EVENTUALLY(!*shell("grep -lsx cti-daemon $(find /run/hosts/*/proc -maxdepth 1 -user $(id -u) "
                       "2>/dev/null | sed 's,$,/comm,') /dev/null || true"));
    assert_unharmed(job);
}
