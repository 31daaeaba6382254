/* Which rank runs where. */
#ifndef CTI_PLACEMENT_H
#define CTI_PLACEMENT_H

#include "frontend/agent/job.h"

enum {
    RANKS_LIMIT = 1 << 24
};

/* Says that the job has at least COUNT ranks. */
int placement_grow(struct job *job, size_t count);

/* Records a rank's process. What a launcher says here, the node's daemon will check. */
int placement_set(struct job *job, uint32_t rank, struct node *node, pid_t pid);

/* Marks, and not sets: notices come node by node, and a cyclic job's sets have a range per rank. */
void placement_mark(struct job *job, const struct rangeset *ranks, enum rank_mark mark);
/* Works out whether all of the ranks that NODE is known to have are marked as ended. */
void placement_review_node(const struct job *job, struct node *node);

bool placement_has_mark(const struct job *job, uint32_t rank, enum rank_mark mark);

struct rangeset placement_all_ranks(const struct job *job);

/* The ranks that have no node. */
struct rangeset placement_unknown_ranks(const struct job *job);
bool placement_is_complete(const struct job *job);

/* Reads one of the interface's sets, where "" is all ranks. */
int placement_parse(const struct job *job, const char *text, struct rangeset *ranks);

struct rangeset placement_nodes_of(const struct job *job, const struct rangeset *ranks);
struct rangeset placement_ranks_on(const struct job *job, const struct rangeset *nodes);

/* The nodes that have ranks, by their lowest, in an array to free. */
struct node **placement_hosts(const struct job *job, size_t *count);

/* "rank 3" or "ranks 0-3,8", with " on " and their hosts where those are known. */
char *placement_describe(const struct job *job, const struct rangeset *ranks);

#endif
