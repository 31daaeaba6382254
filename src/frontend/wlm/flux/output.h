/* Reading what Flux's commands print. */
#ifndef CTI_FLUX_OUTPUT_H
#define CTI_FLUX_OUTPUT_H

#include <sys/types.h>

#include "common/rangeset.h"

#define AUTO_RECORD AUTO(flux_record_clear)

enum flux_phase {
    FLUX_PENDING,
    FLUX_RUNNING,
    FLUX_OVER
};

/* A line of `flux job list` or `flux job list-ids`. */
struct flux_record {
    uint64_t number;
    char *id; /* in F58 with the ASCII prefix, which suits any locale */
    char *name;
    uid_t user;
    enum flux_phase phase;
    char *outcome;     /* the exception that ended it, or else how it ended; may be "" */
    double expiration; /* in seconds since the epoch; 0 for no limit */
    char *uri;         /* NULL unless the job is itself an instance */

    /* Once it has resources: its brokers, and the host of each. */
    struct rangeset brokers;
    char **hosts;
};

/* Clears RECORD first. */
int flux_parse_record(struct flux_record *record, const char *line);
void flux_record_clear(struct flux_record *record);

/* Whether a jobspec is that of `flux batch` or `flux alloc`. */
bool flux_starts_instance(const char *jobspec);

/* Whether an event log, in JSON, has an event of that name. */
bool flux_log_has(const char *log, const char *name);

/* Takes the next rank from the output of `flux job hostpids`, which is cut up in place. Returns
 * its host, or NULL at the end or at anything else. */
const char *flux_next_process(char **text, pid_t *pid);

/* Adds the brokers that have a line in the output of `flux exec --label-io`. */
void flux_parse_labels(struct rangeset *brokers, const char *text);

#endif
