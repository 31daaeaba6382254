/* The options that `run` and `stacks` share: what a report has, and how it is printed. */
#ifndef CTI_CLI_VIEW_H
#define CTI_CLI_VIEW_H

#include "cli/options.h"
#include "cli/report/report.h"

struct view {
    bool threads, full;
    const struct report_format *format;
};

/* The children of a parser. At ARGP_KEY_INIT, point child_inputs[0] at a struct view. */
extern const struct argp_child view_parsers[];

/* The question ASK, for stacks in this view. */
json_t *view_question(const struct view *view, const char *ask);

#endif
