/* The six promises: arrived, held, released, any program, no trace, free for tools. */
#include "suite.h"

/* A tool finds the real program at once, and release lets those same processes into main. */
static void assert_holds(struct job *job, const char *name)
{
    char *programs = on_nodes(job, "for pid in $PIDS; do readlink /proc/$pid/exe; done");
    assert_int_equal(count_in(programs, text("/%s\n", name)), job->ranks);
    release(job);
    assert_true_table(job);
    assert_unharmed(job);
}

static void disturb_then_release(struct job *job, const char *commands)
{
    on_nodes(job, commands);
    release(job);
    assert_unharmed(job);
}

TEST(any_size)
{
    assert_holds(held(1, 1, "@rank"), "rank");
    assert_holds(held(4, 8, "@rank"), "rank");
}

TEST(system_program)
{
    struct job *job = held(1, 1, "touch ran");
    allow_time();
    assert_false(exists("ran"));
    OK(cti_releaseAppBarrier(job->app));
    assert_int_equal(finish(job), 0);
    assert_true(exists("ran"));
}

TEST(launch_waits_for_a_slow_rank)
{
    struct job *job = plan(2, 2, "@rank-early");
    double start = now();
    GOT(try_held(job, LIST("EARLY=slow")));
    assert_true(now() - start >= 0.5);
    OK(cti_releaseAppBarrier(job->app));
    await_main(job);
}

TEST(second_release_fails)
{
    struct job *job = held(1, 1, "@rank");
    release(job);
    assert_int_equal(cti_releaseAppBarrier(job->app), 1);
    assert_unharmed(job);
}

TEST(stray_signals_release_nothing)
{
    struct job *job = held(2, 2, "@rank");
    OK(cti_killApp(job->app, SIGCONT));
    OK(cti_killApp(job->app, SIGWINCH));
    disturb_then_release(job, "kill -CONT $PIDS; kill -STOP $PIDS; kill -CONT $PIDS");
}

TEST(a_tracer_that_resumes_and_leaves_releases_nothing)
{
    disturb_then_release(held(2, 2, "@rank"), "probe resume; probe resume");
}

TEST(held_rank_has_no_tracer)
{
    struct job *job = held(2, 2, "@rank");
    char *states = on_nodes(job, "for pid in $PIDS; do cat /proc/$pid/status; done");
    assert_int_equal(count_in(states, "TracerPid:\t0\n"), job->ranks);
}

TEST(release_reaches_stopped_ranks)
{
    struct job *job = held(2, 2, "@rank");
    on_nodes(job,
             "kill -STOP $PIDS\n"
             "for pid in $PIDS; do until grep -q '^State:.T' /proc/$pid/status; do :; done; done");
    OK(cti_releaseAppBarrier(job->app));
    on_nodes(job, "kill -CONT $PIDS");
    await_main(job);
}

static void release_under_a_tracer(struct job *job)
{
    struct script tracer = start_script(job, new_manifest(job),
                                        "export HERE; probe pause ': >$HERE/paused.$FIRST\n"
                                        "until [ -e $HERE/resume ]; do sleep 0.02; done'");
    EVENTUALLY(count_files("paused.*") == job->nodes);
    OK(cti_releaseAppBarrier(job->app));
    assert_held(job);
    write_file("resume", "");
    finish_script(tracer);
    await_main(job);
}

TEST(release_reaches_traced_ranks)
{
    release_under_a_tracer(held(2, 2, "@rank"));
}

static void debug(struct job *job)
{
    struct script gdb = start_script(
        job, new_manifest(job),
        "gdb -nx -batch -iex 'set debuginfod enabled off' -iex 'set auto-solib-add off' -p $PIDS"
        " -ex backtrace -ex 'echo ---\\n' -ex 'break main' -ex \"shell : >$HERE/attached.$FIRST\""
        " -ex continue -ex 'delete' -ex detach");
    EVENTUALLY(count_files("attached.*") == job->nodes);
    on_nodes(job, "until grep -q '^State:.S' /proc/$PIDS/status; do sleep 0.02; done");
    assert_held(job);
    assert_int_equal(count_files(text("%s/[0-9]*", gdb.results)), 0);

    OK(cti_releaseAppBarrier(job->app));
    char *said = finish_script(gdb);
    assert_int_equal(count_in(said, "#0 "), job->ranks);
    assert_int_equal(count_in(said, "Breakpoint 1, main"), job->ranks);
    assert_lacks(said, " in main ");
    await_main(job);
    assert_unharmed(job);
}

TEST(gdb_continues_in_vain_then_stops_at_main)
{
    debug(held(1, 1, "@rank"));
}

TEST(under_taskset)
{
    assert_holds(held(2, 2, "taskset ffffffff @rank"), "rank");
}

TEST(under_env_i)
{
    assert_holds(held(2, 2, "env -i @rank"), "rank");
}

TEST(under_a_chain_of_wrappers)
{
    assert_holds(held(2, 1, "nice env -u LD_PRELOAD sh -c 'exec \"$@\"' sh @rank"), "rank");
}

TEST(without_the_callers_environment)
{
    char *options = ask_launcher("echo \"$without_environment\"");
    if (!*options)
        skip_because("the launcher always passes the environment on");
    setenv("KEPT_BACK", "1", 1);
    struct job *job = held(2, 2, text("%s @rank inspect", options));
    assert_holds(job, "rank");
    assert_lacks(shell("cat %s/found.*", job->marks), "KEPT_BACK");
}

