/* Giving names and lines to the frames that the probe sends. Each distinct address is looked up
 * once for the whole job: here if this machine has the very same module, or else on one node. */
#ifndef CTI_CLI_NAMING_H
#define CTI_CLI_NAMING_H

#include "cli/ask.h"

/* Rewrites the frames in EVENTS, each a stack or a notice with its "ranks", as a report has them.
 * Those that were named before are left alone. Unless FULL, what calls main is dropped, and the
 * C library, whose debug file is slow to read, gets lines only in a crash. */
void name_frames(const struct job *job, json_t *events, bool full);

/* The same, for one of many calls. CATALOGUE, at first an empty object, keeps what was looked up.
 */
void name_more_frames(const struct job *job, json_t *events, bool full, json_t *catalogue);

/* Gives names and lines to the frames of a saved REPORT that lack them, from the files under
 * DIRECTORY that have their build ids. Returns how many files were of use, or -1. */
int name_from_directory(json_t *report, const char *directory);

#endif
