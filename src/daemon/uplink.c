#include "daemon/uplink.h"

#include <errno.h>
#include <string.h>

#include "common/branch.h"
#include "common/listener.h"
#include "common/log.h"
#include "common/strv.h"
#include "common/task.h"

enum {
    REDIAL_SECONDS = 120,
    LEAVE_SECONDS = 5,
    REMEMBERED_RESULTS = 64,
    REMEMBERED_SIZE = 64 << 10
};

/* A link to a possible parent. */
struct call {
    struct link *link;
    int cause;          /* why it closed */
    struct blob *reply; /* what came, until it becomes the parent */
};

/* When a parent dies, the agent repeats the requests that were on their way, and those must not be
 * carried out twice. */
struct memory {
    uint64_t id;
    bool finished;
    struct fold result;
};

static struct {
    const char *key;
    char *agent_address;
    int agent_port;
    struct listener *listener;
    struct link *parent;
    struct call recall; /* open, so that the agent hears at once if we leave instead */
    bool under_agent;
    struct branch branch;
    work_handler_f *handler;
    size_t busy;
    struct fold outbox;
    struct fold standing; /* the notices that stay true, for a new parent */
    struct memory memories[REMEMBERED_RESULTS];
    size_t next_memory;
} tree = {.outbox.ordered = true};

void notify(struct fold_value value, const struct rangeset *set)
{
    fold_add(&tree.outbox, value, set);
    if (value.kind != NOTICE_FROM_TOOL)
        fold_add(&tree.standing, value, set);
}

void notify_one(struct fold_value value, uint32_t member)
{
    notify(value, &(struct rangeset){&(struct range){member, member}, 1});
}

static void pass_notices_up(const struct fold *notices, void *context)
{
    (void)context;
    FOLD_FOREACH (entry, notices)
        notify(entry->value, &entry->set);
}

static void flush_notices(void)
{
    AUTO_WRITER struct writer message = {0};

    if (!tree.parent || !tree.outbox.count)
        return;
    put_u32(&message, MESSAGE_NOTICES);
    put_fold(&message, &tree.outbox);
    link_send(tree.parent, &message);
    fold_clear(&tree.outbox);
}

static void send_numbers(struct link *link, enum message type, uint32_t number)
{
    AUTO_WRITER struct writer message = {0};
    put_u32(&message, type);
    put_u32(&message, number);
    link_send(link, &message);
}

static void do_own_share(const struct request *request, struct fold *result)
{
    struct work work = {.body = request->body,
                        .part = reader_of(NULL, 0),
                        .deadline = request->deadline,
                        .replies = result};

    for (size_t i = 0; i < request->part_count; i++)
        if (request->parts[i].node == node.number)
            work.part = reader_of(request->parts[i].data, request->parts[i].size);
    task_cancel_by(&node.closing);
    if (tree.handler(request->operation, &work) < 0) {
        log_debug("operation %d failed: %s", request->operation, error_text());
        fold_add_one(result, fold_text(RESULT_FAILED, 0, error_text()), node.number);
    } else {
        fold_add_one(result,
                     (struct fold_value){RESULT_DONE, 0, work.answer.data, work.answer.size},
                     node.number);
    }
    task_cancel_by(NULL);
    writer_clear(&work.answer);
}

static void do_own_share_once(struct request *request)
{
    for (size_t i = 0; i < REMEMBERED_RESULTS; i++) {
        struct memory *memory = &tree.memories[i];
        if (memory->id == request->id) {
            if (AWAIT(memory->finished, request->deadline) && memory->id == request->id)
                fold_merge(&request->result, &memory->result);
            return;
        }
    }
    AUTO_FOLD struct fold result = {0};
    struct memory *memory = &tree.memories[tree.next_memory++ % REMEMBERED_RESULTS];

    fold_clear(&memory->result);
    *memory = (struct memory){.id = request->id};
    do_own_share(request, &result);
    fold_merge(&request->result, &result);
    if (memory->id != request->id)
        return;
    memory->finished = true;
    if (result.bytes <= REMEMBERED_SIZE)
        fold_merge(&memory->result, &result);
    else
        fold_add_one(&memory->result, fold_text(RESULT_FAILED, 0, "its answer was lost on the way"),
                     node.number);
}

