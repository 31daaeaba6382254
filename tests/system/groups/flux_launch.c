/* Launching with flux run. */
#include <pthread.h>
#include <sys/eventfd.h>

#include "flux.h"

static char *pending_job(void)
{
    return shell("flux job list --states=pending");
}

TEST(is_found_inside_a_slurm_job)
{
    setenv("SLURM_JOB_ID", "812", 0);
    assert_int_equal(cti_current_wlm(), CTI_WLM_FLUX);
}

TEST(job_that_holds_every_core)
{
    int nodes = to_int(GOT(getenv("SUITE_NODES")));
    launch_and_check(plan(nodes, 1, "--exclusive @rank"));
    if (getenv("SUITE_CLUSTER"))
        assert_string_equal(shell("flux resource list -s free -no {ncores}"), "0");
}

TEST(cyclic_placement)
{
    struct job *job = plan(3, 2, "--taskmap=cyclic @rank");
    launch_and_check(job);
    cti_process_t *processes = keep(GOT(cti_getAppProcesses(job->app)));
    for (int rank = 0; rank < job->ranks; rank++)
        assert_int_equal(processes[rank].host, rank % job->nodes);
}

TEST(id_is_flux_s_own)
{
    struct job *job = held(1, 1, "@rank inspect");
    release(job);
    assert_string_equal(id_of(job), spelled(shell("flux job last"), "f58plain"));
}

TEST(rules_for_the_environment_keep_their_effect)
{
    char *library = program("libearly.so");
    setenv("DROPPED", "yes", 1);
    write_file("rules", "-*\nFROM_FILE=yes\n");
    struct job *job = plan(1, 1,
                           text("--env-file rules -l --env LD_PRELOAD=%s --env-remove 'CTI_*' "
                                "--env=HOME_OF={{id}} @rank inspect --env=mine",
                                library));
    launch_and_check(job);
    char *found = shell("cat %s/found.*; echo", job->marks);
    assert_contains(found, text("variable LD_PRELOAD=%s\n", library));
    assert_contains(found, "variable FROM_FILE=yes\n");
    assert_lacks(found, "variable DROPPED=");
    assert_lacks(found, "CTI_GATE");
}

TEST(job_that_ends_at_once_has_a_whole_table)
{
    struct job *job = plan(2, 2, "true");
    GOT(try_running(job, NULL));
    OK(cti_waitApp(job->app, PATIENCE, NULL));
    assert_int_equal(cti_getNumAppPEs(job->app), job->ranks);
    assert_int_equal(cti_getNumAppNodes(job->app), job->nodes);
    assert_string_equal(read_file(job->output), "");
}

TEST(job_runs_although_our_daemons_cannot)
{
    setenv("CTI_BACKEND_TMPDIR", "/proc/nowhere", 1);
    struct job *job = running(2, 1, "@rank");
    assert_refused(cti_killApp(job->app, SIGUSR1), 1, "/proc/nowhere");
    assert_unharmed(job);
}

TEST(job_that_can_never_be_scheduled)
{
    int status = 0;
    assert_refused(try_command(plan(0, 0, "-N 100000 @rank"), CTI_HOLD_PROGRAM, &status), 0,
                   "unsatisfiable");
    assert_int_equal(status, 1);
    assert_nothing_left();
}

TEST(missing_program_has_flux_s_status)
{
    int status = 0;
    assert_refused(try_command(plan(2, 1, "./absent"), CTI_HOLD_PROGRAM, &status), 0, "absent");
    assert_int_equal(status, 127);
}

TEST(instance_that_is_down)
{
    char *uri = getenv("FLUX_URI");
    setenv("FLUX_URI", text("local://%s", here("gone")), 1);
    assert_refused(try_held(plan(1, 1, "@rank"), NULL), 0, "Unable to connect to Flux");
    assert_refused(cti_attachApp("f111"), 0, "flux_open: No such file");
    assert_contains(cti_error_str(), here("gone"));
    assert_refused(cti_listJobs(), NULL, here("gone"));
    OK(uri ? setenv("FLUX_URI", uri, 1) : unsetenv("FLUX_URI"));
    assert_nothing_left();
}

TEST(other_subcommands_are_refused)
{
    assert_refused(cti_launchCommand(LIST("flux", "submit", "true"), CTI_HOLD_NONE, -1, -1, -1,
                                     NULL, NULL, NULL),
                   0, "flux run");
}

