/* cti ps */
#include <string.h>

#include "cli/ask.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/report/report.h"

struct ps_options {
    const char *job;
    const struct report_format *format;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct ps_options *options = state->input;

    switch (key) {
    case 'f':
        if (strcmp(argument, "text") != 0 && strcmp(argument, "json") != 0)
            argp_error(state, "'%s' is not a format: choose text or json", argument);
        return option_check(state, parse_format(argument, &options->format));
    case ARGP_KEY_ARG:
        return option_take_operand(state, argument, &options->job);
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){{"format", 'f', "F", 0, "text (the default) or json", 0}, {0}},
    .parser = parse_option,
    .args_doc = "[JOB]",
    .doc = "List the host, pid, state, CPU time and resident memory of each rank. Time and memory "
           "include the rank's descendants.\v" HELP_JOB,
};

static void print_usage(const json_t *process)
{
    static const char units[] = "KMGTP";
    double seconds = json_number_value(json_object_get(process, "cpu_seconds"));
    double memory = (double)number_of(process, "memory_bytes") / 1024;
    long minutes = (long)seconds / 60;
    AUTO_FREE char *command = printable(text_or(process, "command", ""), "");
    size_t unit = 0;

    for (; memory >= 1024 && units[unit + 1]; unit++)
        memory /= 1024;
    printf("  %3ld:%02ld:%05.2f  %6.1f %ciB  %s", minutes / 60, minutes % 60,
           seconds - 60 * (double)minutes, memory, units[unit], command);
}

static int widest(json_t *processes, const char *key, int least)
{
    JSON_FOREACH (process, processes) {
        int width = (int)strlen(text_or(process, key, ""));
        least = width > least ? width : least;
    }
    return least;
}

static void print_table(json_t *processes)
{
    int host_width = widest(processes, "host", 4), state_width = widest(processes, "state", 5);
    const struct palette *colour = palette_for(stdout);

    printf("%s%6s  %-*s  %7s  %-*s  %12s  %10s  %s%s\n", colour->bold, "RANK", host_width, "HOST",
           "PID", state_width, "STATE", "CPU", "MEMORY", "COMMAND", colour->plain);
    JSON_FOREACH (process, processes) {
        AUTO_FREE char *host = printable(text_or(process, "host", ""), "");
        bool alive = text_of(process, "command") != NULL;
        printf("%6lld  %-*s  %7lld  %-*s", number_of(process, "rank"), host_width, host,
               number_of(process, "pid"), alive ? state_width : 0, text_or(process, "state", ""));
        if (alive)
            print_usage(process);
        putchar('\n');
    }
}

int cmd_ps(int argc, char **argv)
{
    struct ps_options options = {.format = report_formats};
    AUTO_RANGESET struct rangeset all = {0};
    AUTO_JOB struct job job = {0};

    options_parse(&parser, argc, argv, EXIT_USAGE, &options);
    if (job_attach(&job, options.job) < 0 || job_select_ranks(&job, NULL, &all) < 0 ||
        probe_start(&job) < 0)
        return complain_of_error();

    json_auto_t *report = report_create(&job, "running");
    progress_begin("asking the nodes");
    json_auto_t *replies = probe_ask(&job, NULL, json_pack("{s:s}", "ask", ASK_USAGE), ASK_SECONDS);
    progress_end();
    report_add_stacks(report, &job, replies, &all);
    JSON_FOREACH (reply, replies) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(reply);
        json_object_del(reply, "ranks");
        if (!flag_of(reply, "absent"))
            RANGESET_FOREACH (rank, &ranks)
                json_object_update(report_process(report, rank), reply);
    }
    if (options.format->print == print_json)
        print_json(stdout, report);
    else
        print_table(json_object_get(report, "processes"));
    fflush(stdout);
    return report_complain_of_missing(report, true);
}
