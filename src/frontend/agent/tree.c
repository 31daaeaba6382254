#include "frontend/agent/tree.h"

#include <search.h>
#include <string.h>
#include <sys/resource.h>

#include "common/files.h"
#include "common/hostlist.h"
#include "common/log.h"
#include "common/strv.h"
#include "frontend/agent/addresses.h"

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct node *)a)->name, ((const struct node *)b)->name);
}

static int by_short_name(const void *a, const void *b)
{
    return hostlist_compare_hosts(((const struct node *)a)->name, ((const struct node *)b)->name);
}

struct node *tree_find(const struct tree *tree, const char *name)
{
    struct node key = {.name = (char *)name};
    struct node **found = tfind(&key, &tree->by_name, by_name);

    if (!found)
        found = tfind(&key, &tree->by_short_name, by_short_name);
    return found ? *found : NULL;
}

static struct node *add_node(struct tree *tree, const char *name)
{
    struct node *node = xcalloc(1, sizeof *node);

    *node = (struct node){.name = xstrdup(name), .number = NO_NODE, .tree = tree};
    tree->nodes = xgrow(tree->nodes, tree->node_count, sizeof(struct node *));
    return tree->nodes[tree->node_count++] = node;
}

struct node *tree_expect(struct tree *tree, const char *name)
{
    struct node *node = tree_find(tree, name);

    if (node && strcmp(node->name, name) == 0)
        return node;
    node = add_node(tree, name);
    if (!tsearch(node, &tree->by_name, by_name) ||
        !tsearch(node, &tree->by_short_name, by_short_name))
        abort();
    return node;
}

bool tree_is_whole(const struct tree *tree)
{
    return tree->placed_count == tree->node_count;
}

struct rangeset tree_numbers(const struct tree *tree)
{
    struct rangeset numbers = {0};
    if (tree->numbered_count)
        rangeset_add_range(&numbers, 0, (uint32_t)tree->numbered_count - 1);
    return numbers;
}

char **tree_names(const struct tree *tree, const struct rangeset *numbers)
{
    AUTO_FREE char **names = xcalloc(rangeset_size(numbers) + 1, sizeof *names);
    size_t count = 0;

    /* In the manager's order, and not in the order in which they happened to come. */
    for (size_t i = 0; i < tree->node_count; i++)
        if (tree->nodes[i]->number != NO_NODE && rangeset_contains(numbers, tree->nodes[i]->number))
            names[count++] = tree->nodes[i]->name;
    return strv_copy(names);
}

/* A node takes one of our descriptors while it is placed, and for good if it cannot reach its
 * parent or has lost it. */
static size_t link_limit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur / 2;
}

static void pace_listener(struct tree *tree)
{
    listener_pause(tree->listener, tree->branch.child_count + tree->placing_count > link_limit());
}

static void on_notices(const struct fold *notices, void *context)
{
    struct tree *tree = context;

    FOLD_FOREACH (entry, notices) {
        if (entry->value.kind == NOTICE_NODE_SOUGHT)
            tree_expect(tree, entry->value.data);
        if (entry->value.kind == NOTICE_NOT_REACHED && !tree->fault)
            tree->fault = xstrdup(entry->value.data);
        if (entry->value.kind != NOTICE_NODE_LOST)
            continue;
        pace_listener(tree);
        RANGESET_FOREACH (number, &entry->set) {
            /* A node that has moved up to us is still reported by the parent that it left. */
            if ((size_t)number < tree->numbered_count && !tree->numbered[number]->lost &&
                !branch_has_child(&tree->branch, (uint32_t)number)) {
                tree->numbered[number]->lost = xstrdup(entry->value.data);
                tree->losses++;
            }
        }
    }
    tree->notify(notices, tree->context);
}

static void adopt(struct node *node, struct link *link)
{
    free(node->lost);
    node->lost = NULL;
    node->adopted_after = node->tree->last_request;
    branch_adopt(&node->tree->branch, node->number, link);
    pace_listener(node->tree);
}

static void set_fault(struct tree *tree, const char *name, const char *fault)
{
    if (!tree->fault)
        tree->fault = xformat("%s: %s", name, fault);
}

static void set_placing(struct node *node, struct link *link)
{
    node->placing = link;
    if (link)
        node->tree->placing_count++;
    else
        node->tree->placing_count--;
    pace_listener(node->tree);
}

static void on_placed(struct link *link, struct blob *message, void *context)
{
    struct node *node = context;
    struct reader reader = reader_of(message->data, message->size);

    if (get_u32(&reader) != MESSAGE_PLACED)
        return;
    set_placing(node, NULL);
    node->tree->placed_count++;
    if (!get_u32(&reader)) {
        link_destroy(link);
        return;
    }
    adopt(node, link);
    if (node->tree->branch.child_count > link_limit())
        set_fault(node->tree, node->name,
                  "more nodes hang from this host than `ulimit -Hn` allows; raise it, allow TCP "
                  "between the nodes, or lower CTI_TREE_FANOUT");
}

