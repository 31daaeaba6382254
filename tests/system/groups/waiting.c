/* Waiting for a job, ending it, and cancelling. */
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "suite.h"

TEST(status_and_descriptor)
{
    struct job *job = held(2, 1, "@rank exit 3");
    AUTO_CLOSE int fd = cti_getAppDescriptor(job->app);
    struct pollfd end = {.fd = fd, .events = POLLIN};
    int status;
    assert_true(fd >= 0);
    assert_int_equal(poll(&end, 1, 0), 0);
    assert_int_equal(cti_waitApp(job->app, 0, &status), 2);
    assert_int_equal(cti_waitApp(job->app, 0.05, &status), 2);

    OK(cti_releaseAppBarrier(job->app));
    assert_int_equal(poll(&end, 1, PATIENCE * 1000), 1);
    OK(cti_waitApp(job->app, CTI_NO_LIMIT, &status));
    assert_int_equal(status, 3);
    OK(cti_waitApp(job->app, 0, NULL));
    assert_int_equal(cti_getNumAppPEs(job->app), job->ranks);
}

TEST(status_of_a_launcher_that_refuses)
{
    int status = -2;
    assert_refused(try_command(plan(1, 1, "--no-such-option @rank"), CTI_HOLD_PROGRAM, &status), 0,
                   "no-such-option");
    assert_in_range(status, 1, 255);
    assert_refused(cti_launchCommand(LIST("./no-launcher", "x"), CTI_HOLD_NONE, -1, -1, -1, NULL,
                                     NULL, &status),
                   0, "no-launcher");
    assert_int_equal(status, 127);
}

TEST(ending_is_term_then_kill)
{
    struct job *job = running(2, 2, "@rank stubborn");
    OK(cti_endApp(job->app, 1.5));
    OK(cti_waitApp(job->app, 0, NULL));
    assert_int_equal(signalled(job, SIGTERM), job->ranks);
    assert_int_equal(marked(job, "done"), 0);
}

TEST(ending_returns_when_all_are_gone)
{
    struct job *job = running(2, 1, "@rank");
    OK(cti_endApp(job->app, 1000));
    OK(cti_waitApp(job->app, 0, NULL));
}

TEST(ending_lets_no_held_rank_go)
{
    struct job *job = held(2, 2, "@rank");
    OK(cti_endApp(job->app, 1000));
    assert_int_equal(marked(job, "main"), 0);
}

TEST(time_left)
{
    double seconds = 0;
    OK(cti_getAppTimeLeft(held(1, 1, "@rank")->app, &seconds));
    assert_true(seconds == CTI_NO_LIMIT || seconds > 0);
}

static int cancel;

static void *cancel_once_loading(void *unused)
{
    for (double end = now() + PATIENCE; !exists("loading") && pause_before(end);)
        ;
    eventfd_write(cancel, 1);
    return unused;
}

TEST(cancelled_launch_leaves_nothing)
{
    pthread_t thread;
    write_script("wrap", ": >loading; sleep 300; exec \"$@\"");
    struct job *job = plan(2, 1, "./wrap @rank");
    cancel = eventfd(0, EFD_CLOEXEC);
    cti_setCancelDescriptor(cancel);
    OK(pthread_create(&thread, NULL, cancel_once_loading, NULL));
    cti_app_id_t app = try_held(job, NULL);
    OK(pthread_join(thread, NULL));
    assert_refused(app, 0, "cancelled");
    assert_nothing_left();
}

TEST(cancelling_lasts_while_the_descriptor_is_readable)
{
    struct job *job = running(1, 1, "@rank");
    cancel = eventfd(1, EFD_CLOEXEC);
    cti_setCancelDescriptor(cancel);
    assert_refused(cti_waitApp(job->app, CTI_NO_LIMIT, NULL), 1, "cancelled");
    assert_refused(try_held(plan(1, 1, "@rank"), NULL), 0, "cancelled");
    assert_refused(cti_attachApp(text("pid:%d", getpid())), 0, "cancelled");
    OK(cti_killApp(job->app, SIGUSR1));

    cti_setCancelDescriptor(-1);
    assert_int_equal(cti_waitApp(job->app, 0.05, NULL), 2);
    assert_unharmed(job);
}