static void serve_request(void *context)
{
    struct request *request = context;
    AUTO_WRITER struct writer message = {0};

    branch_forward(&tree.branch, request, &request->nodes);
    if (rangeset_contains(&request->nodes, node.number))
        do_own_share_once(request);
    AWAIT(request_answered(request), request->deadline);

    /* What happened before the answer reaches the agent before it. */
    flush_notices();
    put_u32(&message, MESSAGE_RESULT);
    put_u64(&message, request->id);
    put_fold(&message, &request->result);
    if (tree.parent)
        link_send(tree.parent, &message);
    request_clear(request);
    free(request);
    tree.busy--;
}

static void on_request(struct link *link, struct blob *message, void *context)
{
    (void)link, (void)context;
    struct reader reader = reader_of(message->data, message->size);

    if (get_u32(&reader) != MESSAGE_REQUEST)
        return;
    struct request *request = xcalloc(1, sizeof *request);
    if (request_read(request, &reader, message) < 0) {
        request_clear(request);
        free(request);
        return;
    }
    tree.busy++;
    task_start(serve_request, request);
}

static void on_parent_closed(struct link *link, int cause, void *context)
{
    (void)link, (void)context;
    log_debug("lost the parent: %s", strerror(cause));
    tree.parent = NULL;
}

static void take_as_parent(struct call *call, bool is_agent)
{
    static const struct link_handlers handlers = {on_request, on_parent_closed};

    tree.parent = call->link;
    tree.under_agent = is_agent;
    call->link = NULL;
    link_hand_over(tree.parent, &handlers, NULL);
}

static void on_reply(struct link *link, struct blob *message, void *context)
{
    struct call *call = context;

    /* A request may follow the welcome in the same packet. */
    if (call->reply)
        on_request(link, message, NULL);
    else
        call->reply = blob_hold(message);
}

static void on_call_closed(struct link *link, int cause, void *context)
{
    (void)link;
    struct call *call = context;
    call->link = NULL;
    call->cause = cause;
}

static const struct link_handlers CALL_HANDLERS = {on_reply, on_call_closed};

static void call_dial(struct call *call, const char *address, int port)
{
    *call = (struct call){.link = link_dial(address, port, tree.key, &CALL_HANDLERS, call)};
    if (!call->link)
        call->cause = errno;
}

static void call_clear(struct call *call)
{
    link_destroy(call->link);
    blob_release(call->reply);
    *call = (struct call){0};
}

static void on_stranger(struct link *link, struct blob *message, void *context)
{
    (void)context;
    struct reader reader = reader_of(message->data, message->size);
    enum message type = get_u32(&reader);

    if (type == MESSAGE_JOIN) {
        branch_adopt(&tree.branch, get_u32(&reader), link);
        send_numbers(link, MESSAGE_WELCOME, 0);
        return;
    }
    if (type != MESSAGE_RECALL || tree.under_agent) {
        link_destroy(link);
        return;
    }
    call_clear(&tree.recall);
    tree.recall.link = link;
    link_hand_over(link, &CALL_HANDLERS, &tree.recall);
    link_destroy(tree.parent);
    tree.parent = NULL;
}

static bool call_answered(const struct call *call)
{
    return AWAIT(!call->link || call->reply, now() + 2 * HANDSHAKE_SECONDS) && call->link;
}

/* Returns 0, or the errno that says why not. */
static int join(const char *address, int port, bool is_agent)
{
    AUTO(call_clear) struct call call = {0};

    call_dial(&call, address, port);
    if (call.link)
        send_numbers(call.link, MESSAGE_JOIN, node.number);
    if (!call_answered(&call))
        return call.cause ? call.cause : ETIMEDOUT;
    take_as_parent(&call, is_agent);
    return 0;
}

/* The first of CALLS to be through, COUNT while some still try, or -1 once all have failed. */
static long first_through(const struct call *calls, size_t count)
{
    long result = -1;
    for (size_t i = 0; i < count; i++) {
        if (calls[i].link && link_established(calls[i].link))
            return (long)i;
        if (calls[i].link)
            result = (long)count;
    }
    return result;
}

static struct call *reach_agent(struct call *calls, char *const *addresses)
{
    size_t count = strv_count(addresses);
    AUTO_STRV char **faults = NULL;
    long winner;

