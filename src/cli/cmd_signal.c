/* cti signal */
#include "cli/command.h"
#include "cli/job.h"
#include "cli/options.h"
#include "cli/output.h"

struct signal_options {
    const char *job, *ranks;
    int signal;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct signal_options *options = state->input;

    switch (key) {
    case 's':
        return option_check(state, parse_signal(argument, &options->signal));
    case 'r':
        options->ranks = argument;
        return option_check(state, parse_ranks(argument));
    case ARGP_KEY_ARG:
        return option_take_operand(state, argument, &options->job);
    case ARGP_KEY_END:
        return option_check(state, options->signal ? 0 : failure("--signal is needed"));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"signal", 's', "SIG", 0, "The signal, such as USR1, SIGTERM or 9", 0},
            {"ranks", 'r', "SET", 0, "Only these ranks, such as 0-3,8", 0},
            {0}},
    .parser = parse_option,
    .args_doc = "[JOB] --signal SIG",
    .doc = "Send a signal to the ranks of a running job.\v" HELP_JOB,
};

int cmd_signal(int argc, char **argv)
{
    struct signal_options options = {0};
    AUTO_RANGESET struct rangeset ranks = {0};
    AUTO_JOB struct job job = {0};

    options_parse(&parser, argc, argv, EXIT_USAGE, &options);
    if (job_attach(&job, options.job) < 0 || job_select_ranks(&job, options.ranks, &ranks) < 0)
        return complain_of_error();
    if (cti_signalRanks(job.app, options.ranks, options.signal) != 0) {
        library_failure();
        return complain_of_error();
    }
    return EXIT_SUCCESS;
}
