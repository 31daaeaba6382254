/* The library is a guest in the tool's process, whatever that does with threads and signals. */
#include <pthread.h>
#include <sys/time.h>

#include "suite.h"

static void use_everything(void)
{
    struct job *job = held(2, 1, "@rank");
    on_nodes(job, "true");
    release(job);
    assert_unharmed(job);
    cti_deregisterApp(job->app);
}

static char *own_state(void)
{
    return shell("grep -E '^(Threads|Sig(Ign|Cgt)|Umask)' /proc/%d/status", getpid());
}

TEST(no_threads_handlers_or_children_to_reap)
{
    char *before = own_state();
    pid_t child = start_child(STRV("sh", "-c", "exit 42"), "/dev/null");
    use_everything();
    assert_string_equal(own_state(), before);
    assert_int_equal(wait_child(child), 42);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

TEST(sigchld_ignored)
{
    signal(SIGCHLD, SIG_IGN);
    use_everything();
}

static void reap_all(int number)
{
    (void)number;
    while (waitpid(-1, NULL, WNOHANG) > 0) /* NOLINT(bugprone-signal-handler) */
        ;
}

TEST(tool_that_reaps_everything)
{
    signal(SIGCHLD, reap_all);
    use_everything();
}

static void do_nothing(int number)
{
    (void)number;
}

TEST(calls_survive_interruption)
{
    struct job *job = plan(2, 1, "@rank");
    char *file = shell("head -c 5000000 /dev/urandom >%s; echo %s", hidden("f"), hidden("f"));
    OK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL));
    OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL));
    GOT(try_held(job, NULL));
    cti_manifest_id_t manifest = new_manifest(job);
    OK(cti_addManifestFile(manifest, file));
    OK(cti_sendManifest(manifest));
    assert_string_equal(ask(start_server(job), NULL, "x"), "0-1=x");
    release(job);
    assert_int_equal(cti_waitApp(job->app, 0.05, NULL), 2);
    assert_int_equal(finish(job), 0);
}

TEST(masks_and_ignored_signals_are_not_passed_on)
{
    sigset_t all;
    sigfillset(&all);
    OK(sigprocmask(SIG_BLOCK, &all, NULL));
    for (const int *number = (int[]){SIGPIPE, SIGINT, SIGHUP, SIGTERM, 0}; *number; number++)
        signal(*number, SIG_IGN);

    struct job *job = held(1, 1, "@rank");
    char *clean = "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n";
    OK(cti_execToolDaemon(new_manifest(job), "cp", LIST("/proc/self/status", here("tool")), NULL));
    EVENTUALLY(strstr(read_file("tool"), "SigCgt"));
    assert_contains(read_file("tool"), clean);
    char *rank = on_nodes(job, "cat /proc/$PIDS/status");
    assert_contains(rank, "SigBlk:\t0000000000000000\n");
    /* Whoever starts them, Hydra has its ranks ignore SIGTTIN, and Flux libc's own 32 and 33. */
    unsigned long long ignored =
        strtoull(GOT(strstr(rank, "SigIgn:")) + strlen("SigIgn:"), NULL, 16);
    assert_int_equal(ignored & ~(1ULL << (SIGTTIN - 1) | 3ULL << 31), 0);
    release(job);
}

TEST(descriptors_do_not_leak)
{
    struct job *job = plan(1, 1, "@rank");
    OK(fcntl(open_file("private", O_WRONLY | O_CREAT), F_SETFD, 0));
    GOT(try_held(job, NULL));
    assert_lacks(
        shell("ls -l /proc/%d/fd /proc/%d/fd", find_process("cti-agent"), find_launcher(job)),
        "private");
    assert_lacks(on_nodes(job, "ls -l /proc/$$/fd /proc/$DAEMON/fd /proc/$PIDS/fd"), "private");
    assert_lacks(on_nodes(job, "ls -l /proc/$$/fd"), "socket:");
    assert_lacks(shell("ls -l /proc/self/fd/"), "socket:");
}

TEST(closed_standard_streams)
{
    struct job *job = plan(1, 1, "@rank");
    int log = dup(STDERR_FILENO), output = open_file(job->output, O_WRONLY | O_APPEND);
    close_range(0, 2, 0);
    job->app = cti_launchAppBarrier(ARGV(job), output, output, NULL, NULL, NULL);
    for (int fd = 0; fd <= 2; fd++)
        dup2(log, fd);
    GOT(job->app);
    release(job);
    assert_unharmed(job);
}

TEST(forked_child_that_exits_cleans_nothing_up)
{
    struct job *job = held(2, 1, "@rank");
    cti_tool_id_t tool = start_server(job);
    pid_t child = fork();
    if (child == 0)
        exit(0);
    assert_int_equal(wait_child(child), 0);
    assert_string_equal(ask(tool, NULL, "alive"), "0-1=alive");
    release(job);
    assert_unharmed(job);
}

/* A terminal sends its Ctrl-C to the tool's whole process group. */
TEST(out_of_reach_of_the_terminal)
{
    struct job *job = held(1, 1, "@rank");
    assert_int_not_equal(getpgid(find_process("cti-agent")), getpgrp());
    assert_int_not_equal(getpgid(find_launcher(job)), getpgrp());
}

static void *launch(void *job)
{
    return try_held(job, NULL) ? NULL : strdup(cti_error_str());
}

static const char *common_file;

static void *stage_repeatedly(void *job)
{
    for (int turn = 0; turn < 3; turn++) {
        cti_session_id_t session = cti_createSession(((struct job *)job)->app);
        cti_manifest_id_t manifest = cti_createManifest(session);
        if (cti_addManifestFile(manifest, common_file) || cti_sendManifest(manifest) ||
            !cti_appIsValid(((struct job *)job)->app) || cti_destroySession(session))
            return strdup(cti_error_str());
    }
    return NULL;
}

static void in_threads(size_t count, void *(*work)(void *), struct job *job)
{
    pthread_t threads[8];
    for (size_t i = 0; i < count; i++)
        OK(pthread_create(&threads[i], NULL, work, job));
    for (size_t i = 0; i < count; i++) {
        void *error;
        OK(pthread_join(threads[i], &error));
        if (error)
            FAIL("%s", (char *)error);
    }
}

TEST(threads_share_an_app_and_then_end)
{
    struct job *job = plan(2, 1, "@rank");
    common_file = write_file(hidden("common"), "for all");
    in_threads(1, launch, job);
    in_threads(8, stage_repeatedly, job);
    release(job);
    assert_unharmed(job);
}

static void *wait_for_job(void *job)
{
    return cti_waitApp(((struct job *)job)->app, PATIENCE, NULL) == 0 ? job : NULL;
}

TEST(waiting_thread_blocks_no_other)
{
    struct job *job = held(1, 1, "@rank exit 0");
    pthread_t thread;
    void *ended;
    OK(pthread_create(&thread, NULL, wait_for_job, job));
    allow_time();
    on_nodes(job, "true");
    release(job);
    OK(pthread_join(thread, &ended));
    assert_non_null(ended);
}
