#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "common/files.h"
#include "common/hostlist.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/wlm/pals/arguments.h"
#include "frontend/wlm/pals/pals.h"
#include "frontend/wlm/pals/status.h"

static void assert_becomes(const char *given, bool aprun, const char *wanted)
{
    AUTO_STRV char **words = strv_split(given, " ");
    AUTO_LINE struct pals_line line = pals_line_parse(words, aprun);

    pals_line_preload(&line, "g");
    AUTO_STRV char **result = pals_line_words(&line, NULL);
    AUTO_FREE char *text = strv_join(result, " ");
    assert_string_equal(text, wanted);
}

static void preload_goes_after_each_programs_options(void **state)
{
    (void)state;
    assert_becomes("-n 2 -l a -n 3", false, "-n 2 -l --env LD_PRELOAD=g a -n 3");
    assert_becomes("-n2 --np=2 --no-vni -ppn 1 --envnone a", false,
                   "-n2 --np=2 --no-vni -ppn 1 --envnone --env LD_PRELOAD=g a");
    assert_becomes("-b -l hosts -N 2 a", true, "-b -l hosts -N 2 -e LD_PRELOAD=g a");
    assert_becomes("--env=LD_PRELOAD=x a : b : -env LD_PRELOAD=y c", false,
                   "--env=LD_PRELOAD=x --env LD_PRELOAD=g:x a : --env LD_PRELOAD=g:x b : "
                   "-env LD_PRELOAD=y --env LD_PRELOAD=g:y c");
    assert_becomes("", false, "--env LD_PRELOAD=g");
}

static void applications_are_read(void **state)
{
    (void)state;
    AUTO_APPLICATIONS struct pals_applications list = {0};

    pals_parse_applications(
        &list,
        "JobID: none\nAPID: a\n  User: 0\n  State: running\n"
        "APID: b\r\n  User: ann (7)\r\n  JobID: 12.pbs\r\n  Power State: off\r\n"
        "APID: c\n\nState: exited",
        7, "ann");
    assert_int_equal(list.count, 3);
    assert_true(list.all[0].foreign && !list.all[1].foreign && !list.all[2].foreign);
    assert_true(!list.all[0].over && !list.all[1].over && list.all[2].over);
    assert_string_equal(list.all[1].apid, "b");
    assert_string_equal(list.all[1].batch_job, "12.pbs");
}

static void rows_are_read(void **state)
{
    (void)state;
    struct pals_row row;
    char line[] = " x1.hsn  /a b/c 2   314 \r";

    assert_true(pals_parse_row(line, &row));
    assert_string_equal(row.host, "x1.hsn");
    assert_string_equal(row.program, "/a b/c 2");
    assert_int_equal(row.pid, 314);
    for (char *const *bad = STRV("HOST EXECUTABLE PID", "x a 0", "x a -1", "x 5", "x", ""); *bad;
         bad++) {
        AUTO_FREE char *copy = xstrdup(*bad);
        assert_false(pals_parse_row(copy, &row));
    }
}

static void pbs_attributes_are_read(void **state)
{
    (void)state;
    static const char TEXT[] = "Job Id: 12.pbs\n    resources_used.walltime = 00:01:05\n"
                               "    exec_host = a/0*64+b\n\tc/0*64+a/1\n"
                               "    Resource_List.walltime = 100:00:00\n";
    AUTO_STRV char **hosts = pbs_hosts(TEXT);
    AUTO_FREE char *list = strv_join(hosts, ",");

    assert_string_equal(list, "a,bc");
    assert_true(pbs_seconds(TEXT, "resources_used.walltime", -1) == 65);
    assert_true(pbs_seconds(TEXT, "Resource_List.walltime", -1) == 360000);
    assert_true(pbs_seconds(TEXT, "walltime", -1) == -1);
    assert_true(pbs_same_job("12", "12.pbs") && !pbs_same_job("12", "123.pbs"));
}

static void sweep_many_hosts(void *directory)
{
    AUTO_FREE char *path = xformat("PATH=%s:/usr/bin:/bin", (char *)directory);
    AUTO_STRV char **hosts = NULL;

    hostlist_expand(&hosts, "x1000c0s0b0n[00001-10000].hsn.test");
    pals_remove(hosts, STRV("/absent"), STRV(path));
}

/* Their names are more than the 128 KiB that Linux allows one argument. */
static void ten_thousand_hosts_reach_the_launcher(void **state)
{
    (void)state;
    static const char SCRIPT[] = "#!/bin/sh\ngrep -c hsn \"$2\" >\"$0.count\"\n";
    char directory[] = "/tmp/pals.XXXXXX";

    assert_non_null(mkdtemp(directory));
    AUTO_FREE char *launcher = path_from(directory, "mpiexec");
    AUTO_FREE char *result = path_from(directory, "mpiexec.count");
    assert_int_equal(file_replace(launcher, SCRIPT, strlen(SCRIPT), S_IRWXU), 0);
    loop_run(sweep_many_hosts, directory);
    AUTO_FREE char *count = file_read(result, NULL);
    file_remove_tree(directory);
    assert_string_equal(count ? count : "", "10000\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(preload_goes_after_each_programs_options),
        cmocka_unit_test(applications_are_read),
        cmocka_unit_test(rows_are_read),
        cmocka_unit_test(ten_thousand_hosts_reach_the_launcher),
        cmocka_unit_test(pbs_attributes_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
