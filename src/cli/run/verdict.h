/* From what the watchers sent, to who failed and where everyone else was. */
#ifndef CTI_CLI_VERDICT_H
#define CTI_CLI_VERDICT_H

#include "cli/report/report.h"
#include "cli/run/evidence.h"

/* A report whose outcome is "crash" or "failure" if anything failed; else "signal" if ranks were
 * killed and none ended by itself; else "failure" or "success" as the launcher has it. */
json_t *reach_verdict(const struct job *job, const struct evidence *evidence);

/* The status that a shell would give for the first failure, or else for the signal that ended the
 * job; 0 if there is neither. */
int status_of_first_failure(const json_t *report);

#endif
