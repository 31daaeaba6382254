/* What every part of the daemon knows, and how it is given work. */
#ifndef CTI_NODE_H
#define CTI_NODE_H

#include "common/fold.h"
#include "common/messages.h"
#include "common/protocol.h"

struct node {
    uint32_t number; /* in the tree */
    const char *name, *key;
    struct job_setup job;   /* its strings are NULL until the agent has sent it */
    bool lacks_descriptors; /* so it cannot follow all of its ranks */
    bool closing;           /* cancels all work but the clean-up */
};

extern struct node node;

#define TOO_FEW_DESCRIPTORS "our daemon has too few descriptors for its ranks; raise `ulimit -Hn`"

/* This node's share of a request. Its handler runs as a task and returns by the deadline. */
struct work {
    struct reader body, part;
    double deadline;
    struct writer answer;
    struct fold *replies;
};

/* Sends a notice to the agent. */
void notify(struct fold_value value, const struct rangeset *set);
void notify_one(struct fold_value value, uint32_t member);

#endif
