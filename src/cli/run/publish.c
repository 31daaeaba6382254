/* Where the report of a run goes: to stderr, and to the file that was asked for. */
#include <string.h>

#include "cli/output.h"
#include "cli/run/run.h"
#include "cli/run/stderr_limit.h"
#include "common/strv.h"

static char *expand_path(const char *pattern, const char *job_id)
{
    AUTO_FREE char *id = xstrdup(job_id);
    AUTO_STRV char **parts = NULL;

    for (char *slash = id; (slash = strchr(slash, '/'));)
        *slash = '_';
    for (const char *at = pattern; *at; at++) {
        if (at[0] == '%' && at[1] == 'j')
            strv_add(&parts, id);
        else
            strv_addf(&parts, "%c", *at);
        at += at[0] == '%' && (at[1] == 'j' || at[1] == '%');
    }
    return strv_join(parts, "");
}

int check_report_path(const char *pattern)
{
    if (!pattern)
        return 0;
    AUTO_FREE char *path = expand_path(pattern, "0"), *other = expand_path(pattern, "1");
    const char *name = strrchr(path, '/');

    /* A directory that is named after the job can only be made once that has started. */
    if (name && strncmp(path, other, (size_t)(name - path)) != 0)
        return 0;
    return report_check_path(path);
}

void save_report(const struct run_options *options, const json_t *report)
{
    if (!options->report_path)
        return;
    AUTO_FREE char *path = expand_path(options->report_path, text_or(report, "job", "none"));
    if (report_save(report, path) < 0)
        complain("the report was not saved: %s", error_text());
}

static json_t *unprinted; /* a report that stderr did not take in time */

void publish_report(const struct run_options *options, const json_t *report)
{
    save_report(options, report);
    if (text_is(report, "outcome", "success"))
        return;
    stderr_limit_begin();
    options->view.format->print(stderr, report);
    if (!stderr_limit_end() && !text_is(report, "outcome", "signal"))
        unprinted = json_deep_copy(report);
}

void print_late_report(const struct run_options *options)
{
    if (!unprinted)
        return;
    stderr_abandon_on_signal();
    fputc('\n', stderr); /* the first try may have ended within a line */
    options->view.format->print(stderr, unprinted);
    fflush(stderr);
    json_decref(unprinted);
}