TEST(script_runs_its_earlier_commands)
{
    write_script("wrap", "mktemp before.XXXXXX >/dev/null; exec \"$@\"");
    struct job *job = held(2, 2, "./wrap @rank");
    assert_int_equal(count_files("before.*"), job->ranks);
    assert_holds(job, "rank");
}

TEST(script_that_sets_its_own_preload)
{
    write_script("wrap", text("export LD_PRELOAD=%s; exec \"$@\"", program("libearly.so")));
    struct job *job = held(1, 1, "./wrap @rank inspect");
    assert_holds(job, "rank");
    assert_contains(shell("cat %s/found.*; echo", job->marks),
                    text("variable LD_PRELOAD=%s\n", program("libearly.so")));
}

TEST(asan_program)
{
    assert_holds(held(2, 1, "env -u ASAN_OPTIONS @rank-asan"), "rank-asan");
    assert_holds(held(1, 1, "@rank-asan"), "rank-asan");
}

TEST(static_program)
{
    need("static");
    struct job *job = held(2, 2, "@rank-static");
    on_nodes(job, "kill -CONT $PIDS; probe resume");
    assert_holds(job, "rank-static");
}

TEST(static_program_under_wrappers)
{
    need("static");
    write_script("wrap", "exec env -i \"$@\"");
    assert_holds(held(2, 1, "./wrap @rank-static"), "rank-static");
}

TEST(static_program_under_tracers)
{
    need("static");
    release_under_a_tracer(held(1, 2, "@rank-static"));
    OK(unlink("resume"));
    debug(held(1, 1, "@rank-static"));
}

/* What main found, less what differs between any two jobs. */
static char *found_by(struct job *job)
{
    return shell(
        "cd %s; grep -E '^(Threads|TracerPid|Sig(Blk|Ign|Cgt|Pnd)|ShdPnd|NoNewPrivs)' found.*\n"
        "grep -c ^descriptor found.*\n"
        "grep -E '^variable (CTI|LD_|ASAN|[^=]*=.*/(libexec/cti|cti-))' found.* |"
        " grep -v '^variable _=' | sort",
        job->marks);
}

static void assert_no_trace(const char *command)
{
    struct job *plain = start_by_hand(plan(1, 1, command)), *job = held(1, 1, command);
    release(job);
    assert_string_equal(found_by(job), found_by(plain));
    assert_int_equal(finish(plain), 0);
}

TEST(no_trace_after_release)
{
    assert_no_trace("@rank inspect");
}

TEST(no_trace_after_wrappers)
{
    write_script("wrap", "exec env \"$@\"");
    assert_no_trace("./wrap @rank inspect");
}

TEST(no_trace_in_a_static_rank)
{
    need("static");
    assert_no_trace("@rank-static inspect");
}

TEST(children_are_not_held)
{
    struct job *job = held(2, 1, "@rank exec sh -c 'mktemp child.XXXXXX; exec mktemp self.XXXXXX'");
    release(job);
    assert_int_equal(finish(job), 0);
    assert_int_equal(count_files("child.*"), job->ranks);
    assert_int_equal(count_files("self.*"), job->ranks);
}

TEST(first_process_is_held_on_request)
{
    struct job *job = plan(2, 1, "sh -c 'mktemp shell.XXXXXX; exec \"$@\"' sh @rank");
    GOT(try_command(job, CTI_HOLD_FIRST_PROCESS, NULL));
    allow_time();
    assert_int_equal(count_files("shell.*"), 0);
    release(job);
    assert_true_table(job);
}

TEST(script_without_exec)
{
    /* By another path than the script is given, so that only its text can tell. */
    shell("ln -s %s rank", program("rank"));
    write_script("piped", "shift; if true; then cat /dev/null | ./rank \"$@\"; fi\nsort /dev/null");
    assert_holds(held(1, 2, "./piped @rank"), "rank");
    write_script("named", "shift; mktemp before.XXXXXX; EXE=./rank\n\"$EXE\" \"$@\"\n[ $? = 0 ]");
    assert_holds(held(1, 2, "./named @rank"), "rank");
}

TEST(script_with_branches_and_commands_around_its_program)
{
    shell("ln -s %s rank; cp /bin/true prepare; cp /bin/cat filter", program("rank"));
    write_script("wrap", "shift; marks=$1\n"
                         "run() { ./rank \"$marks\" | ./filter; }\n"
                         "./prepare; n=$(expr 1 + 1)\n"
                         "if mkdir first 2>/dev/null; then run; else ./rank \"$marks\" other; fi\n"
                         "cat <<END\nall done\nEND\nlogger --no-act done; sleep 0");
    assert_holds(held(1, 2, "./wrap @rank"), "rank");
}

TEST(preload_that_links_mpi_does_not_make_a_rank)
{
    shell("cp %s libmpi.so.0", program("libearly.so"));
    write_script("wrap",
                 text("export LD_PRELOAD=%s; mkdir -p out; exec \"$@\"", here("libmpi.so.0")));
    assert_holds(held(1, 2, "./wrap @rank"), "rank");
}
