/* cti show */
#include "cli/command.h"
#include "cli/naming.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/report/report.h"

enum {
    OPTION_DEBUG_DIR = 0x100
};

struct show_options {
    const char *path, *debug_directory;
    const struct report_format *format;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct show_options *options = state->input;

    switch (key) {
    case 'f':
        return option_check(state, parse_format(argument, &options->format));
    case OPTION_DEBUG_DIR:
        options->debug_directory = argument;
        return 0;
    case ARGP_KEY_ARG:
        return option_take_operand(state, argument, &options->path);
    case ARGP_KEY_NO_ARGS:
        return option_check(state, failure("name the FILE that has the report"));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){{"format", 'f', "F", 0, HELP_FORMAT, 0},
                                     {"debug-dir", OPTION_DEBUG_DIR, "DIR", 0,
                                      "Name frames from the debug files under DIR, by build id", 0},
                                     {0}},
    .parser = parse_option,
    .args_doc = "FILE",
    .doc = "Print a report that was saved by `cti run --report` or `--format json`.\v"
           "FILE may be - for standard input.",
};

int cmd_show(int argc, char **argv)
{
    struct show_options options = {.format = report_formats};

    options_parse(&parser, argc, argv, EXIT_USAGE, &options);
    json_auto_t *report = report_load(options.path);
    if (!report)
        return complain_of_error();
    if (options.debug_directory) {
        int found = name_from_directory(report, options.debug_directory);
        if (found < 0)
            return complain_of_error();
        if (!found)
            complain("warning: no file under %s adds a name or a line; the build ids must match",
                     options.debug_directory);
    }
    options.format->print(stdout, report);
    return EXIT_SUCCESS;
}