static void on_placing_closed(struct link *link, int cause, void *context)
{
    (void)link, (void)cause;
    struct node *node = context;

    set_placing(node, NULL);
    node->lost = xstrdup("our daemon there ended while it was starting");
    set_fault(node->tree, node->name, node->lost);
}

/* OURS is the address by which it has reached this host. */
static void send_place(const struct node *node, const char *ours)
{
    const struct tree *tree = node->tree;
    uint32_t parent = branch_parent_of(node->number, tree->branch.fanout);
    AUTO_WRITER struct writer message = {0};

    put_u32(&message, MESSAGE_PLACE);
    put_u32(&message, node->number);
    put_u32(&message, tree->branch.fanout);
    put_text(&message, parent == NO_NODE                  ? ""
                       : tree->numbered[parent]->is_local ? ours
                                                          : tree->numbered[parent]->address);
    put_u32(&message, parent == NO_NODE ? 0 : (uint32_t)tree->numbered[parent]->port);
    link_send(node->placing, &message);
}

static void greet(struct tree *tree, struct link *link, struct reader *hello)
{
    static const struct link_handlers handlers = {on_placed, on_placing_closed};
    uint32_t version = get_u32(hello);
    const char *name = get_text(hello);
    struct node *node = tree_find(tree, name);
    bool is_twin = node && node->number != NO_NODE;

    if (version != PROTOCOL_VERSION)
        set_fault(tree, name, "another release of cti is installed there at the same path");
    if (version != PROTOCOL_VERSION || (is_twin && !tree->takes_twins)) {
        link_destroy(link);
        return;
    }
    if (!node || is_twin)
        node = is_twin ? add_node(tree, node->name) : tree_expect(tree, name);
    node->number = (uint32_t)tree->numbered_count;
    tree->numbered = xgrow(tree->numbered, tree->numbered_count, sizeof(struct node *));
    tree->numbered[tree->numbered_count++] = node;
    node->address = link_peer_address(link);
    node->port = (int)get_u32(hello);
    for (size_t i = 0; i < PLACES_LIMIT && reader_has_more(hello); i++) {
        node->room[i] = get_u64(hello);
        const char *fault = get_text(hello);
        node->fault[i] = *fault ? xstrdup(fault) : NULL;
    }
    log_debug("%s has come from %s as node %u", name, node->address, node->number);

    AUTO_FREE char *ours = link_own_address(link);
    node->is_local = strcmp(ours, node->address) == 0;
    if (!node->is_local)
        addresses_note_working(ours);
    set_placing(node, link);
    link_hand_over(link, &handlers, node);
    send_place(node, ours);
}

static void on_stranger(struct link *link, struct blob *message, void *context)
{
    struct tree *tree = context;
    struct reader reader = reader_of(message->data, message->size);
    enum message type = get_u32(&reader);

    if (type == MESSAGE_HELLO) {
        greet(tree, link, &reader);
        return;
    }
    uint32_t number = get_u32(&reader);
    if (type != MESSAGE_JOIN || number >= tree->numbered_count) {
        link_destroy(link);
        return;
    }
    AUTO_WRITER struct writer welcome = {0};
    put_u32(&welcome, MESSAGE_WELCOME);
    link_send(link, &welcome);
    adopt(tree->numbered[number], link);
}

struct tree *tree_create(uint32_t fanout, double seconds, bool loopback_only,
                         void (*notify)(const struct fold *, void *), void *context)
{
    struct tree *tree = xcalloc(1, sizeof *tree);

    tree->key = random_text(KEY_BYTES);
    tree->branch = (struct branch){.fanout = fanout, .notify = on_notices, .context = tree};
    tree->seconds = seconds;
    tree->notify = notify;
    tree->context = context;
    tree->listener = listener_create(loopback_only, tree->key, on_stranger, tree);
    if (tree->listener)
        return tree;
    tree_destroy(tree);
    return NULL;
}

static void node_destroy(struct node *node)
{
    link_destroy(node->placing);
    for (size_t i = 0; i < PLACES_LIMIT; i++)
        free(node->fault[i]);
    rangeset_clear(&node->ranks);
    free(node->name);
    free(node->address);
    free(node->lost);
    free(node);
}

static void leave_alone(void *object)
{
    (void)object;
}

void tree_destroy(struct tree *tree)
{
    if (!tree)
        return;
    listener_destroy(tree->listener);
    branch_clear(&tree->branch);
    tdestroy(tree->by_short_name, leave_alone);
    tdestroy(tree->by_name, leave_alone);
    for (size_t i = 0; i < tree->node_count; i++)
        node_destroy(tree->nodes[i]);
    explicit_bzero(tree->key, strlen(tree->key));
    free(tree->key);
    free(tree->nodes);
    free(tree->numbered);
    free(tree->fault);
    free(tree);
}
