#include "daemon/channel.h"

#include "common/link.h"
#include "common/node_info.h"
#include "common/proc.h"
#include "common/task.h"
#include "daemon/ranks.h"

struct question {
    LIST_ENTRY(question) list;
    uint64_t id;
    struct fold *replies;
    bool finished;
};

static void on_message(struct link *link, struct blob *message, void *context)
{
    (void)link;
    struct tool *tool = context;
    struct reader reader = reader_of(message->data, message->size);
    enum channel_message type = get_u32(&reader);
    uint64_t id = get_u64(&reader);
    const char *named = get_text(&reader);
    struct fold_value value = {0};
    AUTO_RANGESET struct rangeset about = {0};
    struct question *question;

    value.data = get_bytes(&reader, &value.size);
    if (reader.failed || !*named || rangeset_parse(&about, named) < 0)
        about = ranks_numbers();

    if (type == CHANNEL_NOTICE) {
        value.kind = NOTICE_FROM_TOOL;
        value.tag = tool->id;
        notify(value, &about);
        return;
    }
    /* An answer that comes after its deadline finds no question. */
    value.kind = RESULT_REPLY;
    LIST_FOREACH (question, &tool->questions, list) {
        if (question->id == id && type == CHANNEL_REPLY)
            fold_add(question->replies, value, &about);
        else if (question->id == id)
            question->finished = true;
    }
}

static void on_closed(struct link *link, int cause, void *context)
{
    (void)link, (void)cause;
    ((struct tool *)context)->channel = NULL;
}

void channel_open(struct tool *tool, int fd)
{
    static const struct link_handlers handlers = {.receive = on_message, .closed = on_closed};
    tool->channel = link_local(fd, &handlers, tool);
}

void channel_drain(struct tool *tool)
{
    if (tool->channel)
        link_drain(tool->channel);
}

void channel_close(struct tool *tool)
{
    link_destroy(tool->channel);
    tool->channel = NULL;
}

static void send_question(const struct tool *tool, uint64_t id, struct reader *body)
{
    AUTO_RANGESET struct rangeset asked = {0}, here = ranks_numbers();
    AUTO_WRITER struct writer message = {0};

    get_set(body, &asked);
    rangeset_intersect(&here, &asked);
    AUTO_FREE char *text = rangeset_format(&here);
    put_u64(&message, id);
    put_text(&message, text);
    put_raw(&message, body->at, (size_t)(body->end - body->at));
    link_send(tool->channel, &message);
}

int handle_ask(struct work *work)
{
    static uint64_t asked;
    struct tool *tool = tool_find(get_u32(&work->body));
    struct question question = {.id = ++asked, .replies = work->replies};

    if (!tool)
        return failure("the tool does not run there");
    if (tool->channel)
        send_question(tool, question.id, &work->body);
    LIST_INSERT_HEAD(&tool->questions, &question, list);
    tool->users++;
    AWAIT(question.finished || tool->reported, work->deadline);
    tool->users--;
    LIST_REMOVE(&question, list);

    if (question.finished)
        return 0;
    if (tool->reported)
        return failure(CTI_TOOL_ENDED "%d", shell_status(tool->child->status));
    return await_failure("the tool did not answer in time");
}
