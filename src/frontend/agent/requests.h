/* The agent's requests to a job's daemons. A node that is silent or dead costs its own result
 * only: the nodes below it are fetched up to the agent and asked again. */
#ifndef CTI_REQUESTS_H
#define CTI_REQUESTS_H

#include "frontend/agent/tree.h"

#define AUTO_REQUEST AUTO(request_clear)

/* Sends REQUEST, whose parts may have been set, to NODES or with NULL to all. Takes BODY, which may
 * be NULL. The work gets EXTRA_SECONDS on top of the tree's limit. */
void request_send(struct request *request, struct tree *tree, enum operation operation,
                  struct writer *body, const struct rangeset *nodes, double extra_seconds);

/* Waits until every node has a RESULT_DONE, RESULT_FAILED or RESULT_ABSENT. */
int request_await(struct request *request, struct tree *tree);

/* The nodes with a result of that kind. */
struct rangeset request_nodes_with(const struct request *request, enum result kind);

/* Fails with "cannot DOING", and each fault of that kind in RESULTS behind its nodes' names. */
int results_check(const struct fold *results, enum result kind, const struct tree *tree,
                  const char *doing);

/* Waits, and fails unless every node is done. */
int request_finish(struct request *request, struct tree *tree, const char *doing);

/* Sends and finishes a request whose answers are not needed. */
int request_run(struct tree *tree, enum operation operation, struct writer *body,
                const struct rangeset *nodes, double extra_seconds, const char *doing);

#endif
