#include "frontend/agent/placement.h"

#include <string.h>

#include "common/hostlist.h"
#include "common/strv.h"

int placement_grow(struct job *job, size_t count)
{
    if (count > RANKS_LIMIT)
        return failure("a job of %zu ranks is past the limit of %d", count, RANKS_LIMIT);
    while (job->rank_count < count)
        (void)APPEND(job->ranks, job->rank_count);
    return 0;
}

int placement_set(struct job *job, uint32_t rank, struct node *node, pid_t pid)
{
    if (placement_grow(job, (size_t)rank + 1) < 0)
        return -1;
    if (job->ranks[rank].node && job->ranks[rank].node != node)
        return failure("both %s and %s have a rank %u", job->ranks[rank].node->name, node->name,
                       rank);
    if (!job->ranks[rank].node)
        rangeset_add(&node->ranks, rank);
    job->ranks[rank].node = node;
    job->ranks[rank].pid = pid;
    return 0;
}

void placement_mark(struct job *job, const struct rangeset *ranks, enum rank_mark mark)
{
    if (!ranks->count || placement_grow(job, (size_t)ranks->ranges[ranks->count - 1].last + 1) < 0)
        return;
    RANGESET_FOREACH (rank, ranks) {
        job->marked[mark] += !placement_has_mark(job, (uint32_t)rank, mark);
        job->ranks[rank].marks |= 1U << mark;
    }
}

bool placement_has_mark(const struct job *job, uint32_t rank, enum rank_mark mark)
{
    return job->ranks[rank].marks & 1U << mark;
}

void placement_review_node(const struct job *job, struct node *node)
{
    int64_t rank = rangeset_next(&node->ranks, 0);

    while (rank >= 0 && placement_has_mark(job, (uint32_t)rank, RANK_ENDED))
        rank = rangeset_next(&node->ranks, rank + 1);
    node->finished = node->ranks.count && rank < 0;
}

struct rangeset placement_all_ranks(const struct job *job)
{
    struct rangeset all = {0};
    if (job->rank_count)
        rangeset_add_range(&all, 0, (uint32_t)job->rank_count - 1);
    return all;
}

struct rangeset placement_unknown_ranks(const struct job *job)
{
    struct rangeset unknown = {0};
    for (uint32_t rank = 0; rank < job->rank_count; rank++)
        if (!job->ranks[rank].node)
            rangeset_add(&unknown, rank);
    return unknown;
}

bool placement_is_complete(const struct job *job)
{
    AUTO_RANGESET struct rangeset unknown = placement_unknown_ranks(job);
    return job->rank_count && !unknown.count;
}

int placement_parse(const struct job *job, const char *text, struct rangeset *ranks)
{
    if (!*text) {
        *ranks = placement_all_ranks(job);
        return 0;
    }
    if (rangeset_parse(ranks, text) < 0)
        return -1;
    int64_t beyond = rangeset_next(ranks, (int64_t)job->rank_count);
    if (beyond >= 0)
        return failure("job %s has no rank %ld: its ranks are 0-%zu", job->id, (long)beyond,
                       job->rank_count - 1);
    return 0;
}

struct rangeset placement_nodes_of(const struct job *job, const struct rangeset *ranks)
{
    struct rangeset nodes = {0};
    RANGESET_FOREACH (number, &job->nodes)
        if (rangeset_overlaps(&job->tree->numbered[number]->ranks, ranks))
            rangeset_add(&nodes, (uint32_t)number);
    return nodes;
}

struct rangeset placement_ranks_on(const struct job *job, const struct rangeset *nodes)
{
    struct range_pile pile = {0};
    struct rangeset ranks = {0};

    RANGESET_FOREACH (number, nodes)
        if ((size_t)number < job->tree->numbered_count)
            range_pile_add(&pile, &job->tree->numbered[number]->ranks);
    range_pile_drain(&pile, &ranks);
    return ranks;
}

static int by_lowest_rank(const void *a, const void *b)
{
    uint32_t left = (*(struct node *const *)a)->ranks.ranges[0].first;
    uint32_t right = (*(struct node *const *)b)->ranks.ranges[0].first;
    return (left > right) - (left < right);
}

struct node **placement_hosts(const struct job *job, size_t *count)
{
    struct node **hosts = xcalloc(job->tree->node_count, sizeof(struct node *));

    *count = 0;
    for (size_t i = 0; i < job->tree->node_count; i++)
        if (job->tree->nodes[i]->ranks.count)
            hosts[(*count)++] = job->tree->nodes[i];
    qsort(hosts, *count, sizeof(struct node *), by_lowest_rank);
    return hosts;
}

char *placement_describe(const struct job *job, const struct rangeset *ranks)
{
    AUTO_FREE char *numbers = rangeset_format(ranks);
    AUTO_FREE char **names = xcalloc(job->tree->node_count + 1, sizeof *names);
    size_t count = 0;

    for (size_t i = 0; i < job->tree->node_count; i++)
        if (rangeset_overlaps(&job->tree->nodes[i]->ranks, ranks))
            names[count++] = job->tree->nodes[i]->name;
    AUTO_FREE char *hosts = hostlist_compress(names);
    return xformat("rank%s %.300s%s%.300s", rangeset_size(ranks) == 1 ? "" : "s", numbers,
                   count ? " on " : "", hosts);
}
