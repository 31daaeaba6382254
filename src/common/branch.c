#include "common/branch.h"

#include <errno.h>
#include <string.h>

#include "common/task.h"

/* A child answers this much ahead of its parent's deadline, so that a silent node below it does
 * not make the child look silent too. */
static const double LEVEL_MARGIN_SECONDS = 0.5, LEVEL_MARGIN_SHARE = 0.1;

struct twig {
    LIST_ENTRY(twig) list;
    struct branch *branch;
    uint32_t node;
    struct link *link;
};

uint32_t branch_parent_of(uint32_t node, uint32_t fanout)
{
    return node < fanout ? NO_NODE : node / fanout - 1;
}

static struct rangeset subtree_of(uint32_t node, uint32_t fanout, uint32_t highest)
{
    struct rangeset subtree = {0};

    for (uint64_t first = node, last = node; first <= highest;) {
        rangeset_add_range(&subtree, (uint32_t)first, (uint32_t)(last < highest ? last : highest));
        first = (first + 1) * fanout;
        last = ((last < highest ? last : highest) + 2) * fanout - 1;
    }
    return subtree;
}

static void stop_awaiting(struct request *request, uint32_t node)
{
    rangeset_subtract(&request->awaited, &(struct rangeset){&(struct range){node, node}, 1});
}

static void twig_destroy(struct twig *twig)
{
    struct request *request;

    LIST_FOREACH (request, &twig->branch->requests, list)
        stop_awaiting(request, twig->node);
    LIST_REMOVE(twig, list);
    twig->branch->child_count--;
    link_destroy(twig->link);
    free(twig);
}

static void on_closed(struct link *link, int cause, void *context)
{
    (void)link;
    struct twig *twig = context;
    struct branch *branch = twig->branch;
    AUTO_FOLD struct fold notices = {0};
    const char *reason = cause == ETIMEDOUT || cause == EHOSTUNREACH
                             ? "the link to our daemon there was cut"
                             : "our daemon there has ended";

    fold_add_one(&notices, fold_text(NOTICE_NODE_LOST, 0, reason), twig->node);
    twig_destroy(twig);
    branch->notify(&notices, branch->context);
}

static void take_result(struct twig *twig, struct reader *reader)
{
    uint64_t id = get_u64(reader);
    struct request *request;

    LIST_FOREACH (request, &twig->branch->requests, list) {
        if (request->id == id && rangeset_contains(&request->awaited, twig->node)) {
            get_fold(reader, &request->result);
            stop_awaiting(request, twig->node);
            return;
        }
    }
}

static void on_message(struct link *link, struct blob *message, void *context)
{
    struct twig *twig = context;
    struct reader reader = reader_of(message->data, message->size);
    enum message type = get_u32(&reader);

    if (type == MESSAGE_RESULT) {
        take_result(twig, &reader);
    } else if (type == MESSAGE_NOTICES) {
        AUTO_FOLD struct fold notices = {.ordered = true};
        get_fold(&reader, &notices);
        twig->branch->notify(&notices, twig->branch->context);
    } else {
        reader.failed = true;
    }
    if (reader.failed)
        on_closed(link, EPROTO, twig);
}

static struct twig *find_child(const struct branch *branch, uint32_t node)
{
    struct twig *twig;
    LIST_FOREACH (twig, &branch->children, list)
        if (twig->node == node)
            return twig;
    return NULL;
}

void branch_adopt(struct branch *branch, uint32_t node, struct link *link)
{
    static const struct link_handlers handlers = {.receive = on_message, .closed = on_closed};
    struct twig *twig = find_child(branch, node), *before = NULL;

    if (twig)
        twig_destroy(twig);
    LIST_FOREACH (twig, &branch->children, list)
        if (twig->node > node)
            before = twig;

    twig = xcalloc(1, sizeof *twig);
    *twig = (struct twig){.branch = branch, .node = node, .link = link};
    if (before)
        LIST_INSERT_AFTER(before, twig, list);
    else
        LIST_INSERT_HEAD(&branch->children, twig, list);
    branch->child_count++;
    link_hand_over(link, &handlers, twig);
}

bool branch_has_child(const struct branch *branch, uint32_t node)
{
    return find_child(branch, node) != NULL;
}

void branch_clear(struct branch *branch)
{
    for (struct twig *twig = LIST_FIRST(&branch->children), *next; twig; twig = next) {
        next = LIST_NEXT(twig, list);
        twig_destroy(twig);
    }
}

static void send_request(struct link *link, const struct request *request,
                         const struct rangeset *nodes)
{
    AUTO_WRITER struct writer head = {0}, parts = {0};
    double left = request->deadline - now(), share = left * LEVEL_MARGIN_SHARE;
    uint32_t part_count = 0;

    for (size_t i = 0; i < request->part_count; i++) {
        if (rangeset_contains(nodes, request->parts[i].node)) {
            put_u32(&parts, request->parts[i].node);
            put_bytes(&parts, request->parts[i].data, request->parts[i].size);
            part_count++;
        }
    }
    put_u32(&head, MESSAGE_REQUEST);
    put_u64(&head, request->id);
    put_u32(&head, request->operation);
    put_double(&head, left - (share < LEVEL_MARGIN_SECONDS ? share : LEVEL_MARGIN_SECONDS));
    put_set(&head, nodes);
    put_u32(&head, part_count);
    put_raw(&head, parts.data, parts.size);
    link_send_with(link, &head, request->blob, request->body.at,
                   (size_t)(request->body.end - request->body.at));
}

void branch_forward(struct branch *branch, struct request *request, const struct rangeset *nodes)
{
    AUTO_RANGESET struct rangeset left = {0};
    struct twig *twig;

    if (!request->forwarded)
        LIST_INSERT_HEAD(&branch->requests, request, list);
    request->forwarded = true;
    rangeset_unite(&left, nodes);

    /* In falling order, an adopted node comes before the ancestor that it has left. */
    LIST_FOREACH (twig, &branch->children, list) {
        if (!left.count)
            break;
        AUTO_RANGESET struct rangeset share =
            subtree_of(twig->node, branch->fanout, left.ranges[left.count - 1].last);
        rangeset_intersect(&share, &left);
        if (share.count) {
            send_request(twig->link, request, &share);
            rangeset_add(&request->awaited, twig->node);
            rangeset_subtract(&left, &share);
        }
    }
}

bool request_answered(const struct request *request)
{
    return request->awaited.count == 0;
}

void branch_withdraw(struct request *request)
{
    if (request->forwarded)
        LIST_REMOVE(request, list);
    request->forwarded = false;
    rangeset_clear(&request->awaited);
}

int request_read(struct request *request, struct reader *reader, struct blob *message)
{
    request->blob = blob_hold(message);
    request->id = get_u64(reader);
    request->operation = get_u32(reader);
    request->deadline = now() + get_double(reader);
    get_set(reader, &request->nodes);
    request->part_count = get_count(reader, 2 * sizeof(uint32_t));
    request->parts = xcalloc(request->part_count, sizeof *request->parts);
    for (size_t i = 0; i < request->part_count; i++) {
        request->parts[i].node = get_u32(reader);
        request->parts[i].data = get_bytes(reader, &request->parts[i].size);
    }
    request->body = *reader;
    if (reader->failed || request->operation >= OP_COUNT)
        return failure("a request is malformed");
    return 0;
}

void request_clear(struct request *request)
{
    branch_withdraw(request);
    rangeset_clear(&request->nodes);
    fold_clear(&request->result);
    free(request->parts);
    blob_release(request->blob);
    *request = (struct request){0};
}
