/* cti run: its options and signals, and the launch. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/run/run.h"
#include "cli/run/stderr_limit.h"
#include "cli/shared/signals.h"
#include "common/strv.h"

#define PRESET_VARIABLE "CTI_RUN_OPTIONS"

enum {
    OPTION_REPORT = 0x100,
    OPTION_STRICT,
    OPTION_STALL,
    OPTION_CORE,
    OPTION_HOLD,
    DEFAULT_GRACE_SECONDS = 5
};

struct parsing {
    struct run_options *options;
    const char *local_ranks;
    char **rest;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct parsing *parsing = state->input;
    struct run_options *options = parsing->options;
    int count;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->view;
        return 0;
    case 'n':
        parsing->local_ranks = argument;
        return option_check(state, parse_count(argument, &count));
    case 't':
        return option_check(state, parse_duration(argument, &options->timeout));
    case 'k':
        return option_check(state, parse_duration(argument, &options->grace));
    case OPTION_REPORT:
        options->report_path = argument;
        return option_check(state, *argument ? 0 : failure("the report needs a file name"));
    case OPTION_STALL:
        return option_check(state, parse_duration(argument, &options->stall));
    case OPTION_HOLD:
        return option_check(state, parse_duration(argument, &options->hold));
    case OPTION_CORE:
        options->core_directory = argument;
        return 0;
    case OPTION_STRICT:
        options->strict = true;
        return 0;
    case ARGP_KEY_ARG:
        parsing->rest = option_take_rest(state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {NULL, 'n', "N", 0, "Run N ranks of PROGRAM on this machine, with no launcher", 0},
            {"timeout", 't', "DUR", 0, "Report and end the job when its ranks have run for DUR", 0},
            {"stall", OPTION_STALL, "DUR", 0,
             "Report and end the job when no rank has got anywhere for DUR", 0},
            {"core", OPTION_CORE, "DIR", 0,
             "Write one core for the first failure and one for each group", 0},
            {"hold", OPTION_HOLD, "DUR", 0, "Keep a failed job for DUR, for cti gdb", 0},
            {"kill-after", 'k', "DUR", 0, "The grace between SIGTERM and SIGKILL; 5s by default",
             0},
            {"report", OPTION_REPORT, "FILE", 0,
             "Also save the report, as JSON; %j is the job's id", 0},
            {"strict", OPTION_STRICT, NULL, 0,
             "Fail if the job cannot be watched, and do not run it on", 0},
            {0}},
    .parser = parse_option,
    .args_doc = "LAUNCHER [ARGUMENT...]\n-n N PROGRAM [ARGUMENT...]",
    .doc =
        "Run a job as typed. If it crashes, times out or is sent a fatal signal, say on stderr "
        "where every rank was, and end it.\v"
        "LAUNCHER is srun, mpiexec, mpirun, oshrun, aprun or flux run. DUR is like 90, 1.5s, 2m, "
        "1h or 1:30:00. " PRESET_VARIABLE " presets options. The status is the launcher's, but "
        "never 0 if a rank failed; 124 on a time-out; 125 if cti failed; 126 or 127 if the "
        "command could not be run; and 128+N after signal N.",
    .children = view_parsers,
};

/* Now, and not when the evidence is about to go. */
static int prepare_core_directory(const char *path)
{
    AUTO_FREE char *inside = xformat("%s/.", path);

    if ((mkdir(path, 0777) < 0 && errno != EEXIST) || access(inside, W_OK) < 0)
        return failure("--core: cannot write in '%s': %m", path);
    return 0;
}

/* PRESET receives words that the options go on pointing into. */
static int read_options(struct run_options *options, char ***preset, int argc, char **argv)
{
    struct parsing parsing = {.options = options};

    strv_add(preset, "cti run: " PRESET_VARIABLE);
    if (strv_add_words(preset, getenv(PRESET_VARIABLE)) < 0)
        return failure(PRESET_VARIABLE ": %s", error_text());
    options_parse(&parser, (int)strv_count(*preset), *preset, EXIT_OUR_FAULT, &parsing);
    if (parsing.rest)
        return failure(PRESET_VARIABLE " is for options, and '%s' is not one", *parsing.rest);
    options_parse(&parser, argc, argv, EXIT_OUR_FAULT, &parsing);
    if (!parsing.rest)
        return failure("there is nothing to run: try `cti run srun -n 4 ./app`, or --help");
    if (parsing.local_ranks)
        strv_extend(&options->command, STRV("-n", parsing.local_ranks));
    strv_extend(&options->command, parsing.rest);
    return options->core_directory ? prepare_core_directory(options->core_directory) : 0;
}

