/* What the watchers have sent, and what one event in it says by itself. */
#ifndef CTI_CLI_EVIDENCE_H
#define CTI_CLI_EVIDENCE_H

#include "cli/shared/json.h"

struct evidence {
    /* In order of arrival, each with its "time". One that has "alone" was killed while other ranks
     * lived on; an EVENT_MISSING with "lost" is a node that went while the job ran. */
    json_t *notices;
    size_t thinned_count; /* how many of them the last thinning left */

    json_t *stacks; /* the last answer to ASK_STACKS; may be NULL */

    double now;
    bool is_final;       /* the job gets no further, so a rank that still has MPI never finishes */
    bool job_succeeded;  /* so it has survived whatever happened to the ranks' children */
    int launcher_status; /* -1 until it is known */
};

/* Keeps only the latest notices of each rank's children, since a job may lose any number. */
void evidence_thin(struct evidence *evidence, int rank_count);

/* The stack of the thread that an event is about. */
json_t *subject_of(json_t *event);

/* The frame of that thread's call into MPI, or NULL. */
const json_t *mpi_call_in(json_t *event);

/* Whether the other ranks may need that thread's process. */
bool uses_mpi(json_t *event);

bool is_clean_exit(const json_t *event);

#endif
