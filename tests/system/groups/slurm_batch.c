/* Batch and array jobs. */
#include "slurm.h"

static char *srun_line(const struct job *job)
{
    return text("srun %s", (char *)keep(strv_join(job->argv, " ")));
}

static uint32_t submit_by_hand(const char *options, const char *commands)
{
    write_script("batch", commands);
    return (uint32_t)to_int(shell("sbatch --parsable --output=/dev/null %s batch", options));
}

static void let_finish(const struct job *job)
{
    write_file(text("%s/finish", job->marks), "");
    EVENTUALLY(marked(job, "done") == job->ranks);
}

TEST(first_step_is_held_until_registered_and_released)
{
    struct job *job = plan(2, 2, "@rank"), *next = plan(1, 1, "@rank exit 0");
    write_script("batch", text("echo \"$GIVEN\" >before\n%s\n%s", srun_line(job), srun_line(next)));
    cti_srunProc_t *step = keep(GOT(slurm()->submitBatchScript(
        "./batch", LIST("-N", text("%d", job->nodes), "-n4", text("--output=%s", job->output)),
        LIST("GIVEN=a, b"))));
    assert_int_equal(step->stepid, 0);
    assert_held(job);
    job->app = GOT(slurm()->registerJobStepWait(step->jobid, step->stepid, 0));
    assert_string_equal(read_file("before"), "a, b\n");
    on_nodes(job, "kill -CONT $PIDS; probe resume");
    release(job);
    assert_true_table(job);
    let_finish(job);
    await_main(next);
}

TEST(submission_waits_through_the_queue)
{
    struct job *job = plan(1, 1, "@rank");
    write_script("batch", srun_line(job));
    cti_srunProc_t *step = keep(GOT(
        slurm()->submitBatchScript("./batch", LIST("--begin=now+2", "--output=/dev/null"), NULL)));
    job->app = GOT(slurm()->registerJobStep(step->jobid, step->stepid));
    release(job);
    let_finish(job);
}

TEST(job_that_a_held_script_queues_is_not_held)
{
    struct job *job = plan(1, 1, "@rank exit 0"), *next = plan(1, 1, "@rank exit 0");
    write_script("next", srun_line(next));
    write_script("batch", text("sbatch --output=/dev/null next; %s", srun_line(job)));
    cti_srunProc_t *step = keep(GOT(slurm()->submitBatchScript("./batch", NULL, NULL)));
    job->app = GOT(slurm()->registerJobStep(step->jobid, step->stepid));
    await_main(next);
    release(job);
}

TEST(requeued_job_is_not_held_again)
{
    struct job *job = plan(1, 1, "@rank exit 0"), *again = plan(1, 1, "@rank exit 0");
    write_script("batch",
                 text("if mkdir first; then %s; scontrol requeue $SLURM_JOB_ID; else %s; fi",
                      srun_line(job), srun_line(again)));
    cti_srunProc_t *step = keep(GOT(slurm()->submitBatchScript("./batch", NULL, NULL)));
    job->app = GOT(slurm()->registerJobStep(step->jobid, step->stepid));
    release(job);
    /* Slurm would keep it waiting for two minutes. In the same second, its node would refuse it. */
    EVENTUALLY(strcmp(shell("squeue -ho %%T -j %u", step->jobid), "PENDING") == 0);
    shell("scontrol update JobId=%u StartTime=now+2", step->jobid);
    await_main(again);
}

TEST(submitted_job_that_is_never_registered_ends_with_the_tool)
{
    struct job *job = plan(1, 1, "@rank");
    write_script("batch", srun_line(job));
    keep(GOT(slurm()->submitBatchScript("./batch", NULL, NULL)));
    assert_held(job);
}

/* Or the step that another tool waits for, and that the gate holds, would have another number. */
TEST(failed_attach_takes_no_step_number)
{
    uint32_t number =
        submit_by_hand("", "# no mpirun\n: >begun; until [ -e go ]; do sleep 0.02; done\n"
                           "srun printenv SLURM_STEP_ID >draft; mv draft step");
    EVENTUALLY(exists("begun"));
    assert_refused(cti_attachApp(text("%u", number)), 0, "is running no step");
    write_file("go", "");
    EVENTUALLY(exists("step"));
    assert_string_equal(read_file("step"), "0\n");
}

