#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <string.h>

#include "cli/demangle.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/report/report.h"
#include "cli/report/tree.h"
#include "cli/run/verdict.h"
#include "cli/shared/signals.h"

static void durations(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double seconds;
    } good[] = {{"90", 90},    {"1.5s", 1.5}, {".5", 0.5},       {"2m", 120},    {"1h", 3600},
                {"1d", 86400}, {"0", 0},      {"1:02:03", 3723}, {"90:00", 5400}};
    static const char *const bad[] = {"",   "s",  ".",    "-1",  "1x",   "1ss",        "inf",  " 1",
                                      "1:", ":1", "1:60", "1:2", "1e99", "1:00:00:00", "1:00s"};
    double seconds;

    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_int_equal(parse_duration(good[i].text, &seconds), 0);
        assert_true(seconds == good[i].seconds);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(parse_duration(bad[i], &seconds), -1);
}

static void signals(void **state)
{
    (void)state;
    static const char *const bad[] = {"", "0", "-9", "65", "SIG", "TERMS"};
    int signal;

    for (int number = 1; number <= SIGRTMAX; number++) {
        assert_int_equal(parse_signal(signal_name(number).text, &signal), 0);
        assert_int_equal(signal, number);
    }
    assert_true(parse_signal("usr1", &signal) == 0 && signal == SIGUSR1);
    assert_true(parse_signal("9", &signal) == 0 && signal == SIGKILL);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(parse_signal(bad[i], &signal), -1);
}

static void names_as_written(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {{"_ZN4mesh4stepEi", "mesh::step"},
                                           {"_ZN4mesh4stepEi.cold", "mesh::step"},
                                           {"_Z3maxIiET_S0_S0_", "max<int>"},
                                           {"_Znonsense", "_Znonsense"},
                                           {"__ocean_MOD_step", "ocean::step"},
                                           {"solve.constprop.0", "solve"},
                                           {"main._omp_fn.0", "main._omp_fn.0"},
                                           {"memcpy@@GLIBC_2.14", "memcpy"},
                                           {"PMPI_Recv", "MPI_Recv"},
                                           {"pshmem_quiet", "shmem_quiet"}};

    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        AUTO_FREE char *name = source_name(pairs[i][0]);
        assert_string_equal(name, pairs[i][1]);
    }
}

static void control_characters_are_spelled_out(void **state)
{
    (void)state;
    AUTO_FREE char *text = printable("é\033[2J\xc2\x9b\t\n", "\t");
    assert_string_equal(text, "é\\x1b[2J\\x9b\t\\x0a");
}

/* Each rank has one random stack, so the groups and the ends of the tree must part the ranks. */
static void merging_loses_and_repeats_no_rank(void **state)
{
    (void)state;
    unsigned seed = 1;

    for (int round = 0; round < 200; round++) {
        int ranks = 1 + rand_r(&seed) % 40;
        json_auto_t *stacks = json_array();
        for (int rank = 0; rank < ranks; rank++) {
            json_t *stack = json_pack("{s:o}", "ranks", json_sprintf("%d", rank));
            json_t *frames = array_at(stack, "frames");
            for (int depth = rand_r(&seed) % 7; depth > 0; depth--)
                json_array_append_new(
                    frames, json_pack("{s:s}", "function", rand_r(&seed) % 3 ? "a" : "b"));
            json_array_append_new(stacks, stack);
        }
        json_auto_t *groups = merge_stacks(stacks);
        AUTO_TREE struct tree tree = tree_build(groups, NULL);
        AUTO_RANGESET struct rangeset seen = {0};
        size_t ends = 0;

        JSON_FOREACH (group, groups) {
            AUTO_RANGESET struct rangeset members = ranks_of(group);
            assert_false(rangeset_overlaps(&seen, &members));
            rangeset_unite(&seen, &members);
            RANGESET_FOREACH (rank, &members)
                assert_true(
                    json_equal(json_object_get(json_array_get(stacks, (size_t)rank), "frames"),
                               json_object_get(group, "frames")));
        }
        assert_int_equal(rangeset_size(&seen), ranks);
        for (size_t i = 0; i < tree.count; i++)
            ends += tree.branches[i]->ends_stack;
        assert_int_equal(ends, json_array_size(groups));
    }
}

