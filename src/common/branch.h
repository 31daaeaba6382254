/* One vertex of the tree and the links below it, the same in the agent and in a daemon: a request
 * is split among the children, and their results are folded into one.
 *
 * Nodes are numbered as they arrive and laid out as a heap, so any vertex can work out the way to
 * any node. A node that has lost its parent hangs directly from the agent, with its own subtree. */
#ifndef CTI_BRANCH_H
#define CTI_BRANCH_H

#include <sys/queue.h>

#include "common/fold.h"
#include "common/link.h"
#include "common/protocol.h"

/* What a request says to one node alone. */
struct request_part {
    uint32_t node;
    const char *data;
    size_t size;
};

struct request {
    uint64_t id;
    enum operation operation;
    double seconds, deadline;
    struct rangeset nodes;
    struct request_part *parts; /* in rising order of node */
    size_t part_count;
    struct blob *blob; /* holds the body */
    struct reader body;

    struct fold result;

    LIST_ENTRY(request) list;
    struct rangeset awaited; /* the children that have yet to answer */
    bool forwarded;
};

struct branch {
    uint32_t fanout;

    /* Notices from below, with a NOTICE_NODE_LOST for a child whose link fails. */
    void (*notify)(const struct fold *notices, void *context);
    void *context;

    LIST_HEAD(, twig) children; /* in falling order of node */
    size_t child_count;
    LIST_HEAD(, request) requests;
};

/* The heap's parent of a node, or NO_NODE for the agent. */
uint32_t branch_parent_of(uint32_t node, uint32_t fanout);

/* Takes LINK, in place of any earlier one to that node. */
void branch_adopt(struct branch *branch, uint32_t node, struct link *link);
bool branch_has_child(const struct branch *branch, uint32_t node);
void branch_clear(struct branch *branch);

/* Sends a request towards NODES. Results gather in it until branch_withdraw. */
void branch_forward(struct branch *branch, struct request *request, const struct rangeset *nodes);
bool request_answered(const struct request *request);
void branch_withdraw(struct request *request);

/* Reads a MESSAGE_REQUEST from after its type. REQUEST holds on to MESSAGE. */
int request_read(struct request *request, struct reader *reader, struct blob *message);
void request_clear(struct request *request);

#endif
