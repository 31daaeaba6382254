/* The calls that start tool daemons and talk to them. */
#include <string.h>

#include "frontend/client.h"

static cti_tool_id_t start(cti_manifest_id_t manifest, const char *program,
                           const char *const args[], const char *const env[], bool with_channel)
{
    CALL_ON(call, CALL_START_TOOL, manifest);
    put_text(&call.request, program);
    put_strv(&call.request, (char *const *)args);
    put_strv(&call.request, (char *const *)env);
    put_u32(&call.request, with_channel);
    return is_given(program, "program") ? call_for_id(&call) : 0;
}

int cti_execToolDaemon(cti_manifest_id_t manifest, const char *program, const char *const args[],
                       const char *const env[])
{
    return start(manifest, program, args, env, false) == 0;
}

cti_tool_id_t cti_startTool(cti_manifest_id_t manifest, const char *program,
                            const char *const args[], const char *const env[])
{
    return start(manifest, program, args, env, true);
}

/* Its own copy, so that a reply is aligned for anything. */
static char *copy_bytes(struct reader *reader, size_t *size)
{
    const char *data = get_bytes(reader, size);
    char *copy = allocated(malloc(*size + 1));

    reader->failed |= !copy;
    return copy ? memcpy(copy, data, *size + 1) : NULL;
}

static cti_replyList_t *call_for_replies(struct call *call)
{
    struct reader *results = &call->results;
    size_t length;

    call->cancellable = true;
    cti_replyList_t *list = call_make(call) < 0 ? NULL : allocated(calloc(1, sizeof *list));
    if (!list)
        return NULL;

    uint32_t count = get_count(results, sizeof count);
    list->replies = allocated(calloc(count + 1, sizeof *list->replies));
    while (list->replies && list->numReplies < (int)count) {
        cti_reply_t *reply = &list->replies[list->numReplies++];
        reply->ranks = copy_bytes(results, &length);
        reply->data = copy_bytes(results, &reply->size);
    }
    count = get_count(results, sizeof count);
    list->absences = allocated(calloc(count + 1, sizeof *list->absences));
    while (list->absences && list->numAbsences < (int)count) {
        cti_absence_t *absence = &list->absences[list->numAbsences++];
        absence->ranks = copy_bytes(results, &length);
        absence->hosts = copy_bytes(results, &length);
        absence->reason = copy_bytes(results, &length);
    }
    if (list->replies && list->absences && !results->failed)
        return list;
    cti_destroyReplyList(list);
    return NULL;
}

void cti_destroyReplyList(cti_replyList_t *list)
{
    if (!list)
        return;
    for (int i = 0; i < list->numReplies; i++) {
        free(list->replies[i].ranks);
        free(list->replies[i].data);
    }
    for (int i = 0; i < list->numAbsences; i++) {
        free(list->absences[i].ranks);
        free(list->absences[i].hosts);
        free(list->absences[i].reason);
    }
    free(list->replies);
    free(list->absences);
    free(list);
}

cti_replyList_t *cti_askTool(cti_tool_id_t tool, const char *ranks, const void *data, size_t size,
                             double seconds)
{
    if (size > CTI_MESSAGE_LIMIT) {
        error_set("a question of %zu bytes is past the limit of %d", size, CTI_MESSAGE_LIMIT);
        return NULL;
    }
    if ((ranks && !is_given(ranks, "rank")) || (size && !is_present(data, "question")))
        return NULL;

    CALL_ON(call, CALL_ASK, tool);
    put_text(&call.request, ranks);
    put_double(&call.request, seconds);
    put_bytes(&call.request, data, size);
    return call_for_replies(&call);
}

cti_replyList_t *cti_readToolNotices(cti_tool_id_t tool, double seconds)
{
    CALL_ON(call, CALL_READ_NOTICES, tool);
    put_double(&call.request, seconds);
    return call_for_replies(&call);
}

int cti_getToolDescriptor(cti_tool_id_t tool)
{
    CALL_ON(call, CALL_WATCH_TOOL, tool);
    return call_for_descriptor(&call);
}

int cti_waitTool(cti_tool_id_t tool, double seconds, int *status)
{
    CALL_ON(call, CALL_WAIT_TOOL, tool);
    return call_for_end(&call, seconds, status);
}
