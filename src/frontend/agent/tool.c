#include "frontend/agent/tool.h"

#include <string.h>

#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/placement.h"
#include "frontend/agent/requests.h"
#include "frontend/agent/transfer.h"

enum {
    UNREAD_LIMIT = 256 << 20,
    LOST_STATUS = 255
};

void tool_destroy(struct tool *tool)
{
    handle_remove(HANDLE_TOOL, tool->handle);
    LIST_REMOVE(tool, list);
    rangeset_clear(&tool->running);
    fold_clear(&tool->notices);
    fold_clear(&tool->absences);
    flags_clear(&tool->flags);
    free(tool);
}

static bool has_news(const struct tool *tool)
{
    return tool->notices.count || tool->absences.count || tool->overflowed;
}

static void note_gone(struct tool *tool, const struct rangeset *nodes, const char *why, int status)
{
    AUTO_RANGESET struct rangeset gone = {0};

    rangeset_unite(&gone, nodes);
    rangeset_intersect(&gone, &tool->running);
    if (!gone.count)
        return;
    rangeset_subtract(&tool->running, &gone);
    fold_add(&tool->absences, fold_text(RESULT_ABSENT, 0, why), &gone);
    if (status > tool->status)
        tool->status = status;
    flags_set(&tool->flags, true);
}

static void note_lost_nodes(struct job *job, const struct fold_entry *notice)
{
    AUTO_RANGESET struct rangeset lost = {0};
    struct session *session;
    struct tool *tool;

    RANGESET_FOREACH (number, &notice->set)
        if ((size_t)number < job->tree->numbered_count && job->tree->numbered[number]->lost)
            rangeset_add(&lost, (uint32_t)number);
    LIST_FOREACH (session, &job->sessions, list)
        LIST_FOREACH (tool, &session->tools, list)
            note_gone(tool, &lost, notice->value.data, LOST_STATUS);
}

void tools_take_notice(struct job *job, const struct fold_entry *notice)
{
    if (notice->value.kind == NOTICE_NODE_LOST) {
        note_lost_nodes(job, notice);
        return;
    }
    struct tool *tool = handle_find(HANDLE_TOOL, notice->value.tag);
    if (!tool)
        return;
    if (notice->value.kind == NOTICE_TOOL_ENDED) {
        AUTO_FREE char *why = xformat(CTI_TOOL_ENDED "%s", notice->value.data);
        note_gone(tool, &notice->set, why, (int)strtol(notice->value.data, NULL, 10));
    } else if (tool->notices.bytes > UNREAD_LIMIT) {
        tool->overflowed = true;
    } else {
        fold_add(&tool->notices, notice->value, &notice->set);
        flags_set(&tool->flags, true);
    }
}

/* Whether DIRECTORY has a library of a name that something in the manifest takes from lib. */
static bool would_hide_library(const struct manifest *manifest, const char *directory)
{
    for (size_t i = 0; i < manifest->count; i++) {
        for (char **name = manifest->entries[i]->shared_libraries; name && *name; name++) {
            AUTO_FREE char *apart = xformat("%s/%s", directory, *name);
            if (session_entry(manifest->session, apart))
                return true;
        }
    }
    return false;
}

/* The program's own clashing dependencies, those of what is sent with it, then the rest. */
static char **library_directories(const struct manifest *manifest,
                                  const struct session_entry *program)
{
    char **directories = NULL;

    if (program->library_directory)
        strv_add(&directories, program->library_directory);
    for (size_t i = 0; i < manifest->count; i++) {
        const struct session_entry *entry = manifest->entries[i];
        if (entry->library_directory && entry != program &&
            (starts_with(entry->name, "lib/") ||
             !would_hide_library(manifest, entry->library_directory)))
            strv_add(&directories, entry->library_directory);
    }
    strv_add(&directories, "lib");
    return directories;
}

/* A tool without a channel has no way to learn that a node is missing, so for it that is fatal. */
static int check_whole(const struct session *session, const struct tool_request *request)
{
    if (request->has_channel)
        return 0;
    return results_check(&session->absent, RESULT_ABSENT, session->job->tree, "start the tool");
}

static int start_copies(const struct tool *tool, const struct manifest *manifest,
                        const struct session_entry *program, const struct tool_request *request,
                        const struct context *context)
{
    struct session *session = tool->session;
    AUTO_FREE char *lock_name = session_next_lock(session);
    AUTO_WRITER struct writer body = {0};
    AUTO_REQUEST struct request started = {0};
    AUTO(tool_start_clear)
    struct tool_start start = {.session = session->handle,
                               .tool = tool->handle,
                               .has_channel = request->has_channel,
                               .check_libraries = program->unchecked,
                               .container = env_value(context->env, CTI_CONTAINER_INSTANCE_ENV_VAR),
                               .lock_name = lock_name,
                               .argv = strv_copy(STRV(program->name)),
                               .env = strv_copy(request->env),
                               .library_directories = library_directories(manifest, program)};

    strv_extend(&start.argv, request->arguments);
    put_tool_start(&body, &start);
    request_send(&started, session->job->tree, OP_START_TOOL, &body, &session->nodes, 0);
    if (session_finish(session, &started, "start the tool") == 0 &&
        check_whole(session, request) == 0) {
        session_add_lock(session, lock_name);
        return 0;
    }
    KEEP_FAILURE;
    put_u32(&body, tool->handle);
    request_run(session->job->tree, OP_STOP_TOOL, &body, &session->nodes, 0, "stop the tool");
    return -1;
}

