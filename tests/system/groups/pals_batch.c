/* PBS jobs. These take the stand-in's queue, since a site's needs options of its own. */
#include "pals.h"

static char *mpiexec_line(const struct job *job)
{
    return text("mpiexec %s", (char *)keep(strv_join(job->argv, " ")));
}

static void use_queue(const char *seconds)
{
    need_standin();
    leave_allocation();
    setenv("FAKEPALS_QUEUE", seconds, 1);
}

static void let_finish(const struct job *job)
{
    write_file(text("%s/finish", job->marks), "");
    EVENTUALLY(marked(job, "done") == job->ranks);
}

TEST(first_application_is_held_until_registered_and_released)
{
    use_queue("0.5");
    struct job *job = plan(2, 2, "@rank"), *next = plan(1, 1, "@rank exit 0");
    write_script("batch",
                 text("#PBS -l select=3\necho \"$GIVEN $OWN\" >%s\nmpiexec --version\n%s\n%s",
                      here("before"), mpiexec_line(job), mpiexec_line(next)));
    char *id = keep(GOT(pals()->submitJobScript("batch", LIST("-v", "OWN=c", "-e", job->output),
                                                LIST("GIVEN=a, 'b\""))));
    assert_string_equal(read_file("before"), "a, 'b\" c\n");
    assert_held(job);
    job->app = GOT(pals()->registerApid(id));
    on_nodes(job, "kill -CONT $PIDS; probe resume");
    release(job);
    assert_true_table(job);
    let_finish(job);
    await_main(next);
    assert_string_equal(read_file(job->output), "");
}

TEST(sigcont_releases_a_submitted_job)
{
    use_queue("0");
    struct job *job = plan(1, 2, "@rank");
    write_script("batch", mpiexec_line(job));
    char *id = keep(GOT(pals()->submitJobScript(
        "batch", NULL, LIST("PALS_STARTUP_BARRIER=1", "FAKEPALS_STOP=exec"))));
    job->app = GOT(pals()->registerApid(id));
    assert_held(job);
    OK(cti_killApp(job->app, SIGCONT));
    await_main(job);
    let_finish(job);
}

TEST(submitted_job_that_is_never_registered_ends_with_the_tool)
{
    use_queue("0");
    struct job *job = plan(1, 1, "@rank");
    write_script("batch", mpiexec_line(job));
    keep(GOT(pals()->submitJobScript("batch", NULL, NULL)));
    assert_held(job);
}

TEST(limit_on_a_slow_script_can_be_lifted)
{
    use_queue("0");
    struct job *job = plan(1, 1, "@rank");
    write_script("batch", "sleep 300");
    setenv("CTI_START_TIMEOUT", "0.2", 1);
    assert_refused(pals()->submitJobScript("batch", NULL, NULL), NULL, "CTI_PALS_DISABLE_TIMEOUT");

    write_script("batch", text("sleep 1; %s", mpiexec_line(job)));
    setenv("CTI_PALS_DISABLE_TIMEOUT", "1", 1);
    keep(GOT(pals()->submitJobScript("batch", NULL, NULL)));
    assert_held(job);
}

TEST(bad_submissions)
{
    use_queue("0");
    write_script("batch", "true");
    assert_refused(pals()->submitJobScript("no-such-script", NULL, NULL), NULL, "no-such-script");
    assert_refused(pals()->submitJobScript("batch", LIST("-Z"), NULL), NULL, "invalid option");
    assert_refused(pals()->submitJobScript("batch", NULL, LIST("FORMLESS")), NULL, "FORMLESS");
    assert_refused(pals()->submitJobScript("batch", NULL, NULL), NULL, "with mpiexec");
    assert_nothing_left();
}

TEST(attach_by_pbs_id)
{
    use_queue("0");
    struct job *job = plan(2, 1, "@rank");
    write_script("batch",
                 text("until [ -e %s ]; do sleep 0.05; done; %s", here("go"), mpiexec_line(job)));
    char *queued = shell("FAKEPALS_QUEUE=300 qsub batch"), *id = shell("qsub -l select=4 batch");
    assert_refused(pals()->registerApid(queued), 0, "Insufficient amount of resource");
    shell("qdel %s", queued);

    assert_refused(pals()->registerApid(id), 0, id);
    write_file("go", "");
    job->app = GOT(pals()->registerApidWait(id, PATIENCE));
    await_main(job);
    assert_true_table(job);
    char *apid = keep(GOT(cti_getAppId(job->app)));
    cti_deregisterApp(job->app);

    job->app = GOT(cti_attachApp(text("%d:%s", to_int(id), apid)));
    assert_true_table(job);
    let_finish(job);
}
