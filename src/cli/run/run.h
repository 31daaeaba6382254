/* cti run */
#ifndef CTI_CLI_RUN_H
#define CTI_CLI_RUN_H

#include "cli/view.h"

struct run_options {
    char **command;     /* as cti_launchCommand takes it */
    double timeout;     /* 0: none */
    double stall, hold; /* 0: none */
    double grace;
    const char *core_directory;
    const char *report_path;
    bool strict;
    struct view view;
};

/* Signals are blocked and read from descriptors. */
struct run_signals {
    int fatal;     /* those that end the job */
    int forwarded; /* those that are meant for its ranks */
};

/* Ranks that have yet to run have no handlers, and would die of a signal meant for them. */
void drop_early_signals(const struct run_signals *signals);

/* Whether the report could be saved at PATTERN, which may be NULL. */
int check_report_path(const char *pattern);

/* Prints REPORT unless the job succeeded, and saves it if that was asked for. */
void publish_report(const struct run_options *options, const json_t *report);
void save_report(const struct run_options *options, const json_t *report);

/* Prints a report that stderr did not take in time. With the job gone, we can wait for a pager. */
void print_late_report(const struct run_options *options);

enum {
    CORE_SECONDS = 600 /* for all cores to be written */
};

/* Writes a core for REPORT's first failure and for each of its groups. Returns its "cores". */
json_t *write_cores(const struct job *job, const char *directory, const json_t *report);

/* Says how to attach, and waits for SECONDS, the job's end or a fatal signal, which it leaves. */
void hold_job(const struct job *job, const json_t *report, double seconds, int fatal_signals);

/* Each of these sees the job to its end, and returns the status to exit with. */
int run_watched(struct job *job, const struct run_options *options,
                const struct run_signals *signals);
int run_unwatched(const struct run_options *options, const struct run_signals *signals);

#endif