uint32_t tool_start(const struct manifest *manifest, const struct session_entry *program,
                    const struct tool_request *request, const struct context *context)
{
    struct session *session = manifest->session;

    if (transfer_manifest(manifest, "", context) < 0 || check_whole(session, request) < 0)
        return 0;

    /* It exists before it starts, since its first notices may come before the answers do. */
    struct tool *tool = xcalloc(1, sizeof *tool);
    uint32_t handle = tool->handle = handle_add(HANDLE_TOOL, tool);
    tool->session = session;
    tool->notices.ordered = true;
    rangeset_unite(&tool->running, &session->job->nodes);
    LIST_INSERT_HEAD(&session->tools, tool, list);

    if (start_copies(tool, manifest, program, request, context) < 0)
        handle = 0;
    FOLD_FOREACH (entry, &session->absent)
        note_gone(tool, &entry->set, entry->value.data, LOST_STATUS);
    if (!handle || !request->has_channel)
        tool_destroy(tool);
    return handle;
}

static void put_ranks(struct writer *writer, const struct rangeset *ranks)
{
    AUTO_FREE char *text = rangeset_format(ranks);
    put_text(writer, text);
}

static void put_replies(struct writer *writer, const struct fold_entry *entries, size_t count)
{
    put_u32(writer, (uint32_t)count);
    for (size_t i = 0; i < count; i++) {
        put_ranks(writer, &entries[i].set);
        put_bytes(writer, entries[i].value.data, entries[i].value.size);
    }
}

/* ABSENCES are by node. ASKED, unless NULL, narrows the ranks that they stand for. */
static void put_absences(struct writer *writer, const struct job *job, const struct fold *absences,
                         const struct rangeset *asked)
{
    put_u32(writer, (uint32_t)absences->count);
    FOLD_FOREACH (entry, absences) {
        AUTO_RANGESET struct rangeset ranks = placement_ranks_on(job, &entry->set);
        AUTO_STRV char **names = tree_names(job->tree, &entry->set);
        AUTO_FREE char *hosts = strv_join(names, ",");

        if (asked)
            rangeset_intersect(&ranks, asked);
        put_ranks(writer, &ranks);
        put_text(writer, hosts);
        put_text(writer, entry->value.data);
    }
}

static int by_lowest_rank(const void *a, const void *b, void *context)
{
    const struct fold_entry *entries = context;
    size_t left = *(const size_t *)a, right = *(const size_t *)b;
    int64_t first = rangeset_next(&entries[left].set, 0),
            second = rangeset_next(&entries[right].set, 0);

    if (first != second)
        return first < second ? -1 : 1;
    return (left > right) - (left < right);
}

static void put_sorted_replies(struct writer *writer, const struct fold *results)
{
    AUTO_FREE size_t *order = xcalloc(results->count, sizeof *order);
    size_t count = 0;

    for (size_t i = 0; i < results->count; i++)
        if (results->entries[i].value.kind == RESULT_REPLY)
            order[count++] = i;
    qsort_r(order, count, sizeof *order, by_lowest_rank, results->entries);

    AUTO_FREE struct fold_entry *sorted = xcalloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = results->entries[order[i]];
    put_replies(writer, sorted, count);
}

int tool_ask(struct tool *tool, const struct rangeset *ranks, double seconds,
             struct reader question, struct writer *replies)
{
    struct job *job = tool->session->job;
    AUTO_RANGESET struct rangeset nodes = placement_nodes_of(job, ranks);
    AUTO_WRITER struct writer body = {0};
    AUTO_REQUEST struct request request = {0};
    AUTO_FOLD struct fold absences = {0};

    FOLD_FOREACH (entry, &tool->session->absent) {
        AUTO_RANGESET struct rangeset absent = {0};
        rangeset_unite(&absent, &entry->set);
        rangeset_intersect(&absent, &nodes);
        if (absent.count)
            fold_add(&absences, entry->value, &absent);
    }
    rangeset_intersect(&nodes, &tool->session->nodes);

    put_u32(&body, tool->handle);
    put_set(&body, ranks);
    put_raw(&body, question.at, (size_t)(question.end - question.at));
    request_send(&request, job->tree, OP_ASK, &body, &nodes,
                 seconds >= 0 ? seconds - job->tree->seconds : NEVER);
    if (request_await(&request, job->tree) < 0)
        return -1;

    FOLD_FOREACH (entry, &request.result)
        if (entry->value.kind == RESULT_FAILED || entry->value.kind == RESULT_ABSENT)
            fold_add(&absences, fold_text(RESULT_ABSENT, 0, entry->value.data), &entry->set);
    put_sorted_replies(replies, &request.result);
    put_absences(replies, job, &absences, ranks);
    return 0;
}

int tool_read_notices(struct tool *tool, double deadline, struct writer *replies)
{
    /* Once every copy has ended there is nothing more to wait for. */
    if (!AWAIT(has_news(tool) || !tool->running.count, deadline) && task_cancelled())
        return failure("cancelled");
    if (tool->overflowed) {
        tool->overflowed = false;
        return failure("notices were dropped, as more than %d MiB of them lay unread",
                       UNREAD_LIMIT >> 20);
    }
    put_replies(replies, tool->notices.entries, tool->notices.count);
    put_absences(replies, tool->session->job, &tool->absences, NULL);
    fold_clear(&tool->notices);
    fold_clear(&tool->absences);
    flags_set(&tool->flags, false);
    return 0;
}
