#include "frontend/agent/requests.h"

#include "common/hostlist.h"
#include "common/log.h"
#include "common/strv.h"
#include "common/task.h"

/* For an answer given at the deadline to travel up, and for a recalled node to dial in. */
static const double TRAVEL_SECONDS = 0.25, RECALL_SECONDS = 5;

enum {
    RECALLS_AT_ONCE = 128
};

/* A node that has heard us keeps the link open until it has dialled in, or has left. */
struct recall {
    struct node *node;
    struct link *link;
    double deadline;
};

static const char *operation_name(enum operation operation)
{
    static const char *const NAMES[OP_COUNT] = {[OP_SETUP] = "the set-up",
                                                [OP_CATCH_RANKS] = "to catch the ranks",
                                                [OP_FIND_RANKS] = "for the ranks",
                                                [OP_SETTLE] = "to settle",
                                                [OP_SURVEY] = "a survey",
                                                [OP_RUN] = "a command",
                                                [OP_RELEASE] = "the release",
                                                [OP_SIGNAL] = "a signal",
                                                [OP_END_RANKS] = "to end the ranks",
                                                [OP_QUIT] = "to quit",
                                                [OP_CREATE_SESSION] = "a new session",
                                                [OP_DESTROY_SESSION] = "to end a session",
                                                [OP_OFFER] = "an offer",
                                                [OP_CHUNK] = "a chunk",
                                                [OP_COMMIT] = "a commit",
                                                [OP_START_TOOL] = "to start a tool",
                                                [OP_STOP_TOOL] = "to stop a tool",
                                                [OP_ASK] = "a question"};
    return NAMES[operation];
}

void request_send(struct request *request, struct tree *tree, enum operation operation,
                  struct writer *body, const struct rangeset *nodes, double extra_seconds)
{
    request->id = ++tree->last_request;
    request->operation = operation;
    request->seconds = tree->seconds + extra_seconds;
    request->deadline = now() + request->seconds;
    request->blob = blob_take(body ? body : &(struct writer){0});
    request->body = reader_of(request->blob->data, request->blob->size);
    if (nodes)
        rangeset_unite(&request->nodes, nodes);
    else
        request->nodes = tree_numbers(tree);
    log_debug("request %lu is %s", (unsigned long)request->id, operation_name(operation));
    branch_forward(&tree->branch, request, &request->nodes);
}

struct rangeset request_nodes_with(const struct request *request, enum result kind)
{
    struct range_pile pile = {0};
    struct rangeset nodes = {0};

    FOLD_FOREACH (entry, &request->result)
        if (entry->value.kind == kind)
            range_pile_add(&pile, &entry->set);
    range_pile_drain(&pile, &nodes);
    return nodes;
}

static struct rangeset nodes_heard_from(const struct request *request)
{
    struct rangeset heard = request_nodes_with(request, RESULT_DONE);
    AUTO_RANGESET struct rangeset failed = request_nodes_with(request, RESULT_FAILED);

    rangeset_unite(&heard, &failed);
    return heard;
}

/* Whether the node, or one above it, is in SET. */
static bool descends_from(const struct tree *tree, uint32_t number, const struct rangeset *set)
{
    while (number != NO_NODE && !rangeset_contains(set, number))
        number = branch_parent_of(number, tree->branch.fanout);
    return number != NO_NODE;
}

/* The topmost of the missing nodes that the request may never have reached. */
static struct rangeset find_orphans(const struct tree *tree, const struct request *request,
                                    const struct rangeset *missing, const struct rangeset *heard)
{
    struct rangeset orphans = {0};

    RANGESET_FOREACH (member, missing) {
        uint32_t number = (uint32_t)member;
        const struct node *node = tree->numbered[number];
        uint32_t parent = branch_parent_of(number, tree->branch.fanout);
        bool cut_off = branch_has_child(&tree->branch, number)
                           ? node->adopted_after >= request->id
                           : !node->lost && parent != NO_NODE && !rangeset_contains(heard, parent);
        if (cut_off && !descends_from(tree, parent, &orphans))
            rangeset_add(&orphans, number);
    }
    return orphans;
}

static void on_recall_closed(struct link *link, int cause, void *context)
{
    (void)link, (void)cause;
    ((struct recall *)context)->link = NULL;
}

static void ignore_message(struct link *link, struct blob *message, void *context)
{
    (void)link, (void)message, (void)context;
}

static void recall_finish(struct recall *recall)
{
    if (!AWAIT(!recall->link || branch_has_child(&recall->node->tree->branch, recall->node->number),
               recall->deadline))
        log_debug("%s was recalled, but has not come", recall->node->name);
    link_destroy(recall->link);
}

