#include "cli/report/tree.h"

#include <string.h>

#include "cli/report/report.h"

struct builder {
    struct tree tree;
    json_t *index; /* from a parent and a key to a branch's number */
    struct rangeset ranks;
    size_t samples;
};

static struct branch *add_branch(struct tree *tree)
{
    return *APPEND(tree->branches, tree->count) = xcalloc(1, sizeof(struct branch));
}

static struct branch *descend(struct builder *builder, struct branch *parent, const json_t *frame,
                              const char *title, struct repeat repeat)
{
    AUTO_FREE char *name = frame ? frame_key(frame) : xstrdup(title);
    AUTO_FREE char *key = xformat("%p %zu %zu %s", (void *)parent, repeat.rows, repeat.times, name);

    if (!json_object_get(builder->index, key)) {
        json_object_set_new_nocheck(builder->index, key,
                                    json_integer((json_int_t)builder->tree.count));
        struct branch *child = add_branch(&builder->tree);
        *child = (struct branch){
            .frame = frame, .title = frame ? NULL : xstrdup(title), .repeat = repeat};
        *APPEND(parent->children, parent->child_count) = child;
    }
    struct branch *branch = builder->tree.branches[number_of(builder->index, key)];
    branch->samples += builder->samples;
    return branch;
}

static struct branch *add_group(struct builder *builder, const json_t *group, bool name_programs)
{
    AUTO_ROWS struct rows rows = rows_of(json_object_get(group, "frames"), OUTERMOST_FIRST);
    struct branch *at = builder->tree.branches[0];

    rangeset_clear(&builder->ranks);
    builder->ranks = ranks_of(group);
    builder->samples = (size_t)number_of(group, "samples");
    if (name_programs && text_of(group, "program")) {
        AUTO_FREE char *title = xformat("[process %s]", text_of(group, "program"));
        at = descend(builder, at, NULL, title, (struct repeat){0});
    }
    if (text_of(group, "thread")) {
        AUTO_FREE char *title = xformat("[thread %s]", text_of(group, "thread"));
        at = descend(builder, at, NULL, title, (struct repeat){0});
    }
    if (!rows.count)
        at = descend(builder, at, NULL, "[no frames]", (struct repeat){0});
    for (size_t i = 0; i < rows.count; i++)
        at = descend(builder, at, rows.rows[i].frame, NULL, rows.rows[i].repeat);
    at->ends_stack = true;
    if (!at->motion || text_is(group, "motion", "moving"))
        at->motion = text_of(group, "motion");
    rangeset_unite(&at->ranks, &builder->ranks);
    return at;
}

static int compare_branches(const void *left, const void *right)
{
    const struct branch *a = *(struct branch *const *)left, *b = *(struct branch *const *)right;
    int64_t order[] = {(a->title != NULL) - (b->title != NULL),
                       (int64_t)rangeset_size(&b->ranks) - (int64_t)rangeset_size(&a->ranks),
                       (int64_t)b->samples - (int64_t)a->samples,
                       rangeset_next(&a->ranks, 0) - rangeset_next(&b->ranks, 0)};

    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (order[i])
            return order[i] < 0 ? -1 : 1;
    return 0;
}

static bool has_several_programs(json_t *groups, const json_t *failure)
{
    const char *first = text_or(failure ? failure : json_array_get(groups, 0), "program", "");

    JSON_FOREACH (group, groups)
        if (strcmp(text_or(group, "program", ""), first) != 0)
            return true;
    return false;
}

struct tree tree_build(json_t *groups, const json_t *failure)
{
    struct builder builder = {.index = json_object()};
    bool name_programs = has_several_programs(groups, failure);
    struct branch *smallest = NULL;
    size_t least = SIZE_MAX, main_groups = 0;

    add_branch(&builder.tree);
    JSON_FOREACH (group, groups) {
        struct branch *end = add_group(&builder, group, name_programs);
        size_t size = rangeset_size(&builder.ranks);
        if (text_of(group, "thread"))
            continue;
        main_groups++;
        if (size <= least)
            smallest = size < least ? end : NULL;
        least = size < least ? size : least;
    }
    if (smallest && main_groups > 1)
        smallest->stands_out = true;
    /* Children come after their parents, so backwards each finds its children's ranks complete. */
    for (size_t i = builder.tree.count; i-- > 0;) {
        struct branch *branch = builder.tree.branches[i];
        struct range_pile pile = {0};
        for (size_t j = 0; j < branch->child_count; j++)
            range_pile_add(&pile, &branch->children[j]->ranks);
        range_pile_drain(&pile, &branch->ranks);
        if (branch->child_count > 1)
            qsort(branch->children, branch->child_count, sizeof(struct branch *), compare_branches);
    }
    rangeset_clear(&builder.ranks);
    json_decref(builder.index);
    return builder.tree;
}

void tree_clear(struct tree *tree)
{
    for (size_t i = 0; i < tree->count; i++) {
        rangeset_clear(&tree->branches[i]->ranks);
        free(tree->branches[i]->children);
        free(tree->branches[i]->title);
        free(tree->branches[i]);
    }
    free(tree->branches);
    *tree = (struct tree){0};
}

const struct branch *branch_sequel(const struct branch *branch)
{
    return branch->child_count == 1 && !branch->ends_stack ? branch->children[0] : NULL;
}
