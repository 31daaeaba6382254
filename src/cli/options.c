#include "cli/options.h"

#include <ctype.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <strings.h>

#include "cli/shared/signals.h"
#include "common/rangeset.h"

static const char digits[] = "0123456789";

static bool read_clock(const char *text, double *seconds)
{
    *seconds = 0;
    for (int field = 0; field < 3; field++) {
        size_t length = strspn(text, digits);
        double value = strtod(text, NULL);
        if (length == 0 || (field > 0 && (length != 2 || value >= 60)))
            return false;
        *seconds = *seconds * 60 + value;
        text += length;
        if (*text != ':')
            return *text == '\0';
        text++;
    }
    return false;
}

static bool read_with_unit(const char *text, double *seconds)
{
    static const char units[] = "smhd";
    static const double lengths[] = {1, 60, 3600, 86400};
    char *end;

    if (!isdigit((unsigned char)*text) && *text != '.')
        return false;
    *seconds = strtod(text, &end);
    if (end == text || *end == '\0')
        return end != text;
    const char *unit = strchr(units, *end);
    if (!unit || end[1])
        return false;
    *seconds *= lengths[unit - units];
    return true;
}

int parse_duration(const char *text, double *seconds)
{
    if (!(strchr(text, ':') ? read_clock : read_with_unit)(text, seconds))
        return failure("'%s' is not a duration such as 90, 1.5s, 2m, 1h or 1:30:00", text);
    return *seconds <= INT_MAX ? 0 : failure("the duration '%s' is too long", text);
}

int parse_count(const char *text, int *count)
{
    long value = text[strspn(text, digits)] ? 0 : strtol(text, NULL, 10);

    if (value < 1 || value > INT_MAX)
        return failure("'%s' is not a whole number of 1 or more", text);
    *count = (int)value;
    return 0;
}

int parse_signal(const char *text, int *signal)
{
    const char *bare = text + (strncasecmp(text, "SIG", 3) == 0 ? 3 : 0);

    if (parse_count(text, signal) == 0 && *signal <= SIGRTMAX)
        return 0;
    for (*signal = 1; *signal <= SIGRTMAX; ++*signal)
        if (strcasecmp(bare, signal_name(*signal).text + 3) == 0)
            return 0;
    return failure("'%s' is not a signal such as TERM, SIGUSR1 or 15", text);
}

int parse_ranks(const char *text)
{
    AUTO_RANGESET struct rangeset set = {0};

    if (rangeset_parse(&set, text) < 0)
        return failure("'%s' is not a set of ranks such as 0-3,8", text);
    return 0;
}

void options_parse(const struct argp *parser, int argc, char **argv, int usage_status, void *input)
{
    argp_err_exit_status = usage_status;
    if (argp_parse(parser, argc, argv, ARGP_IN_ORDER, NULL, input) != 0)
        exit(usage_status);
}

error_t option_check(struct argp_state *state, int result)
{
    if (result < 0)
        argp_error(state, "%s", error_text());
    return 0;
}

error_t option_take_operand(struct argp_state *state, const char *argument, const char **operand)
{
    if (*operand)
        argp_error(state, "'%s' is one argument too many", argument);
    *operand = argument;
    return 0;
}

char **option_take_rest(struct argp_state *state)
{
    char **rest = state->argv + state->next - 1;

    state->next = state->argc;
    return rest;
}