TEST(bad_submissions)
{
    write_script("batch", "true");
    assert_refused(slurm()->submitBatchScript("no-such-script", NULL, NULL), NULL,
                   "no-such-script");
    assert_refused(slurm()->submitBatchScript("./batch", LIST("--no-such-option"), NULL), NULL,
                   "no-such-option");
    assert_refused(slurm()->submitBatchScript("./batch", NULL, LIST("FORMLESS")), NULL, "FORMLESS");
    assert_null(slurm()->submitBatchScript(NULL, NULL, NULL));
    assert_nothing_left();
}

TEST(script_that_starts_no_step)
{
    write_script("batch", "true");
    cti_srunProc_t *step = keep(GOT(slurm()->submitBatchScript("./batch", NULL, NULL)));
    assert_refused(slurm()->registerJobStepWait(step->jobid, 0, 0), 0, text("%u", step->jobid));
    assert_nothing_left();
}

TEST(waiting_for_a_step_that_comes_later)
{
    struct job *job = plan(2, 1, "@rank");
    uint32_t id =
        submit_by_hand(text("-N%d -n2", job->nodes),
                       text("until [ -e go ]; do sleep 0.05; done; sleep 0.5; %s", srun_line(job)));
    assert_refused(slurm()->registerJobStepWait(id, 0, 1), 0, text("%u", id));
    write_file("go", "");
    job->app = GOT(slurm()->registerJobStepWait(id, 0, PATIENCE));
    await_main(job);
    assert_true_table(job);
    let_finish(job);
}

/* The batch step is no step of ours to find. */
TEST(job_id_alone)
{
    struct job *job = plan(1, 2, "@rank");
    uint32_t id = submit_by_hand("-n2", srun_line(job));
    await_main(job);
    job->app = GOT(cti_attachApp(text("%u", id)));
    assert_true_table(job);
    let_finish(job);
}

TEST(element_of_an_array)
{
    struct job *first = plan(1, 1, "@rank"), *second = plan(1, 2, "@rank");
    uint32_t id = submit_by_hand("--array=1,2 -n2",
                                 text("if [ $SLURM_ARRAY_TASK_ID = 1 ]; then %s; else %s; fi",
                                      srun_line(first), srun_line(second)));
    await_main(first);
    await_main(second);
    first->app = GOT(cti_attachApp(text("%u_1.0", id)));
    assert_true_table(first);
    uint32_t own_id = (uint32_t)to_int(shell("squeue -h -j %u_2 -o %%A", id));
    second->app = GOT(slurm()->registerJobStep(own_id, 0));
    assert_true_table(second);
    let_finish(first);
    let_finish(second);
}

TEST(task_prolog_is_not_the_rank)
{
    struct job *job = plan(1, 2, text("--task-prolog=%s @rank", here("prolog")));
    write_script("prolog", "mkdir -p out; echo export FOO=1");
    write_script("batch", srun_line(job));
    cti_srunProc_t *step =
        keep(GOT(slurm()->submitBatchScript("./batch", LIST("-n2", "--output=/dev/null"), NULL)));
    job->app = GOT(slurm()->registerJobStep(step->jobid, step->stepid));
    release(job);
    assert_true_table(job);
    let_finish(job);
}

TEST(first_step_on_part_of_the_allocation)
{
    struct job *job = plan(1, 1, "@rank");
    write_script("batch", srun_line(job));
    cti_srunProc_t *step =
        keep(GOT(slurm()->submitBatchScript("./batch", LIST("-N2", "--output=/dev/null"), NULL)));
    job->app = GOT(slurm()->registerJobStep(step->jobid, step->stepid));
    assert_int_equal(cti_getNumAppNodes(job->app), 1);
    release(job);
    let_finish(job);
}
