/* The phrases that the text and the page share. All are the caller's to free, and may hold any
 * characters that a job chose. */
#ifndef CTI_CLI_WORDS_H
#define CTI_CLI_WORDS_H

#include "cli/report/rows.h"

/* "job 812.0 timed out after 30 s: 64 ranks on 4 nodes" */
char *words_headline(const json_t *report);

/* "rank 2 on n1, pid 4411: SIGSEGV at address 0x10" */
char *words_failure(const json_t *report, const json_t *failure);

/* "Other threads", or whatever else a failure's "threads" are. Not to be freed. */
const char *words_others(const json_t *failure);

/* "ranks 0-3 on n1 could not be read: ..." */
char *words_missing(const json_t *report, const json_t *missing);

/* "core of rank 2 on n1: /scratch/core.812.0.2" */
char *words_core(const json_t *core);

/* "ranks 2,5 had exited", or NULL if all are accounted for elsewhere. */
char *words_exited(const json_t *report);

/* "0-16,18-63", or for a single one "17 on n2, pid 4411" */
char *words_ranks(const json_t *report, const struct rangeset *ranks);

/* Takes LIST, of ranks or hosts, and cuts it short if it would fill a screen. */
char *words_abridge(char *list);

/* "solve", or "??" */
const char *words_function(const json_t *frame);

/* "solver.c:88", "libc.so.6", "app+0x11a9" or "", and how often it repeats. */
char *words_location(const json_t *frame, struct repeat repeat);

#endif
