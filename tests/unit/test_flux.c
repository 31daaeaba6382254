/* The files in flux/, and the short texts here, are what flux-core 0.88.0 printed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "common/files.h"
#include "common/strv.h"
#include "frontend/wlm/flux/arguments.h"
#include "frontend/wlm/flux/output.h"

static char *recorded(const char *name)
{
    AUTO_FREE char *path = xformat(RECORDINGS "/%s", name);
    char *text = file_read(path, NULL);

    assert_non_null(text);
    return text;
}

static void read_record(struct flux_record *record, const char *name)
{
    AUTO_FREE char *line = recorded(name);
    assert_int_equal(flux_parse_record(record, line), 0);
}

static void assert_nodes(const struct flux_record *record, const char *brokers, const char *hosts)
{
    AUTO_FREE char *numbers = rangeset_format(&record->brokers);
    AUTO_FREE char *names = strv_join(record->hosts, " ");

    assert_string_equal(numbers, brokers);
    assert_string_equal(names, hosts);
}

static void running_jobs(void **state)
{
    (void)state;
    AUTO_RECORD struct flux_record record = {0};

    read_record(&record, "running.json");
    assert_int_equal(record.number, 50029658112);
    assert_string_equal(record.id, "f2KDx5MH");
    assert_string_equal(record.name, "sh");
    assert_int_equal(record.user, 2001);
    assert_int_equal(record.phase, FLUX_RUNNING);
    assert_true(record.expiration == 0);
    assert_null(record.uri);
    assert_nodes(&record, "0-1", "n1 n2");

    read_record(&record, "one-node.json");
    assert_nodes(&record, "2", "n3");
    assert_int_equal((int64_t)record.expiration, 1798885763);

    read_record(&record, "instance.json");
    assert_string_equal(record.id, "f6VBirwR");
    assert_string_equal(record.uri, "ssh://n1/tmp/flux-KBdkXi/local-0");
}

static void jobs_that_do_not_run(void **state)
{
    (void)state;
    static const char *const ENDINGS[][2] = {
        {"cancelled.json", "exception cancel"},
        {"completed.json", "completed"},
        {"impossible.json",
         "exception alloc: unsatisfiable request: need 8 exclusive node(s), only 4 eligible"}};
    AUTO_RECORD struct flux_record record = {0};

    read_record(&record, "pending.json");
    assert_int_equal(record.phase, FLUX_PENDING);
    assert_int_equal(record.brokers.count, 0);
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        read_record(&record, ENDINGS[i][0]);
        assert_int_equal(record.phase, FLUX_OVER);
        assert_string_equal(record.outcome, ENDINGS[i][1]);
    }
}

static void damaged_records(void **state)
{
    (void)state;
    AUTO_RECORD struct flux_record record = {0};
    AUTO_FREE char *line = recorded("running.json");

    strstr(line, "n[1-2]")[4] = '3';
    assert_int_equal(flux_parse_record(&record, line), -1);
    assert_non_null(strstr(error_text(), "n[1-3]"));
    for (size_t length = strlen(line) - 1; length-- > 0;) {
        line[length] = 0;
        assert_int_equal(flux_parse_record(&record, line), -1);
    }
}

static void jobspecs_and_logs(void **state)
{
    (void)state;
    AUTO_FREE char *batch = recorded("batch-jobspec.json"), *plain = recorded("jobspec.json");
    AUTO_FREE char *log = recorded("exec-eventlog.json");

    assert_true(flux_starts_instance(batch));
    assert_false(flux_starts_instance(plain));
    assert_false(flux_starts_instance(""));
    assert_true(flux_log_has(log, "shell.task-exit"));
    assert_false(flux_log_has(log, "Exited"));
}

static void assert_processes(const char *text, const char *expected)
{
    AUTO_FREE char *copy = xstrdup(text);
    AUTO_STRV char **found = NULL;
    char *rest = copy;
    pid_t pid;

    for (const char *host; (host = flux_next_process(&rest, &pid));)
        strv_addf(&found, "%d@%s", pid, host);
    AUTO_FREE char *joined = strv_join(found, " ");
    assert_string_equal(joined, expected);
}

static void processes_and_labels(void **state)
{
    (void)state;
    AUTO_RANGESET struct rangeset brokers = {0};

    assert_processes("n1:180,n2:107,n1:182,n2:108\n", "180@n1 107@n2 182@n1 108@n2");
    assert_processes("\n", "");
    assert_processes("n1:0\n", "");
    assert_processes("n1:-1\n", "");
    flux_parse_labels(&brokers, "1: \n0: \n");
    AUTO_FREE char *numbers = rangeset_format(&brokers);
    assert_string_equal(numbers, "0-1");
}

static void assert_arguments(const char *given, bool whole, const char *preload, const char *gate,
                             const char *expected)
{
    AUTO_STRV char **words = strv_split(given, " ");
    AUTO_STRV char **result = flux_run_arguments(words, whole, preload, gate, "m");
    AUTO_FREE char *joined = strv_join(result, " ");

    assert_string_equal(joined, expected);
}

#define RUN "run --setopt=stop-tasks-in-exec --setattr=user.cti=m "
#define GATE "--env=LD_PRELOAD=/g:$LD_PRELOAD --env=CTI_GATE "

static void arguments_of_run(void **state)
{
    (void)state;
    assert_arguments("-N2 a.out", false, "", NULL, RUN "-N2 a.out");
    assert_arguments("--parent run a.out", true, "/$LIB/x.so", NULL,
                     "--parent " RUN "--env=LD_PRELOAD=/$$LIB/x.so a.out");
    assert_arguments("-N 2 a.out --env=x", false, "", "/g", RUN GATE "-N 2 a.out --env=x");
    assert_arguments("-lvN 2 --quiet --env-remove * -x a.out --env=x", false, "", "/g",
                     RUN "-lvN 2 --quiet --env-remove * " GATE "-x a.out --env=x");
    assert_arguments("--cwd /tmp --env=-* -- --env", false, "", "/g",
                     RUN "--cwd /tmp --env=-* " GATE "-- --env");
    assert_arguments("submit a.out", true, "", NULL, "");
    assert_arguments("--parent", true, "", NULL, "");
    assert_arguments("run", true, "", NULL, "");
}

static void arguments_of_attach(void **state)
{
    (void)state;
    assert_string_equal(flux_attached_job(STRV("flux-job", "attach", "--label-io", "ƒmouJ1V")),
                        "ƒmouJ1V");
    assert_string_equal(flux_attached_job(STRV("job", "attach", "-w", "clean", "-l", "12")), "12");
    assert_null(flux_attached_job(STRV("flux-job", "hostpids", "12")));
    assert_null(flux_attached_job(STRV("flux-job", "attach", "-w")));
    assert_null(flux_attached_job(NULL));
    assert_true(flux_is_submitting(STRV("python3", "/x/py-runner.py", "/x/flux-run.py", "true")));
    assert_false(flux_is_submitting(STRV("flux-job", "attach", "12")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(running_jobs),         cmocka_unit_test(jobs_that_do_not_run),
        cmocka_unit_test(damaged_records),      cmocka_unit_test(jobspecs_and_logs),
        cmocka_unit_test(processes_and_labels), cmocka_unit_test(arguments_of_run),
        cmocka_unit_test(arguments_of_attach)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
