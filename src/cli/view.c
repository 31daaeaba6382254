#include "cli/view.h"

enum {
    OPTION_THREADS = 0x200,
    OPTION_FULL
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct view *view = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        view->format = view->format ? view->format : report_formats;
        return 0;
    case OPTION_THREADS:
        view->threads = true;
        return 0;
    case OPTION_FULL:
        view->full = true;
        return 0;
    case 'f':
        return option_check(state, parse_format(argument, &view->format));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"threads", OPTION_THREADS, NULL, 0, "Show every thread, not only the main ones", 0},
            {"full", OPTION_FULL, NULL, 0, "Keep the frames inside MPI and those before main", 0},
            {"format", 'f', "F", 0, HELP_FORMAT, 0},
            {0}},
    .parser = parse_option,
};

const struct argp_child view_parsers[] = {{.argp = &parser}, {0}};

json_t *view_question(const struct view *view, const char *ask)
{
    return json_pack("{s:s, s:b, s:b}", "ask", ask, "threads", view->threads, "full", view->full);
}
