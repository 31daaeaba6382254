#include "cli/ask.h"

#include <string.h>

int probe_start(struct job *job)
{
    job->probe = job_start_tool(job, 0, PROBE_PROGRAM, NULL);
    return job->probe ? 0 : -1;
}

static json_t *absence(const char *ranks, const char *reason)
{
    return json_pack("{s:s, s:s, s:o, s:b}", "event", EVENT_MISSING, "ranks", ranks, "reason",
                     json_text(reason), "absent", true);
}

static json_t *decode(const cti_replyList_t *list)
{
    json_t *messages = json_array();

    for (int i = 0; i < list->numReplies; i++) {
        const cti_reply_t *reply = &list->replies[i];
        json_t *message = json_loadb(reply->data, reply->size, 0, NULL);
        json_object_set_new(message, "ranks", json_string(reply->ranks));
        json_array_append_new(messages, message);
    }
    for (int i = 0; i < list->numAbsences; i++)
        json_array_append_new(messages, absence(list->absences[i].ranks, list->absences[i].reason));
    return messages;
}

json_t *probe_ask(const struct job *job, const struct rangeset *ranks, json_t *question,
                  double seconds)
{
    AUTO_FREE char *bytes = json_bytes(question);
    AUTO_FREE char *set = ranks ? rangeset_format(ranks) : xformat("0-%d", job->rank_count - 1);
    AUTO_REPLIES cti_replyList_t *list =
        cti_askTool(job->probe, set, bytes, strlen(bytes), seconds);

    json_decref(question);
    return list ? decode(list) : json_pack("[o]", absence(set, cti_error_str()));
}

json_t *probe_notices(const struct job *job)
{
    AUTO_REPLIES cti_replyList_t *list = cti_readToolNotices(job->probe, 0);

    if (!list)
        library_failure();
    return list ? decode(list) : NULL;
}
