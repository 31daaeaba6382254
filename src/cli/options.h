/* Reading the command line. Subcommands describe their options to argp. */
#ifndef CTI_CLI_OPTIONS_H
#define CTI_CLI_OPTIONS_H

#include <argp.h>

/* These return -1, with a cause, for bad text. */
int parse_duration(const char *text, double *seconds); /* 90, 1.5s, 2m, 1h, 1d, M:SS, H:MM:SS */
int parse_count(const char *text, int *count);         /* 1 or more */
int parse_signal(const char *text, int *signal);       /* TERM, SIGTERM, term, 15, RTMIN+2 */
int parse_ranks(const char *text);

/* Parses ARGV in order. A mistake ends the program with USAGE_STATUS. */
void options_parse(const struct argp *parser, int argc, char **argv, int usage_status, void *input);

/* For use in a parser. Ends the program with the recorded cause if RESULT is a failure. */
error_t option_check(struct argp_state *state, int result);

/* For use at ARGP_KEY_ARG. Takes ARGUMENT as the one *OPERAND that a command has. */
error_t option_take_operand(struct argp_state *state, const char *argument, const char **operand);

/* For use at ARGP_KEY_ARG. Takes this argument and all that follow, options too. */
char **option_take_rest(struct argp_state *state);

#define HELP_JOB                                                                                 \
    "JOB is an id as the manager prints it, such as 812 or 812.0, or pid:N or pid:HOST:N for a " \
    "launcher or a `cti run`. Left out, it is your only running job."

#endif