    for (size_t i = 0; i < count; i++)
        call_dial(&calls[i], addresses[i], tree.agent_port);
    AWAIT((winner = first_through(calls, count)) != (long)count, now() + 2 * HANDSHAKE_SECONDS);
    for (size_t i = 0; i < count; i++) {
        if ((long)i == winner)
            continue;
        strv_addf(&faults, "%s: %s", addresses[i],
                  strerror(calls[i].cause ? calls[i].cause : ETIMEDOUT));
        call_clear(&calls[i]);
    }
    if (winner >= 0 && winner < (long)count) {
        tree.agent_address = xstrdup(addresses[winner]);
        return &calls[winner];
    }
    AUTO_FREE char *list = strv_join(faults, ", ");
    error_set("cannot connect to the tool's host at port %d (%s); set CTI_HOST_ADDRESS to an "
              "address of it that the nodes can reach",
              tree.agent_port, list);
    return NULL;
}

static int take_place(struct call *agent, const struct writer *facts)
{
    AUTO_FREE char *own_address = link_own_address(agent->link);
    AUTO_WRITER struct writer hello = {0};

    tree.listener =
        listener_create(strcmp(own_address, "127.0.0.1") == 0, tree.key, on_stranger, NULL);
    if (!tree.listener)
        return -1;
    put_u32(&hello, MESSAGE_HELLO);
    put_u32(&hello, PROTOCOL_VERSION);
    put_text(&hello, node.name);
    put_u32(&hello, (uint32_t)listener_port(tree.listener));
    put_raw(&hello, facts->data, facts->size);
    link_send(agent->link, &hello);
    if (!call_answered(agent))
        return failure("the agent turned it away");

    struct reader place = reader_of(agent->reply->data, agent->reply->size);
    bool is_place = get_u32(&place) == MESSAGE_PLACE;
    node.number = get_u32(&place);
    tree.branch.fanout = get_u32(&place);
    const char *parent = get_text(&place);
    int port = (int)get_u32(&place);
    if (!is_place || place.failed || !tree.branch.fanout)
        return failure("the agent's answer is malformed");

    bool stays = !*parent || join(parent, port, false) != 0;
    if (!agent->link)
        return failure("the agent has gone");
    send_numbers(agent->link, MESSAGE_PLACED, stays);
    if (stays)
        take_as_parent(agent, true);
    else
        AWAIT(!agent->link, now() + HANDSHAKE_SECONDS);
    return 0;
}

int uplink_join(char *const *addresses, int port, const char *key, const struct writer *facts,
                work_handler_f *handler)
{
    AUTO_FREE struct call *calls = xcalloc(strv_count(addresses), sizeof *calls);

    tree.key = key;
    tree.agent_port = port;
    tree.handler = handler;
    tree.branch.notify = pass_notices_up;

    struct call *agent = reach_agent(calls, addresses);
    if (!agent)
        return -1;
    int result = take_place(agent, facts);
    call_clear(agent);
    return result;
}

enum uplink_end uplink_serve(const bool *stop)
{
    for (;;) {
        AWAIT(*stop || !tree.parent || tree.outbox.count, NEVER);
        flush_notices();
        if (*stop)
            return UPLINK_STOPPED;

        double pause = 0, deadline = now() + REDIAL_SECONDS;
        while (!tree.parent && !*stop) {
            int cause = join(tree.agent_address, tree.agent_port, true);
            if (cause == 0)
                fold_merge(&tree.outbox, &tree.standing);
            else if (cause == ECONNREFUSED || cause == EPROTO)
                return UPLINK_AGENT_DEAD;
            else if (!task_pace(&pause, 5, deadline))
                return UPLINK_CUT_OFF;
        }
    }
}

void uplink_leave(void)
{
    call_clear(&tree.recall);
    /* Those below may be using their whole grace. */
    AWAIT(!tree.busy || !tree.parent, now() + TOOL_GRACE_SECONDS + LEAVE_SECONDS);
    flush_notices();
    AWAIT(!tree.parent || link_flushed(tree.parent), now() + LEAVE_SECONDS);
    link_destroy(tree.parent);
    tree.parent = NULL;
    listener_destroy(tree.listener);
    branch_clear(&tree.branch);
}
