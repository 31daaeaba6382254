/* A Slurm batch job that runs an mpirun, met by its number from the login host, without SSH. */
#include "mpirun.h"

static char *batch_script(const struct job *job)
{
    need_cluster();
    const char *launcher = text("%s", getenv("CTI_LAUNCHER_NAME"));
    unsetenv("CTI_LAUNCHER_NAME");
    return write_script("batch",
                        text("#SBATCH -N%d -n%d --output=%s\n%s %s", job->nodes, job->ranks,
                             job->output, launcher, (char *)keep(strv_join(job->argv, " "))));
}

static void check_attach(struct job *job, const char *number)
{
    await_main(job);
    cti_deregisterApp(GOT(cti_attachApp(number)));
    job->app = GOT(cti_attachApp(NULL));
    assert_true_table(job);
    OK(cti_killApp(job->app, SIGUSR1));
    EVENTUALLY(signalled(job, SIGUSR1) == job->ranks);
    write_file(text("%s/finish", job->marks), "");
    OK(cti_waitApp(job->app, PATIENCE, NULL));
    assert_int_equal(marked(job, "done"), job->ranks);
}

static void attach_by_number(int nodes)
{
    struct job *job = plan_with(nodes, 2 * nodes, "", "@rank");
    check_attach(job, shell("sbatch --parsable --ntasks-per-node=2 %s", batch_script(job)));
}

TEST(ranks_and_not_relays_are_found)
{
    attach_by_number(3);
}

/* Slurm then has no step at all. */
TEST(on_one_node)
{
    attach_by_number(1);
}

/* It is both a process of this host and a step of Slurm's. */
TEST(launcher_under_salloc_is_one_job)
{
    struct job *job = plan_with(2, 2, "", "@rank");
    pid_t salloc = start_child(STRV("salloc", "-N2", "-n2", batch_script(job)), job->output);

    await_main(job);
    job->app = GOT(cti_attachApp(NULL));
    assert_true_table(job);
    write_file(text("%s/finish", job->marks), "");
    assert_int_equal(wait_child(salloc), 0);
}

TEST(launcher_that_is_a_step_itself)
{
    bool hydra = strcmp(ask_launcher("echo $family"), "hydra") == 0;
    struct job *job = plan_with(1, 2, hydra ? "-launcher fork" : "--oversubscribe", "@rank");
    const char *launcher = text("%s", getenv("CTI_LAUNCHER_NAME"));

    batch_script(job);
    shell("sed -i 's|^%s|srun -n1 &|' batch", launcher);
    check_attach(job, shell("sbatch --parsable batch"));
}

TEST(submitting_it_to_be_held_is_refused)
{
    struct job *job = plan_with(2, 2, "", "@rank");
    char *script = batch_script(job);
    cti_slurm_ops_t *slurm;

    assert_int_equal(cti_open_ops((void **)&slurm), CTI_WLM_SLURM);
    assert_refused(slurm->submitBatchScript(script, NULL, NULL), NULL, "only under srun");

    write_script("outer", script);
    cti_srunProc_t *step = keep(GOT(slurm->submitBatchScript("outer", LIST("-N2"), NULL)));
    assert_refused(slurm->registerJobStep(step->jobid, step->stepid), 0, "only under srun");
}
