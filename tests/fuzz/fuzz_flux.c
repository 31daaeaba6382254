/* What Flux's commands print, and its command line with a word on each line. */
#include "frontend/wlm/flux/arguments.h"
#include "frontend/wlm/flux/output.h"
#include "fuzz.h"

void fuzz(struct input input)
{
    AUTO_RECORD struct flux_record record = {0};
    AUTO_RANGESET struct rangeset brokers = {0};
    AUTO_STRV char **words = strv_split(input.text, "\n");
    AUTO_FREE char *copy = xstrdup(input.text);
    pid_t pid;

    if (flux_parse_record(&record, input.text) == 0)
        REQUIRE(record.id && rangeset_size(&record.brokers) == strv_count(record.hosts));
    flux_starts_instance(input.text);
    flux_log_has(input.text, "start");
    flux_parse_labels(&brokers, input.text);
    for (char *rest = copy; flux_next_process(&rest, &pid);)
        REQUIRE(pid > 0);
    if (!words)
        return;
    flux_attached_job(words);
    AUTO_STRV char **arguments = flux_run_arguments(words, input.size % 2, "a.so", "/gate.so", "m");
}