/* Gives "OUTCOME CAUSE:RANKS..." for a job of four ranks on two nodes that ended at time 10.
 * NOTICES is JSON with ' for ". */
static void assert_verdict(const char *notices, int status, const char *expected)
{
    struct job job = {.id = "1.0",
                      .rank_count = 4,
                      .hosts = (char *[]){"n1", "n2", NULL},
                      .processes = (cti_process_t[]){{0, 10}, {0, 11}, {1, 12}, {1, 13}}};
    AUTO_FREE char *text = xformat("[%s]", notices);

    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_auto_t *parsed = json_loads(text, 0, NULL);
    assert_non_null(parsed);
    json_auto_t *report = reach_verdict(&job, &(struct evidence){.notices = parsed,
                                                                 .now = 10,
                                                                 .is_final = status >= 0,
                                                                 .job_succeeded = !status,
                                                                 .launcher_status = status});
    char found[200];
    int length = sprintf(found, "%s", text_of(report, "outcome"));
    JSON_FOREACH (failure, json_object_get(report, "failures"))
        length +=
            sprintf(found + length, " %s:%s", text_of(failure, "cause"), text_of(failure, "ranks"));
    assert_string_equal(found, expected);
}

#define IN(call) "'stacks':[{'frames':[{'function':'" call "','cut':true}]}]"

static void consequences_are_not_blamed(void **state)
{
    (void)state;
    assert_verdict("{'event':'exit','code':3,'ranks':'1'},"
                   "{'event':'exit','code':1,'ranks':'0'," IN(
                       "MPI_Barrier") "},"
                                      "{'event':'crash','signal':11,'prompted':true,'ranks':'2'},"
                                      "{'event':'killed','signal':9,'ranks':'3'}",
                   3, "failure exit:1");
    assert_verdict(
        "{'event':'exit','code':1,'ranks':'0'," IN(
            "MPI_Barrier") "},"
                           "{'event':'killed','signal':9,'ranks':'2'," IN("MPI_Abort") "}",
        9, "failure exit:2");
    assert_verdict("{'event':'killed','signal':9,'ranks':'0-3'}", 137, "signal");
}

static void separate_failures_keep_their_order(void **state)
{
    (void)state;
    assert_verdict(
        "{'event':'exit','code':3,'ranks':'3'}, {'event':'crash','signal':6,'ranks':'0'},"
        "{'event':'exit','code':3,'ranks':'1'}",
        3, "crash exit:1,3 abort:0");
}

static void a_child_matters_only_if_its_rank_follows(void **state)
{
    (void)state;
#define CHILD "{'event':'crash','signal':11,'child':true,'ranks':'1','time':-100},"
    assert_verdict(CHILD "{'event':'exit','code':0,'ranks':'0-3','time':-99}", 0, "success");
    assert_verdict(CHILD "{'event':'exit','code':1,'ranks':'1','time':-99}", 1, "crash fault:1");
    assert_verdict(CHILD "{'event':'exit','code':1,'ranks':'1','time':9}", 1, "failure exit:1");
}

#define WITH_MPI "'stacks':[{'uses_mpi':true}]"
#define LEFT "{'event':'exit','code':0,'ranks':'1'," WITH_MPI "},"
#define HIDDEN                                                             \
    "{'event':'crash','signal':11,'child':true,'ranks':'1'," WITH_MPI "}," \
    "{'event':'exit','code':0,'ranks':'1'},"
#define STRANDED "{'event':'killed','signal':9,'ranks':'0,2-3'," WITH_MPI "}"

static void leaving_mpi_is_a_failure_only_if_others_needed_it(void **state)
{
    (void)state;
    assert_verdict(LEFT STRANDED, 9, "failure exit:1");
    assert_verdict(LEFT "{'event':'exit','code':0,'ranks':'0,2-3'," WITH_MPI "}", 0, "success");
    assert_verdict(LEFT "{'event':'killed','signal':9,'ranks':'0,2-3'}", 137, "signal");
    assert_verdict(LEFT "{'event':'signalled','signal':1,'ranks':'0'," WITH_MPI "},"
                        "{'event':'exit','code':0,'ranks':'0,2-3'}",
                   0, "success");
    assert_verdict(HIDDEN STRANDED, 9, "crash fault:1");
    assert_verdict(HIDDEN STRANDED, -1, "signal"); /* the job still runs */
    assert_verdict(HIDDEN "{'event':'exit','code':3,'ranks':'2'}", 3, "failure exit:2");
}