static int divert_signals(struct run_signals *signals)
{
    static const int fatal[] = {SIGTERM, SIGINT,  SIGHUP,  SIGQUIT,
                                SIGABRT, SIGSEGV, SIGXCPU, SIGALRM};
    static const int forwarded[] = {SIGUSR1, SIGUSR2};
    sigset_t from_writing;

    sigemptyset(&from_writing);
    sigaddset(&from_writing, SIGPIPE);
    sigaddset(&from_writing, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &from_writing, NULL);
    signals->fatal = divert(fatal, COUNT_OF(fatal));
    signals->forwarded = divert(forwarded, COUNT_OF(forwarded));
    return signals->fatal < 0 || signals->forwarded < 0 ? failure("signalfd: %m") : 0;
}

void drop_early_signals(const struct run_signals *signals)
{
    stderr_limit_begin();
    for (int signal; (signal = take_signal(signals->forwarded));)
        complain("warning: %s came before the job had started, and is not passed on",
                 signal_name(signal).text);
    stderr_limit_end();
}

/* STATUS is as cti_launchCommand left it. */
static int after_failed_launch(const struct run_options *options, const struct run_signals *signals,
                               int status)
{
    int signal = take_signal(signals->fatal);
    json_auto_t *report = report_create(&(struct job){0}, signal   ? "signal"
                                                          : status ? "failure"
                                                                   : "success");

    json_object_set_new(report, "status", json_integer(signal ? EXIT_SIGNALLED + signal : status));
    if (signal) {
        json_object_set_new(report, "signal", json_string(signal_name(signal).text));
        publish_report(options, report);
        return EXIT_SIGNALLED + signal;
    }
    if (status >= 0) { /* a launcher that ran has given its own reasons */
        if (status == EXIT_CANNOT_RUN || status == EXIT_NOT_FOUND)
            complain("%s", cti_error_str());
        save_report(options, report);
        return status;
    }
    /* Only -1 says that nothing of the job has run. */
    if (status != -1 || options->strict || options->command[0][0] == '-') {
        complain("%s", cti_error_str());
        return EXIT_OUR_FAULT;
    }
    complain("warning: the job runs unwatched: %s", cti_error_str());
    drop_early_signals(signals);
    return run_unwatched(options, signals);
}

static int launch(const struct run_options *options, const struct run_signals *signals)
{
    AUTO_JOB struct job job = {0};
    int status = -1;

    cti_setCancelDescriptor(signals->fatal);
    progress_begin("waiting for the job to start");
    cti_app_id_t app =
        cti_launchCommand((const char *const *)options->command, CTI_HOLD_FIRST_PROCESS, -1, -1,
                          STDIN_FILENO, NULL, NULL, &status);
    progress_end();
    cti_setCancelDescriptor(-1);
    if (job_adopt(&job, app) == 0)
        return run_watched(&job, options, signals);
    if (!app)
        return after_failed_launch(options, signals, status);
    complain_of_error();
    return EXIT_OUR_FAULT;
}

int cmd_run(int argc, char **argv)
{
    struct run_options options = {.grace = DEFAULT_GRACE_SECONDS};
    struct run_signals signals;
    AUTO_STRV char **preset = NULL;
    int status = EXIT_OUR_FAULT;

    /* A report is written in one piece, so that the job's own output does not break it up. */
    static char buffer[1 << 16];
    setvbuf(stderr, buffer, _IOFBF, sizeof buffer);

    if (read_options(&options, &preset, argc, argv) < 0 ||
        check_report_path(options.report_path) < 0 || divert_signals(&signals) < 0)
        complain_of_error();
    else
        status = launch(&options, &signals);
    print_late_report(&options);
    strv_clear(&options.command);
    return status;
}