static void recall_nodes(struct tree *tree, const struct rangeset *numbers)
{
    static const struct link_handlers handlers = {ignore_message, on_recall_closed};
    struct recall recalls[RECALLS_AT_ONCE];
    AUTO_WRITER struct writer message = {0};
    size_t begun = 0, finished = 0;

    put_u32(&message, MESSAGE_RECALL);
    RANGESET_FOREACH (number, numbers) {
        if (branch_has_child(&tree->branch, (uint32_t)number))
            continue;
        if (begun - finished == RECALLS_AT_ONCE)
            recall_finish(&recalls[finished++ % RECALLS_AT_ONCE]);
        struct recall *recall = &recalls[begun++ % RECALLS_AT_ONCE];
        struct node *node = recall->node = tree->numbered[number];
        recall->deadline = now() + earlier(tree->seconds, RECALL_SECONDS);
        if ((recall->link = link_dial(node->address, node->port, tree->key, &handlers, recall)))
            link_send(recall->link, &message);
    }
    while (finished < begun)
        recall_finish(&recalls[finished++ % RECALLS_AT_ONCE]);
}

static void mark_absent(struct request *request, const struct tree *tree,
                        const struct rangeset *missing)
{
    AUTO_FREE char *silent =
        xformat("our daemon there did not answer within %g s", request->seconds);

    RANGESET_FOREACH (number, missing) {
        const char *lost = tree->numbered[number]->lost;
        fold_add_one(&request->result, fold_text(RESULT_ABSENT, 0, lost ? lost : silent),
                     (uint32_t)number);
    }
}

int request_await(struct request *request, struct tree *tree)
{
    AUTO_RANGESET struct rangeset recalled = {0};

    for (;;) {
        AWAIT(request_answered(request), request->deadline + TRAVEL_SECONDS);
        branch_withdraw(request);
        if (task_cancelled())
            return failure("cancelled");

        AUTO_RANGESET struct rangeset heard = nodes_heard_from(request), missing = {0};
        AUTO_RANGESET struct rangeset untried = {0}, again = {0};
        rangeset_unite(&missing, &request->nodes);
        rangeset_subtract(&missing, &heard);
        rangeset_unite(&untried, &missing);
        rangeset_subtract(&untried, &recalled);

        AUTO_RANGESET struct rangeset orphans = find_orphans(tree, request, &untried, &heard);
        if (!orphans.count) {
            mark_absent(request, tree, &missing);
            log_debug("request %lu is answered", (unsigned long)request->id);
            return 0;
        }
        recall_nodes(tree, &orphans);
        rangeset_unite(&recalled, &orphans);

        AUTO_RANGESET struct rangeset adopted = {0};
        RANGESET_FOREACH (number, &orphans)
            if (branch_has_child(&tree->branch, (uint32_t)number))
                rangeset_add(&adopted, (uint32_t)number);
        RANGESET_FOREACH (number, &missing)
            if (descends_from(tree, (uint32_t)number, &adopted))
                rangeset_add(&again, (uint32_t)number);
        request->deadline = now() + request->seconds;
        branch_forward(&tree->branch, request, &again);
    }
}

static bool has_retired(const struct node *node)
{
    return node->lost && node->finished;
}

int results_check(const struct fold *results, enum result kind, const struct tree *tree,
                  const char *doing)
{
    enum {
        FAULTS_SHOWN = 5
    };
    AUTO_STRV char **faults = NULL;

    FOLD_FOREACH (entry, results) {
        if (entry->value.kind != kind || strv_count(faults) == FAULTS_SHOWN)
            continue;
        AUTO_RANGESET struct rangeset nodes = {0};
        RANGESET_FOREACH (number, &entry->set)
            if (kind != RESULT_ABSENT || !has_retired(tree->numbered[number]))
                rangeset_add(&nodes, (uint32_t)number);
        if (!nodes.count)
            continue;
        AUTO_STRV char **names = tree_names(tree, &nodes);
        AUTO_FREE char *hosts =
            strv_count(names) > 8 ? hostlist_compress(names) : strv_join(names, ",");
        strv_addf(&faults, "on %.300s: %s", hosts, entry->value.data);
    }
    if (!faults)
        return 0;
    AUTO_FREE char *text = strv_join(faults, "; ");
    return failure("cannot %s %s", doing, text);
}

int request_finish(struct request *request, struct tree *tree, const char *doing)
{
    if (request_await(request, tree) < 0 ||
        results_check(&request->result, RESULT_FAILED, tree, doing) < 0)
        return -1;
    return results_check(&request->result, RESULT_ABSENT, tree, doing);
}

int request_run(struct tree *tree, enum operation operation, struct writer *body,
                const struct rangeset *nodes, double extra_seconds, const char *doing)
{
    AUTO_REQUEST struct request request = {0};

    request_send(&request, tree, operation, body, nodes, extra_seconds);
    return request_finish(&request, tree, doing);
}
