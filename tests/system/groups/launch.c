/* What a job is started with, and what the tool learns of it. */
#include <sys/resource.h>

#include "suite.h"

static char *read_to_end(int fd)
{
    return shell("cat <&%d", fd);
}

static void assert_ends_well(cti_app_id_t app)
{
    int status;
    OK(cti_waitApp(app, PATIENCE, &status));
    assert_int_equal(status, 0);
}

TEST(table_of_a_held_job)
{
    struct job *job = held(3, 2, "@rank");
    assert_int_equal(job->app, 1);
    char *pids = on_nodes(job, "echo $PIDS");
    release(job);
    assert_true_table(job);
    assert_string_equal(on_nodes(job, "echo $PIDS"), pids);

    /* Tools count ranks through the placement, so nodes come in the order of their ranks. */
    cti_process_t *processes = keep(GOT(cti_getAppProcesses(job->app)));
    for (int rank = 0; rank < job->ranks; rank++)
        assert_int_equal(processes[rank].host, rank / (job->ranks / job->nodes));

    char *launcher_host = keep(GOT(cti_getLauncherHostName(job->app)));
    assert_string_equal(text("%.*s", (int)strcspn(launcher_host, "."), launcher_host),
                        shell("uname -n | cut -d. -f1"));
    for (char **name = keep_list(GOT(cti_getAppHostsList(job->app))); *name; name++)
        shell("getent ahosts '%s'", *name);
    assert_unharmed(job);
}

TEST(table_of_a_job_launched_without_barrier)
{
    struct job *job = running(2, 2, "@rank");
    assert_true_table(job);
    assert_int_equal(cti_releaseAppBarrier(job->app), 1);
    assert_unharmed(job);
}

TEST(one_binary)
{
    struct job *job = held(2, 2, "env A=1 @rank");
    cti_binaryList_t *list = GOT(cti_getAppBinaryList(job->app));
    assert_int_equal(strv_count(list->binaries), 1);
    assert_string_equal(basename(list->binaries[0]), "rank");
    for (int rank = 0; rank < job->ranks; rank++)
        assert_int_equal(list->rankMap[rank], 0);
    cti_destroyBinaryList(list);
    cti_destroyBinaryList(NULL);
    cti_destroyHostsList(NULL);
}

TEST(several_programs)
{
    need("programs");
    struct job *job = plan(1, 2, "@rank");
    plan_more(job, 1, 1, "@rank-early");
    GOT(try_held(job, NULL));
    job->nodes = cti_getNumAppNodes(job->app);
    cti_binaryList_t *list = GOT(cti_getAppBinaryList(job->app));
    assert_int_equal(strv_count(list->binaries), 2);
    for (int rank = 0; rank < 3; rank++)
        assert_string_equal(basename(list->binaries[list->rankMap[rank]]),
                            rank < 2 ? "rank" : "rank-early");
    cti_destroyBinaryList(list);
    release(job);
    assert_true_table(job);
    assert_unharmed(job);
}

TEST(two_jobs_keep_apart)
{
    struct job *first = held(2, 1, "@rank"), *second = held(2, 2, "@rank");
    assert_string_not_equal(keep(GOT(cti_getAppId(first->app))),
                            keep(GOT(cti_getAppId(second->app))));
    release(second);
    assert_true_table(second);
    cti_deregisterApp(second->app);
    release(first);
    assert_true_table(first);
    assert_unharmed(first);
}

TEST(job_that_ends_at_once)
{
    struct job *job = plan(2, 1, "@rank exit 0");
    assert_ends_well(GOT(try_running(job, NULL)));
    assert_int_equal(marked(job, "main"), job->ranks);
}

TEST(output_is_the_jobs_alone)
{
    struct job *job = plan(2, 1, "@rank exec sh -c 'echo out; echo err >&2'");
    AUTO_CLOSE int out = open_file("out", O_WRONLY | O_CREAT | O_APPEND);
    AUTO_CLOSE int err = open_file("err", O_WRONLY | O_CREAT | O_APPEND);
    job->app = GOT(cti_launchAppBarrier(ARGV(job), out, err, NULL, NULL, NULL));
    on_nodes(job, "true");
    release(job);
    assert_ends_well(job->app);
    assert_string_equal(read_file("out"), "out\nout\n");
    assert_int_equal(count_in(read_file("err"), "err\n"), 2);
}

TEST(one_pipe_for_both_streams_ends_with_the_job)
{
    int ends[2];
    OK(pipe(ends));
    struct job *job = plan(1, 1, "@rank exec sh -c 'echo out; echo err >&2'");
    GOT(cti_launchApp(ARGV(job), ends[1], ends[1], NULL, NULL, NULL));
    OK(close(ends[1]));
    char *output = text("%s\n", read_to_end(ends[0]));
    assert_contains(output, "out\n");
    assert_contains(output, "err\n");
}

/* The caller's streams are those of the moment, not those of its first call. */
TEST(callers_own_streams)
{
    cti_current_wlm();
    struct job *job = plan(1, 1, "@rank exec sh -c 'echo out; echo err >&2'");
    int saved_out = dup(1), saved_err = dup(2);
    dup2(open_file("out", O_WRONLY | O_CREAT | O_APPEND), 1);
    dup2(open_file("err", O_WRONLY | O_CREAT | O_APPEND), 2);
    cti_app_id_t first = cti_launchApp(ARGV(job), -1, -1, NULL, NULL, NULL);
    cti_app_id_t second = cti_launchApp(ARGV(job), 1, 2, NULL, NULL, NULL);
    bool still_open = fcntl(1, F_GETFD) == 0 && fcntl(2, F_GETFD) == 0;
    dup2(saved_out, 1);
    dup2(saved_err, 2);

    assert_true(still_open);
    assert_ends_well(GOT(first));
    assert_ends_well(GOT(second));
    assert_string_equal(read_file("out"), "out\nout\n");
    assert_int_equal(count_in(read_file("err"), "err\n"), 2);
}