static void an_abort_with_code_0_leaves_the_status_to_the_launcher(void **state)
{
    (void)state;
    json_auto_t *aborted =
        json_pack("{s:[{s:b, s:i}]}", "failures", "aborted_job", true, "exit_code", 0);
    json_auto_t *left = json_pack("{s:[{s:i}]}", "failures", "exit_code", 0);

    assert_int_equal(status_of_first_failure(aborted), 0);
    assert_int_equal(status_of_first_failure(left), 1);
}

static void notices_of_children_are_bounded(void **state)
{
    (void)state;
    json_auto_t *notices =
        json_pack("[{sssssb},{sssssb},{ssss}]", "event", "crash", "ranks", "0", "child", true,
                  "event", "killed", "ranks", "0-1", "child", true, "event", "exit", "ranks", "2");
    struct evidence evidence = {.notices = notices};

    for (int i = 0; i < 10000; i++) {
        json_array_append_new(
            notices, json_pack("{sssssb}", "event", "killed", "ranks", "0", "child", true));
        evidence_thin(&evidence, 3);
        assert_in_range(json_array_size(notices), 4, 64);
    }
    assert_string_equal(text_of(json_array_get(notices, 0), "event"), "crash");
    assert_string_equal(text_of(json_array_get(notices, 1), "ranks"), "1");
    assert_string_equal(text_of(json_array_get(notices, 2), "event"), "exit");
}

static void rows_stand_for_every_frame(void **state)
{
    (void)state;
    unsigned seed = 1;

    for (int round = 0; round < 500; round++) {
        json_auto_t *frames = json_array(), *unfolded = json_array();
        for (int depth = rand_r(&seed) % 60, cycle = 1 + round % 5; depth > 0; depth--)
            json_array_append_new(
                frames, json_pack("{s:o}", "function",
                                  json_sprintf("%d", rand_r(&seed) % 20 ? depth % cycle : 0)));
        AUTO_ROWS struct rows rows = rows_of(frames, INNERMOST_FIRST);
        for (size_t i = 0; i < rows.count; i++) {
            struct repeat repeat = rows.rows[i].repeat;
            assert_int_equal(rows.rows[i].depth, json_array_size(unfolded));
            json_array_append_new(unfolded, json_deep_copy(rows.rows[i].frame));
            for (size_t j = repeat.rows; j < repeat.rows * repeat.times; j++)
                json_array_append(
                    unfolded, json_array_get(unfolded, json_array_size(unfolded) - repeat.rows));
        }
        assert_true(json_equal(frames, unfolded));
    }
}

static void a_node_is_blamed_only_if_it_went_first(void **state)
{
    (void)state;
#define LOST "{'event':'missing','absent':true,'lost':true,'reason':'','time':5,"
    assert_verdict(LOST "'ranks':'2-3'}, {'event':'killed','signal':9,'ranks':'0-1','time':9}", 1,
                   "failure node_lost:2-3");
    assert_verdict(LOST "'ranks':'2-3'}, {'event':'killed','signal':9,'ranks':'0-1','time':5}", 1,
                   "signal");
    assert_verdict(LOST "'ranks':'0-3'}", 1, "failure");
    assert_verdict(LOST "'ranks':'2-3'}", 0, "success");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations),
        cmocka_unit_test(signals),
        cmocka_unit_test(names_as_written),
        cmocka_unit_test(control_characters_are_spelled_out),
        cmocka_unit_test(merging_loses_and_repeats_no_rank),
        cmocka_unit_test(consequences_are_not_blamed),
        cmocka_unit_test(separate_failures_keep_their_order),
        cmocka_unit_test(a_child_matters_only_if_its_rank_follows),
        cmocka_unit_test(leaving_mpi_is_a_failure_only_if_others_needed_it),
        cmocka_unit_test(an_abort_with_code_0_leaves_the_status_to_the_launcher),
        cmocka_unit_test(notices_of_children_are_bounded),
        cmocka_unit_test(rows_stand_for_every_frame),
        cmocka_unit_test(a_node_is_blamed_only_if_it_went_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
