/* The gate beside PALS's own barrier, with faults put into that by the stand-in. */
#include "pals.h"

#define FAULTS "FAKEPALS_LATE=0", "FAKEPALS_PRESTOP=1", "FAKEPALS_ESCAPE=2", "FAKEPALS_SKIP=3"

static const char *const STOPS[] = {"FAKEPALS_STOP=ctor", "FAKEPALS_STOP=init",
                                    "FAKEPALS_STOP=exec", "FAKEPALS_STOP=preload"};

/* One of the stand-in's programs, which leave their marks in the directory that they run in. */
static struct job *plan_program(int nodes, int per_node, const char *kind, const char *wrapper)
{
    char *marks = GOT(mkdtemp(here("marksXXXXXX")));
    struct job *job =
        plan(nodes, per_node,
             text("--wdir %s %s %s/test/program_%s", marks, wrapper, need_standin(), kind));
    job->marks = marks;
    return job;
}

static void assert_ends_well(const struct job *job)
{
    assert_int_equal(finish(job), 0);
    assert_int_equal(marked(job, "done"), job->ranks);
}

/* One gdb for each rank. `upto` copies its output as far as a line that matches. */
static const char DEBUG_OVER_MI[] =
    "upto() {\n"
    "  while read -r line; do printf '%s\\n' \"$line\"; case $line in $1) return;; esac; done <&4\n"
    "  exit 1\n"
    "}\n"
    "say() { printf '%s\\n' \"$@\" >&3; }\n"
    "stack() { say '1-interpreter-exec console \"info stack\"'; upto '1^done'; }\n"
    "debug() {\n"
    "  mkfifo in$1 out$1\n"
    "  gdb -nx -q -readnever -i=mi -iex 'set mi-async on' -iex 'set debuginfod enabled off' \\\n"
    "    <in$1 >out$1 2>&1 &\n"
    "  exec 3>in$1 4<out$1\n"
    "  say \"-target-attach $1\"; upto '?stopped*'; stack\n"
    "  say '-break-insert main' -exec-continue; upto '?running*'\n"
    "  until grep -q '^State:.S' /proc/$1/status; do sleep 0.02; done\n"
    "  say -exec-interrupt; upto '?stopped*'; stack\n"
    "  say -exec-continue; upto '?running*'\n"
    "  : >\"$HERE/ready.$FIRST.$1\"\n"
    "  upto '?stopped*'\n"
    "  say -break-delete 2-target-detach; upto '2^done'; say -gdb-exit; wait\n"
    "}\n"
    "for pid in $PIDS; do debug $pid >\"$HERE/said.$FIRST.$pid\" & done; wait";

static void debug_every_rank(const char *stop)
{
    const char *size = getenv("SUITE_FULL_SIZE");
    struct job *job = plan_program(size ? 4 : 2, size ? 8 : 2, "pmi", "");
    GOT(try_held(job, LIST(stop, FAULTS)));
    start_script(job, new_manifest(job), DEBUG_OVER_MI);
    EVENTUALLY(count_files("ready.*") == job->ranks);
    assert_held(job);
    OK(cti_releaseAppBarrier(job->app));
    assert_ends_well(job);

    char *said = shell("cat said.*");
    assert_int_equal(count_in(said, "~\"#0 "), 2 * job->ranks);
    assert_int_equal(count_in(said, "func=\"main\",args="), job->ranks);
    assert_int_equal(count_in(said, "reason=\"breakpoint-hit\""), job->ranks);
    assert_lacks(said, "SIGSTOP");
    for (char **line = keep_list(strv_split(said, "\n")); *line; line++)
        if (strncmp(*line, "~\"#", 3) == 0)
            assert_lacks(*line, "main");
}

TEST(gdb_on_every_rank_with_the_stop_in_a_constructor)
{
    debug_every_rank(STOPS[0]);
}

TEST(gdb_on_every_rank_with_the_stop_in_init)
{
    debug_every_rank(STOPS[1]);
}

TEST(gdb_on_every_rank_with_the_stop_at_exec)
{
    debug_every_rank(STOPS[2]);
}

TEST(gdb_on_every_rank_with_the_stop_in_a_preload)
{
    debug_every_rank(STOPS[3]);
}

static void hold_under_every_stop(const char *kind, const char *wrapper)
{
    for (size_t i = 0; i < COUNT_OF(STOPS); i++) {
        struct job *job = plan_program(2, 2, kind, wrapper);
        GOT(try_held(job, LIST(STOPS[i], FAULTS)));
        release(job);
        assert_ends_well(job);
    }
}

TEST(static_program)
{
    hold_under_every_stop("static", "");
}

TEST(program_that_a_script_forks)
{
    write_script("wrap", "\"$@\"; exit");
    hold_under_every_stop("pmi", here("wrap"));
}

TEST(breakpoint_that_waits_for_the_ranks)
{
    struct job *job = plan_program(2, 2, "pmi", "");
    GOT(try_held(job, LIST("FAKEPALS_BREAK=arrived", "FAKEPALS_STOP=preload")));
    release(job);
    assert_ends_well(job);
}

/* MPIR arms PALS's barrier for these too. */
TEST(job_that_is_not_held)
{
    for (size_t i = 0; i < COUNT_OF(STOPS); i++) {
        struct job *job = plan_program(2, 2, "pmi", "");
        GOT(try_running(job, LIST(STOPS[i], FAULTS)));
        assert_ends_well(job);
    }
}

/* There each rank has a tracer when it stops. */
TEST(under_the_cti_command)
{
    write_script("wrap", "exec \"$@\"");
    for (size_t i = 0; i < COUNT_OF(STOPS); i++) {
        struct job *job = plan_program(2, 2, "pmi", here("wrap"));
        char **command = strv_copy(
            STRV("env", STOPS[i], FAULTS, text("%s/bin/cti", getenv("prefix")), "run", "mpiexec"));
        strv_extend(&command, job->argv);
        job->launcher = start_child(keep_list(command), job->output);
        assert_ends_well(job);
    }
}

TEST(job_that_is_given_up_before_its_stop)
{
    struct job *job = plan_program(2, 1, "pmi", "");
    GOT(try_held(job, LIST(STOPS[1], "FAKEPALS_LATE=1", "FAKEPALS_LATE_MS=500")));
    OK(cti_releaseApp(job->app));
    EVENTUALLY(marked(job, "done") == job->ranks);
}

TEST(other_stops_are_left_alone)
{
    char *library = text("LD_PRELOAD=%s/lib/libpals.so", need_standin());
    struct job *job = plan(1, 1, "@rank exec sh -c 'kill -STOP $$; : >went-on'");
    GOT(try_held(job, LIST(library)));
    release(job);
    on_nodes(job, "until grep -q '^State:.T' /proc/$PIDS/status; do sleep 0.02; done; sleep 0.5");
#ifdef __x86_64__
    assert_false(exists("went-on"));
#endif
    OK(cti_killApp(job->app, SIGCONT));
    assert_int_equal(finish(job), 0);
}
