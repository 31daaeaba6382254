/* Stacks merged from the outermost frame inward, for the formats that people read. */
#ifndef CTI_CLI_TREE_H
#define CTI_CLI_TREE_H

#include "cli/report/rows.h"

struct branch {
    const json_t *frame; /* NULL at the root, and where a title stands in its place */
    char *title;         /* a thread or a program */
    struct repeat repeat;

    struct rangeset ranks;
    size_t samples;
    bool ends_stack;
    const char *motion; /* of the group that ends here, or NULL */
    bool stands_out;    /* the end of the one smallest group */

    struct branch **children; /* the one with most ranks first */
    size_t child_count;
};

struct tree {
    struct branch **branches; /* the first is the root */
    size_t count;
};

#define AUTO_TREE AUTO(tree_clear)

/* FAILURE is NULL, unless GROUPS are its threads. */
struct tree tree_build(json_t *groups, const json_t *failure);
void tree_clear(struct tree *tree);

/* The branch that simply continues this one, or NULL. */
const struct branch *branch_sequel(const struct branch *branch);

#endif
