/* A tool daemon's end of the tool channel. */
#include <string.h>

#include "cti.h"

#include "common/node_info.h"
#include "common/wire.h"

int cti_be_getChannelDescriptor(void)
{
    const char *number = getenv(CHANNEL_VARIABLE);
    return number ? (int)strtol(number, NULL, 10) : -1;
}

cti_question_t *cti_be_readQuestion(void)
{
    AUTO_WRITER struct writer message = {0};
    size_t size;

    if (frame_receive(cti_be_getChannelDescriptor(), &message) < 0)
        return NULL;
    struct reader reader = reader_of(message.data, message.size);
    uint64_t id = get_u64(&reader);
    const char *ranks = get_text(&reader);
    const char *data = get_bytes(&reader, &size);

    /* One block, so that free releases it. The data comes first, to be aligned for anything. */
    cti_question_t *question =
        reader.failed ? NULL : malloc(sizeof *question + size + strlen(ranks) + 2);
    if (!question)
        return NULL;
    question->id = id;
    question->size = size;
    question->data = memcpy(question + 1, data, size + 1);
    question->ranks = memcpy(question->data + size + 1, ranks, strlen(ranks) + 1);
    return question;
}

static int send_message(enum channel_message type, uint64_t id, const char *ranks, const void *data,
                        size_t size)
{
    AUTO_WRITER struct writer message = {0};

    if (size > CTI_MESSAGE_LIMIT || (size && !data) ||
        (ranks && (!*ranks || ranks[strspn(ranks, "0123456789,-")])))
        return 1;
    put_u32(&message, type);
    put_u64(&message, id);
    put_text(&message, ranks);
    put_bytes(&message, data, size);
    return frame_send(cti_be_getChannelDescriptor(), &message) < 0;
}

int cti_be_reply(const cti_question_t *question, const char *ranks, const void *data, size_t size)
{
    return !question || send_message(CHANNEL_REPLY, question->id, ranks, data, size);
}

int cti_be_finishAnswer(const cti_question_t *question)
{
    return !question || send_message(CHANNEL_FINISHED, question->id, NULL, NULL, 0);
}

int cti_be_sendNotice(const char *ranks, const void *data, size_t size)
{
    return send_message(CHANNEL_NOTICE, 0, ranks, data, size);
}
