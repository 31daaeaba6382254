/* Talking to the probe, the command's program on each node. See shared/protocol.h. */
#ifndef CTI_CLI_ASK_H
#define CTI_CLI_ASK_H

#include "cli/job.h"
#include "cli/shared/json.h"
#include "cli/shared/protocol.h"

enum {
    ASK_SECONDS = 30 /* for every node to answer */
};

int probe_start(struct job *job);

/* Takes QUESTION, and returns an array of the replies, each with its "ranks". Ranks that gave no
 * answer, for whatever reason, are in an EVENT_MISSING with "absent". RANKS may be NULL for all. */
json_t *probe_ask(const struct job *job, const struct rangeset *ranks, json_t *question,
                  double seconds);

/* The notices that have arrived, in the same form; NULL on failure. */
json_t *probe_notices(const struct job *job);

#endif
