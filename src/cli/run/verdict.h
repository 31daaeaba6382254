/* From what the watchers sent, to who failed and where everyone else was. */
#ifndef CTI_CLI_VERDICT_H
#define CTI_CLI_VERDICT_H

#include "cli/report/report.h"

struct evidence {
    /* In order of arrival, each with its "time". One that has "alone" was killed while other ranks
     * lived on; an EVENT_MISSING with "lost" is a node that went while the job ran. */
    json_t *notices;

    json_t *stacks; /* the last answer to ASK_STACKS; may be NULL */

    double now;
    bool job_succeeded;  /* so it has survived whatever happened to the ranks' children */
    int launcher_status; /* -1 until it is known */
};

/* A report whose outcome is "crash" or "failure" if anything failed; else "signal" if ranks were
 * killed and none ended by itself; else "failure" or "success" as the launcher has it. */
json_t *reach_verdict(const struct job *job, const struct evidence *evidence);

/* The status that a shell would give for the first failure; 0 if there is none. */
int status_of_first_failure(const json_t *report);

#endif
