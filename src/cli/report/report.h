/* A report is the JSON object that docs/reports.md describes. It is built, saved and read in that
 * form, so members that this release does not know pass through. */
#ifndef CTI_CLI_REPORT_H
#define CTI_CLI_REPORT_H

#include <stdio.h>

#include "cli/job.h"
#include "cli/shared/json.h"

enum {
    REPORT_FORMAT = 1
};

/* With a process for each of JOB's ranks, and nothing else yet. JOB may be closed. */
json_t *report_create(const struct job *job, const char *outcome);

/* One of a running job that is only to be printed as text. Of a million ranks, its "processes" has
 * just the few that text can name. */
json_t *report_create_brief(const struct job *job, json_t *events, const struct rangeset *ranks);

json_t *report_process(const json_t *report, int64_t rank);

/* Sets the members "ranks" and "hosts". */
void report_set_place(json_t *entry, const struct job *job, const struct rangeset *ranks);

/* Fills in states, groups and missing ranks from the probe's EVENTS, whose frames have names. Only
 * RANKS count. */
void report_add_stacks(json_t *report, const struct job *job, json_t *events,
                       const struct rangeset *ranks);

/* Returns the exit status that missing ranks call for, after naming them on stderr if ALOUD. */
int report_complain_of_missing(const json_t *report, bool aloud);

/* From an array of stacks, each with its ranks, makes one of groups in which equal ones are one. */
json_t *merge_stacks(json_t *stacks);

/* Texts that are equal for frames, or arrays of frames, that a person would call the same. */
char *frame_key(const json_t *frame);
char *frames_key(json_t *frames);

/* PATH may be "-" for stdin. */
json_t *report_load(const char *path);
int report_save(const json_t *report, const char *path);
int report_check_path(const char *path); /* fails if saving there would */

struct report_format {
    const char *name;
    void (*print)(FILE *out, const json_t *report);
};

extern const struct report_format report_formats[]; /* the first is the default */
int parse_format(const char *text, const struct report_format **format);

#define HELP_FORMAT "text (the default), json, folded for flame graphs, or html"

void print_text(FILE *out, const json_t *report);
void print_json(FILE *out, const json_t *report);
void print_folded(FILE *out, const json_t *report);
void print_html(FILE *out, const json_t *report);

#endif