TEST(flux_is_found_by_its_variables)
{
    char *prefix = shell("dirname \"$(dirname \"$(readlink -f \"$(command -v flux)\")\")\"");
    char *library = shell("find %s/lib* -maxdepth 2 -name libflux-core.so.2 | head -n 1", prefix);
    struct job *first = plan(1, 1, "@rank"), *second = plan(1, 1, "@rank");
    char *path = text("%s", getenv("PATH"));

    unsetenv("FLUX_INSTALL_DIR");
    setenv("PATH", "/usr/bin:/bin", 1);
    setenv("LIBFLUX_PATH", library, 1);
    GOT(try_held(first, NULL));
    setenv("FLUX_INSTALL_DIR", here("elsewhere"), 1);
    assert_refused(try_held(second, NULL), 0, "FLUX_INSTALL_DIR");
    setenv("FLUX_INSTALL_DIR", prefix, 1);
    GOT(try_held(second, NULL));
    setenv("PATH", path, 1);
    release(first);
    release(second);
}

TEST(launch_waits_in_the_queue_past_the_start_limit)
{
    setenv("CTI_START_TIMEOUT", "4", 1);
    launch_and_check(plan(1, 1, "--begin-time=+5s @rank"));
}

static int cancel;

static void *cancel_once_queued(void *unused)
{
    for (double end = now() + PATIENCE; !*pending_job() && pause_before(end);)
        ;
    eventfd_write(cancel, 1);
    return unused;
}

TEST(cancelled_in_the_queue)
{
    pthread_t thread;
    struct job *job = plan(1, 1, "--urgency=hold @rank");
    AUTO_CLOSE int fd = open_file(job->output, O_WRONLY);
    cancel = eventfd(0, EFD_CLOEXEC);
    cti_setCancelDescriptor(cancel);
    OK(pthread_create(&thread, NULL, cancel_once_queued, NULL));
    cti_app_id_t app = cti_launchAppBarrier(ARGV(job), fd, fd, NULL, NULL, NULL);
    OK(pthread_join(thread, NULL));
    assert_refused(app, 0, "cancelled");
    assert_nothing_left();
}

TEST(agent_killed_while_the_job_is_queued)
{
    struct job *job = plan(1, 1, "--urgency=hold @rank");
    pid_t tool = fork();
    assert_true(tool >= 0);
    if (tool == 0)
        _exit(try_held(job, NULL) != 0);
    EVENTUALLY(to_int(shell("pgrep -cu %d -f 'job wait-even[t]' || true", getuid())) > 0);
    OK(kill(find_process("cti-agent"), SIGKILL));
    assert_int_equal(wait_child(tool), 0);
    assert_nothing_left();
    assert_string_equal(pending_job(), "");
}

/* Returns a tool whose `flux run` has submitted the job and will never tell its id. The launcher's
 * pid is then in the file "submitted". */
static pid_t launch_up_to_submission(void)
{
    struct job *job = plan(1, 1, "--urgency=hold @rank");
    write_file("sitecustomize.py", "import os, signal\n"
                                   "def stay(*_):\n"
                                   "    with open('submitted', 'w') as file:\n"
                                   "        file.write(str(os.getpid()))\n"
                                   "    signal.pause()\n"
                                   "os.execvp = stay\n");
    pid_t tool = fork();
    assert_true(tool >= 0);
    if (tool == 0)
        _exit(try_held(job, LIST(text("FLUX_PYTHONPATH_PREPEND=%s", here(".")))) != 0);
    EVENTUALLY(to_int(read_file("submitted")) > 1 && *pending_job());
    return tool;
}

TEST(agent_killed_before_the_job_is_named)
{
    pid_t tool = launch_up_to_submission();
    OK(kill(find_process("cti-agent"), SIGKILL));
    assert_int_equal(wait_child(tool), 0);
    EVENTUALLY(!*pending_job());
}

TEST(launcher_killed_before_the_job_is_named)
{
    pid_t tool = launch_up_to_submission();
    OK(kill(to_int(read_file("submitted")), SIGKILL));
    assert_int_equal(wait_child(tool), 0);
    EVENTUALLY(!*pending_job());
}

TEST(time_limit_is_read)
{
    double seconds = 0;
    OK(cti_getAppTimeLeft(held(1, 1, "--time-limit=200s @rank")->app, &seconds));
    assert_in_range((int)seconds, 200 - PATIENCE, 201);
}
