/* The root of a job's tree: which nodes are expected, and placing their daemons as they dial in. */
#ifndef CTI_TREE_H
#define CTI_TREE_H

#include "common/branch.h"
#include "common/listener.h"

enum {
    PLACES_LIMIT = 3
};

struct node {
    char *name;      /* as the manager has it */
    uint32_t number; /* in the tree; NO_NODE until its daemon has come */
    char *address;
    int port;
    bool is_local; /* it is our own host, so that address may be one that no other node can reach */
    char *lost;    /* why its daemon is gone; NULL while it is not */

    /* What it found of each directory that we might work in. */
    uint64_t room[PLACES_LIMIT];
    char *fault[PLACES_LIMIT];

    struct rangeset ranks;
    bool finished;  /* they have all ended, so a manager may end our daemon too */
    bool asked_for; /* for a back end that starts its daemons in several goes */

    struct tree *tree;
    struct link *placing;   /* its link to us, until it has a parent */
    uint64_t adopted_after; /* the last request from before it came to hang from us */
};

struct tree {
    char *key;
    struct listener *listener;
    struct branch branch;

    struct node **nodes; /* all that are expected */
    size_t node_count;
    struct node **numbered; /* those that have come */
    size_t numbered_count;
    size_t placing_count, placed_count;
    size_t losses; /* how often a node has been lost */
    void *by_name, *by_short_name;

    /* A launcher may log in to one host twice. Each daemon is then a node, and one has the ranks.
     */
    bool takes_twins;

    char *fault; /* why the tree cannot become whole */
    uint64_t last_request;
    double seconds; /* for a node to answer */

    void (*notify)(const struct fold *notices, void *context);
    void *context;
};

struct tree *tree_create(uint32_t fanout, double seconds, bool loopback_only,
                         void (*notify)(const struct fold *, void *), void *context);
void tree_destroy(struct tree *tree); /* takes NULL */

/* The node of that name, or else one whose name is the same before the first dot, or NULL. */
struct node *tree_find(const struct tree *tree, const char *name);

/* The node of exactly that name, which from now on is expected. */
struct node *tree_expect(struct tree *tree, const char *name);

bool tree_is_whole(const struct tree *tree);

/* The numbers of all nodes that have come. */
struct rangeset tree_numbers(const struct tree *tree);

char **tree_names(const struct tree *tree, const struct rangeset *numbers);

#endif
