/* cti gdb */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/gdb/prompt.h"
#include "cli/gdb/show.h"
#include "cli/gdb/start.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/shared/signals.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/strv.h"

enum {
    OPTION_BATCH = 0x100,
    OPTION_EX,
    OPTION_GDB,
    OPTION_MI,
    OPTION_PATIENCE
};

/* A script cannot see a late stop and try again, as a person can. */
enum {
    PERSON_PATIENCE_SECONDS = 1,
    SCRIPT_PATIENCE_SECONDS = 5
};

struct gdb_options {
    struct target target;
    const char *local_ranks;
    char **commands;
    bool batch, records;
    double patience; /* negative for the default */
};

static bool is_program(const char *name)
{
    AUTO_FREE char *path =
        strchr(name, '/') ? xstrdup(name) : path_search(name, getenv("PATH"), "/", X_OK);
    return path;
}

static error_t take_argument(struct argp_state *state, const char *argument)
{
    struct gdb_options *options = state->input;

    if (!state->quoted && !options->local_ranks && !is_program(argument))
        return option_take_operand(state, argument, &options->target.job);
    if (options->local_ranks)
        strv_extend(&options->target.command, STRV("-n", options->local_ranks));
    strv_extend(&options->target.command, option_take_rest(state));
    return 0;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct gdb_options *options = state->input;
    int count;

    switch (key) {
    case 'e': /* gdb's own -ex, which getopt takes for -e x */
        if (strcmp(argument, "x") != 0 || state->next == state->argc)
            argp_error(state, "give a command as -ex COMMAND");
        strv_add(&options->commands, state->argv[state->next++]);
        return 0;
    case OPTION_EX:
        strv_add(&options->commands, argument);
        return 0;
    case 'b':
        options->batch = true;
        return option_check(state, strcmp(argument, "atch") ? failure("there is no option -b") : 0);
    case OPTION_BATCH:
        options->batch = true;
        return 0;
    case OPTION_MI:
        options->records = true;
        return 0;
    case OPTION_GDB:
        options->target.gdb = argument;
        return 0;
    case OPTION_PATIENCE:
        return option_check(state, parse_duration(argument, &options->patience));
    case 'n':
        options->local_ranks = argument;
        return option_check(state, parse_count(argument, &count));
    case 'r':
        options->target.ranks = argument;
        return option_check(state, parse_ranks(argument));
    case ARGP_KEY_ARG:
        return take_argument(state, argument);
    case ARGP_KEY_END:
        if (options->target.job && (options->target.command || options->local_ranks))
            argp_error(state, "give a job to attach to or one to launch, not both");
        if (options->local_ranks && !options->target.command)
            argp_error(state, "put the PROGRAM after --");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"ranks", 'r', "SET", 0, "Debug only these ranks, such as 0-3,8", 0},
            {NULL, 'n', "N", 0, "Launch N ranks of PROGRAM on this machine", 0},
            {"ex", OPTION_EX, "COMMAND", 0, "Run this first; also -ex, and may be repeated", 0},
            {"batch", OPTION_BATCH, NULL, 0, "Quit after those commands", 0},
            {"mi", OPTION_MI, NULL, 0, "Speak gdb/MI, each record behind its set of ranks", 0},
            {"gdb", OPTION_GDB, "PROGRAM", 0, "Use this in place of gdb", 0},
            {"patience", OPTION_PATIENCE, "DUR", 0,
             "Wait this long for running ranks while others are stopped: by default 1s at a "
             "terminal and 5s in a script",
             0},
            {NULL, 'e', "x", OPTION_HIDDEN, NULL, 0},
            {NULL, 'b', "atch", OPTION_HIDDEN, NULL, 0},
            {0}},
    .parser = parse_option,
    .args_doc = "[JOB]\n-n N -- PROGRAM [ARGUMENT...]\n-- LAUNCHER [ARGUMENT...]",
    .doc = "Debug a job from one prompt, with a gdb on each rank. Equal answers are shown once.\v"
           "A launched job starts held before main, and ends when you quit. " HELP_JOB
           " It runs on when you quit. At the prompt, type `help`.",
};

static void greet(const struct debugging *debugging)
{
    size_t count = rangeset_size(&debugging->live);
    AUTO_FREE char *id = printable(debugging->job.id, "");

    printf("Job %s: %zu rank%s %s. Type `help` for the commands.\n", id, count, plural(count),
           debugging->held ? "held before main, until `continue`" : "stopped");
}

static void converse(struct debugging *debugging, const struct gdb_options *options)
{
    AUTO(interpreter_clear) struct interpreter interpreter = {.debugging = debugging};
    bool is_person =
        !options->batch && !options->records && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);

    debugging->patience = options->patience >= 0 ? options->patience
                          : is_person            ? PERSON_PATIENCE_SECONDS
                                                 : SCRIPT_PATIENCE_SECONDS;
    if (is_person)
        greet(debugging);
    show_news(debugging, &debugging->live);
    for (char **command = options->commands; command && *command && !debugging->quitting; command++)
        interpret(&interpreter, *command);

    interpreter.asynchronous = options->records;
    if (is_person && !debugging->quitting)
        prompt_with_editing(&interpreter);
    else if (!options->batch)
        prompt_plainly(&interpreter);
    if (interpreter.block && !is_person) {
        complain("a block of commands has no `end`");
        debugging->refused = true;
    }
    debugging->refused &= !is_person && (options->batch || !options->records);
}

int cmd_gdb(int argc, char **argv)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    struct gdb_options options = {.target.gdb = "gdb", .patience = -1};
    int status;

    options_parse(&parser, argc, argv, EXIT_USAGE, &options);
    struct debugging debugging = {
        .records = options.records, .notices = -1, .signals = divert(signals, COUNT_OF(signals))};
    if (debugging_start(&debugging, &options.target) < 0) {
        status = complain_of_error();
        debugging_listen(&debugging, -1, now());
        if (debugging.interrupted)
            debugging.fatal_signal = SIGINT;
    } else {
        converse(&debugging, &options);
        status = debugging.refused ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    status = debugging.lost.count ? EXIT_FAILURE : status;
    debugging_close(&debugging);
    strv_clear(&options.commands);
    strv_clear(&options.target.command);
    return debugging.fatal_signal ? EXIT_SIGNALLED + debugging.fatal_signal : status;
}
