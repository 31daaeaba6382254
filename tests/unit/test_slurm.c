#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/strv.h"
#include "frontend/wlm/slurm/arguments.h"
#include "frontend/wlm/slurm/queue.h"

static void preload_goes_into_each_programs_export(void **state)
{
    (void)state;
    const char *cases[][3] = {
        {"-n 2 app", "", "-n 2 --export=ALL,LD_PRELOAD=G,CTI_GATE app"},
        {"-lN2 --overlap app --export=NONE", "",
         "-lN2 --overlap --export=ALL,LD_PRELOAD=G,CTI_GATE app --export=NONE"},
        {"--export NONE -- app", "", "--export NONE --export=LD_PRELOAD=G,CTI_GATE -- app"},
        {"--exp=A,LD_PRELOAD=u --wait 3 app", "",
         "--exp=A,LD_PRELOAD=u --wait 3 --export=A,LD_PRELOAD=G:u,CTI_GATE app"},
        {"--export=A='x,,none,y' app", "",
         "--export=A='x,,none,y' --export=A='x,,none,y',LD_PRELOAD=G,CTI_GATE app"},
        {"-K a : -uJ x b", "SLURM_EXPORT_ENV=NONE",
         "-K --export=LD_PRELOAD=G,CTI_GATE a : -uJ x --export=LD_PRELOAD=G,CTI_GATE b"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_STRV char **given = strv_split(cases[i][0], " ");
        AUTO_STRV char **changed = srun_add_preload(given, STRV(cases[i][1]), "G", true);
        AUTO_FREE char *text = strv_join(changed, " ");
        assert_string_equal(text, cases[i][2]);
    }
    assert_true(srun_joins_allocation(STRV("--jobid", "7", "app"), NULL));
    assert_false(srun_joins_allocation(STRV("app", "--jobid=7"), NULL));
}

static void allocations(void **state)
{
    (void)state;
    AUTO_QUEUE struct slurm_queue queue = {0};

    slurm_parse_allocations(&queue, "CLUSTER: one\n"
                                    "67043328|67043320_3|N/A|N/A|2001|RUNNING|1-02:03:04|\r\n"
                                    "\n"
                                    "11|10+1|10|1|2002|COMPLETING|UNLIMITED|\n"
                                    "12|12|N/A|N/A|2001|PENDING|4:05|");
    assert_int_equal(queue.allocation_count, 3);
    assert_int_equal(queue.allocations[0].leader, 67043328);
    assert_int_equal(queue.allocations[0].family, 67043320);
    assert_int_equal(queue.allocations[0].group, -1);
    assert_int_equal(queue.allocations[0].seconds_left, 93784);
    assert_int_equal(queue.allocations[1].leader, 10);
    assert_int_equal(queue.allocations[1].group, 1);
    assert_true(queue.allocations[1].over && queue.allocations[1].seconds_left < 0);
    assert_false(queue.allocations[2].over);
    assert_int_equal(queue.allocations[2].seconds_left, 245);
}

static void steps(void **state)
{
    (void)state;
    AUTO_QUEUE struct slurm_queue queue = {0};

    slurm_parse_steps(&queue, "9_3.batch|12|1|n1|2027-01-02T09:59:34|batch|\n"
                              "9_3.extern|12|1|n1|2027-01-02T09:59:34|extern|\n"
                              "9_3.1|12|2|n[1-2]|2027-01-02T09:59:34|cti-daemon|\n"
                              "9_3.0|12|3|n[1-2]|2027-01-02T09:59:34|a|b c|\n"
                              "3.2+1|3|1|n2|2027-01-02T09:59:34|sleep|\n"
                              "4.0|4|1|n");
    assert_int_equal(queue.step_count, 2);
    assert_string_equal(queue.steps[0].id, "9_3.0");
    assert_string_equal(queue.steps[0].name, "a|b c");
    assert_int_equal(queue.steps[0].job, 12);
    assert_string_equal(queue.steps[1].id, "3.2");
    assert_int_equal(queue.steps[1].step, 2);

    AUTO_FREE char *name = slurm_field("JobName=x Name=sh SrunHost:Pid=login:89", "Name");
    assert_string_equal(name, "sh");
    assert_null(slurm_field("JobName=x", "Name"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(preload_goes_into_each_programs_export),
        cmocka_unit_test(allocations),
        cmocka_unit_test(steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