TEST(input_from_a_file_or_nothing)
{
    struct job *job = plan(1, 1, "@rank exec sh -c 'cat >>got'");
    write_file("input", "two\nlines");
    assert_ends_well(GOT(cti_launchApp(ARGV(job), -1, -1, "input", NULL, NULL)));
    assert_string_equal(read_file("got"), "two\nlines");

    dup2(open_file("input", O_RDONLY), STDIN_FILENO);
    assert_ends_well(GOT(cti_launchApp(ARGV(job), -1, -1, NULL, NULL, NULL)));
    assert_ends_well(GOT(cti_launchApp_fd(ARGV(job), -1, -1, -1, NULL, NULL)));
    assert_string_equal(read_file("got"), "two\nlines");
}

/* The pipe is not close-on-exec, and is open while the agent, the job and the daemons start. */
TEST(input_ends_when_the_tool_closes_its_pipe)
{
    struct job *job = plan(1, 1, "@rank exec sh -c 'cat >got'");
    int ends[2];
    OK(pipe(ends));
    job->app = GOT(cti_launchAppBarrier_fd(ARGV(job), -1, -1, ends[0], NULL, NULL));
    start_server(job);
    release(job);
    assert_int_equal(write(ends[1], "words\n", 6), 6);
    OK(close(ends[1]));
    OK(close(ends[0]));
    assert_ends_well(job->app);
    assert_string_equal(read_file("got"), "words\n");
}

TEST(descriptors_past_1023)
{
    struct rlimit limit;
    OK(getrlimit(RLIMIT_NOFILE, &limit));
    if (limit.rlim_max < 2048)
        skip_because("too few descriptors are allowed");
    limit.rlim_cur = 2048;
    OK(setrlimit(RLIMIT_NOFILE, &limit));
    struct job *job = plan(1, 1, "@rank exec cat");
    int out = 0;
    while (out < 1100)
        out = open_file(job->output, O_WRONLY | O_APPEND);
    int in = open_file(write_file("input", "high\n"), O_RDONLY);
    assert_ends_well(GOT(cti_launchApp_fd(ARGV(job), out, -1, in, NULL, NULL)));
    assert_string_equal(read_file(job->output), "high\n");
}

TEST(working_directory)
{
    shell("mkdir 'a b' later");
    struct job *job = plan(1, 1, "@rank exec touch made");
    assert_ends_well(GOT(cti_launchApp(ARGV(job), -1, -1, NULL, "a b", NULL)));
    assert_true(exists("a b/made"));

    OK(chdir("later"));
    assert_ends_well(GOT(cti_launchApp(ARGV(job), -1, -1, NULL, NULL, NULL)));
    assert_true(exists(here("later/made")));
}

TEST(arguments_arrive_as_given)
{
    struct job *job = plan(1, 1, "@rank exec printf [%s] '' 'a b' '$HOME;*' '\"' ''");
    GOT(try_held(job, (const char *[]){NULL}));
    release(job);
    assert_ends_well(job->app);
    assert_contains(read_file(job->output), "[][a b][$HOME;*][\"][]");
}

TEST(environment_is_inherited_and_added_to)
{
    cti_current_wlm();
    setenv("INHERITED", "from the tool", 1);
    setenv("REPLACED", "old", 1);
    struct job *job = plan(1, 1, text("%s @rank inspect", ask_launcher("echo \"$inheriting\"")));
    GOT(try_held(job, LIST("REPLACED=new", "EMPTY=", "ODD=a=b, c")));
    release(job);
    char *found = shell("cat %s/found.*; echo", job->marks);
    assert_contains(found, "variable INHERITED=from the tool\n");
    assert_contains(found, "variable REPLACED=new\n");
    assert_lacks(found, "variable REPLACED=old\n");
    assert_contains(found, "variable EMPTY=\n");
    assert_contains(found, "variable ODD=a=b, c\n");
    assert_string_equal(getenv("REPLACED"), "old");
}

TEST(preloads_of_the_tool_and_of_the_call)
{
    char *tools = program("value1/lib/libinner.so.1"), *calls = program("libearly.so");
    struct job *job = plan(1, 1, "@rank inspect");
    setenv("LD_PRELOAD", tools, 1);
    GOT(try_held(job, LIST(text("LD_PRELOAD=%s", calls))));
    unsetenv("LD_PRELOAD");

    assert_lacks(read_file(text("/proc/%d/maps", find_process("cti-agent"))), "libinner");
    on_nodes(job, "if grep -E 'libinner|libearly' /proc/$DAEMON/maps; then false; fi");
    release(job);
    char *found = shell("cat %s/found.* | tr : ' '; echo", job->marks);
    assert_contains(found, text("variable LD_PRELOAD=%s %s\n", tools, calls));
    assert_contains(found, "variable EARLY_RAN=yes\n");
}

TEST(whole_command_line)
{
    struct job *job = plan(2, 1, "@rank");
    GOT(try_command(job, CTI_HOLD_PROGRAM, NULL));
    release(job);
    assert_true_table(job);
}
