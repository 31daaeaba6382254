#include "frontend/agent/session.h"

#include <search.h>
#include <string.h>

#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/manifest.h"
#include "frontend/agent/requests.h"
#include "frontend/agent/startup.h"
#include "frontend/agent/tool.h"

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct session_entry *)a)->name, ((const struct session_entry *)b)->name);
}

struct session_entry *session_entry(const struct session *session, const char *name)
{
    struct session_entry **found =
        tfind(&(struct session_entry){.name = (char *)name}, &session->entries, by_name);
    return found ? *found : NULL;
}

struct session_entry *session_add_entry(struct session *session, const char *name,
                                        const char *source, enum offer_kind kind)
{
    struct session_entry *entry = xcalloc(1, sizeof *entry);

    *entry = (struct session_entry){.name = xstrdup(name), .source = xstrdup(source), .kind = kind};
    if (!tsearch(entry, &session->entries, by_name))
        abort();
    return entry;
}

static void entry_destroy(void *object)
{
    struct session_entry *entry = object;
    free(entry->name);
    free(entry->source);
    free(entry->library_directory);
    strv_clear(&entry->shared_libraries);
    free(entry);
}

struct session *session_take_turn(struct session *session)
{
    if (!AWAIT(!session->busy, NEVER)) {
        error_set("the session has ended");
        return NULL;
    }
    session->busy = true;
    return session;
}

void session_end_turn(struct session **session)
{
    if (*session)
        (*session)->busy = false;
}

char *session_next_lock(const struct session *session)
{
    return xformat(".lock.%zu", strv_count(session->lock_files) + 1);
}

void session_add_lock(struct session *session, const char *name)
{
    strv_addf(&session->lock_files, "%s/%s", session->root, name);
}

int session_finish(struct session *session, struct request *request, const char *doing)
{
    struct tree *tree = session->job->tree;

    if (request_await(request, tree) < 0)
        return -1;
    FOLD_FOREACH (entry, &request->result) {
        if (entry->value.kind == RESULT_ABSENT) {
            rangeset_intersect(&entry->set, &session->nodes);
            if (entry->set.count)
                fold_add(&session->absent, entry->value, &entry->set);
            rangeset_subtract(&session->nodes, &entry->set);
        }
    }
    if (!session->nodes.count)
        return results_check(&session->absent, RESULT_ABSENT, tree, doing);
    return results_check(&request->result, RESULT_FAILED, tree, doing);
}

static void retire(struct session *session)
{
    struct manifest *manifest;
    struct tool *tool;

    handle_remove(HANDLE_SESSION, session->handle);
    LIST_FOREACH (manifest, &session->manifests, list)
        handle_remove(HANDLE_MANIFEST, manifest->handle);
    LIST_FOREACH (tool, &session->tools, list)
        handle_remove(HANDLE_TOOL, tool->handle);
}

static void session_free(struct session *session)
{
    retire(session);
    while (!LIST_EMPTY(&session->manifests))
        manifest_destroy(LIST_FIRST(&session->manifests));
    while (!LIST_EMPTY(&session->tools))
        tool_destroy(LIST_FIRST(&session->tools));
    LIST_REMOVE(session, list);
    tdestroy(session->entries, entry_destroy);
    rangeset_clear(&session->nodes);
    fold_clear(&session->absent);
    strv_clear(&session->lock_files);
    free(session->root);
    free(session);
}

void sessions_retire(struct job *job)
{
    struct session *session;
    LIST_FOREACH (session, &job->sessions, list)
        retire(session);
}

void sessions_free(struct job *job)
{
    for (struct session *session = LIST_FIRST(&job->sessions), *next; session; session = next) {
        next = LIST_NEXT(session, list);
        session_free(session);
    }
}

struct session *session_create(struct job *job)
{
    if (startup_await(job) < 0)
        return NULL;

    struct session *session = xcalloc(1, sizeof *session);
    AUTO_WRITER struct writer body = {0};
    AUTO_REQUEST struct request request = {0};

    session->handle = handle_add(HANDLE_SESSION, session);
    session->job = job;
    session->root = xformat("%s/%u", job->directory, session->handle);
    rangeset_unite(&session->nodes, &job->nodes);
    LIST_INSERT_HEAD(&job->sessions, session, list);

    put_u32(&body, session->handle);
    request_send(&request, job->tree, OP_CREATE_SESSION, &body, &session->nodes, 0);
    if (session_finish(session, &request, "make a session") == 0)
        return session;
    session_free(session);
    return NULL;
}

int session_destroy(struct session *session)
{
    struct job *job = session->job;
    AUTO_WRITER struct writer body = {0};

    retire(session);
    users_expel(&session->users);
    put_u32(&body, session->handle);
    int result = request_run(job->tree, OP_DESTROY_SESSION, &body, &session->nodes,
                             TOOL_GRACE_SECONDS + TOOL_KILL_SECONDS, "end the session");
    session_free(session);
    /* A manager ends our daemons with the job, and they clean up as they go. */
    return job_has_ended(job) ? 0 : result;
}
