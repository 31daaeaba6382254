/* The test cluster's partition "odd": see tests/cluster/cluster. */
#include "slurm.h"

static struct job *plan_odd(const char *options)
{
    if (!getenv("SUITE_CLUSTER"))
        skip_because("needs the test cluster");
    return plan_exactly(2, 8, text("--partition=odd -N2 -n8 %s @rank", options));
}

static void assert_usable_names(const struct job *job)
{
    assert_true_table(job);
    for (char **name = keep_list(GOT(cti_getAppHostsList(job->app))); *name; name++)
        shell("getent ahosts '%s'", *name);
}

TEST(names_that_differ_from_slurms)
{
    struct job *job = plan_odd("");
    launch_and_check(job);
    assert_usable_names(job);
}

TEST(attach_to_a_job_that_has_every_slot)
{
    struct job *job = start_by_hand(plan_odd("--exclusive --mem=0"));
    job->app = GOT(attach_by_launcher(job->launcher));
    assert_usable_names(job);
    assert_unharmed(job);
}

/* Stages 10 MB, and says whether all that took has worked. */
static bool stage_big_file(struct job *job, cti_session_id_t *session)
{
    shell("head -c 10000000 /dev/urandom >%s", hidden("big"));
    if (!try_held(job, NULL) || !(*session = cti_createSession(job->app)))
        return false;
    cti_manifest_id_t manifest = GOT(cti_createManifest(*session));
    OK(cti_addManifestFile(manifest, hidden("big")));
    return cti_sendManifest(manifest) == 0;
}

static void assert_directory_refused(const char *path, const char *cause)
{
    cti_session_id_t session;
    struct job *job = plan_odd("");
    setenv("CTI_BACKEND_TMPDIR", path, 1);
    assert_refused(stage_big_file(job, &session), false, path);
    assert_contains(cti_error_str(), cause);
    assert_true(strstr(cti_error_str(), "odd10") || strstr(cti_error_str(), "board7"));

    const char *find = "srun --quiet %s -N2 -n2 find %s -mindepth 1 %s";
    if (job->app) {
        char *overlap = text("--overlap --jobid=%u", step_of(job)->jobid);
        assert_string_equal(shell(find, overlap, path, "-size +500k -size -9000k"), "");
        cti_deregisterApp(job->app);
    }
    assert_nothing_left();
    assert_string_equal(shell(find, "--partition=odd", path, ""), "");
}

TEST(full_directory)
{
    assert_directory_refused("/run/scratch/small", "No space");
}

TEST(noexec_directory)
{
    assert_directory_refused("/run/scratch/noexec", "exec");
}

TEST(noexec_tmpdir_is_passed_over)
{
    cti_session_id_t session = 0;
    struct job *job = plan_odd("");
    setenv("TMPDIR", "/run/scratch/noexec", 1);
    GOT(stage_big_file(job, &session));
    assert_string_equal(in_session(job, session, "wc -c <big"), from_each_node(job, "10000000"));
}
