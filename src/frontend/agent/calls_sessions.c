/* The calls on files, sessions, manifests and tools. */
#include <string.h>

#include "common/files.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/call.h"
#include "frontend/agent/placement.h"
#include "frontend/agent/requests.h"
#include "frontend/agent/tool.h"
#include "frontend/agent/transfer.h"
#include "frontend/elf/symbols.h"

static void use_session(struct call *call, struct session *session)
{
    use_begin(&call->job_use, &session->job->users, &call->cancelled);
    use_begin(&call->session_use, &session->users, &call->cancelled);
}

struct session *call_session(struct call *call)
{
    struct session *session = handle_find(HANDLE_SESSION, get_u64(&call->arguments));
    if (session)
        use_session(call, session);
    return session;
}

struct tool *call_tool(struct call *call)
{
    struct tool *tool = handle_find(HANDLE_TOOL, get_u64(&call->arguments));
    if (tool)
        use_session(call, tool->session);
    return tool;
}

/* Also takes the session's turn, into *TURN. */
static struct manifest *call_manifest(struct call *call, struct session **turn)
{
    uint64_t id = get_u64(&call->arguments);
    struct manifest *manifest = handle_find(HANDLE_MANIFEST, id);

    if (!manifest)
        return NULL;
    use_session(call, manifest->session);
    *turn = session_take_turn(manifest->session);
    /* Another thread may have sent it meanwhile. */
    return *turn ? handle_find(HANDLE_MANIFEST, id) : NULL;
}

struct symbol_query {
    const char *path;
    char *const *names;
    bool any;
};

static int query_symbols(void *context)
{
    const struct symbol_query *query = context;
    struct elf_symbols *symbols = elf_symbols_open(query->path);
    char *const *name = query->names;

    if (!symbols)
        return -1;
    while (*name && elf_symbols_mention(symbols, *name) != query->any)
        name++;
    elf_symbols_close(symbols);
    return (*name != NULL) == query->any;
}

int call_contains_symbols(struct call *call)
{
    AUTO_FREE char *path = path_from(call->context.directory, get_text(&call->arguments));
    AUTO_STRV char **names = get_strv(&call->arguments);
    cti_symbol_query_t query = get_u32(&call->arguments);

    if (query != CTI_SYMBOLS_ALL && query != CTI_SYMBOLS_ANY)
        return failure("%d is not a kind of query", (int)query);
    int found =
        task_offload(query_symbols, &(struct symbol_query){path, names, query == CTI_SYMBOLS_ANY});
    put_u32(&call->results, found > 0);
    return found < 0 ? -1 : 0;
}

int call_create_session(struct call *call)
{
    struct job *job = call_job(call);
    const struct session *session = job ? session_create(job) : NULL;

    if (!session)
        return -1;
    put_u64(&call->results, session->handle);
    return 0;
}

int call_describe_session(struct call *call)
{
    const struct session *session = call_session(call);

    if (!session)
        return -1;
    put_text(&call->results, session->root);
    put_strv(&call->results, session->lock_files);
    return 0;
}

int call_destroy_session(struct call *call)
{
    struct session *session = call_session(call);

    use_end(&call->session_use);
    return session ? session_destroy(session) : -1;
}

int call_create_manifest(struct call *call)
{
    struct session *session = call_session(call);

    if (!session)
        return -1;
    put_u64(&call->results, manifest_create(session)->handle);
    return 0;
}

int call_add(struct call *call)
{
    AUTO_TURN struct session *session = NULL;
    struct manifest *manifest = call_manifest(call, &session);
    enum addition addition = get_u32(&call->arguments);
    const char *name = get_text(&call->arguments);

    return manifest && manifest_add(manifest, addition, name, &call->context) ? 0 : -1;
}

int call_send(struct call *call)
{
    AUTO_TURN struct session *session = NULL;
    struct manifest *manifest = call_manifest(call, &session);

    if (!manifest)
        return -1;
    AUTO_FREE char *lock_name = session_next_lock(session);
    int result = transfer_manifest(manifest, lock_name, &call->context);
    manifest_destroy(manifest);
    if (result < 0)
        return -1;
    session_add_lock(session, lock_name);
    return results_check(&session->absent, RESULT_ABSENT, session->job->tree, "stage the files");
}

/* A bare name is first taken for a binary that the session has, wherever that came from. */
static const struct session_entry *add_program(struct manifest *manifest, const char *program,
                                               const struct context *context)
{
    AUTO_FREE char *name = xformat("bin/%s", program);
    const struct session_entry *known =
        strchr(program, '/') ? NULL : session_entry(manifest->session, name);

    if (known && known->staged)
        return known;
    return manifest_add(manifest, ADD_BINARY, known ? known->source : program, context);
}

int call_start_tool(struct call *call)
{
    AUTO_TURN struct session *session = NULL;
    struct manifest *manifest = call_manifest(call, &session);
    const char *name = get_text(&call->arguments);
    AUTO_STRV char **arguments = get_strv(&call->arguments);
    AUTO_STRV char **env = get_strv(&call->arguments);
    struct tool_request request = {arguments, env, get_u32(&call->arguments)};

    if (!manifest || check_assignments(env) < 0)
        return -1;
    const struct session_entry *program = add_program(manifest, name, &call->context);
    if (!program)
        return -1;
    uint32_t tool = tool_start(manifest, program, &request, &call->context);
    manifest_destroy(manifest);
    put_u64(&call->results, tool);
    return tool ? 0 : -1;
}

int call_ask(struct call *call)
{
    struct tool *tool = call_tool(call);
    AUTO_RANGESET struct rangeset ranks = {0};

    if (!tool || placement_parse(tool->session->job, get_text(&call->arguments), &ranks) < 0)
        return -1;
    double seconds = get_double(&call->arguments);
    return tool_ask(tool, &ranks, seconds, call->arguments, &call->results);
}

int call_read_notices(struct call *call)
{
    struct tool *tool = call_tool(call);
    double deadline = deadline_after(get_double(&call->arguments));

    return tool ? tool_read_notices(tool, deadline, &call->results) : -1;
}

int call_watch_tool(struct call *call)
{
    struct tool *tool = call_tool(call);

    if (!tool)
        return -1;
    flags_add(&tool->flags, &call->fds[0]);
    return 0;
}

int call_wait_tool(struct call *call)
{
    const struct tool *tool = call_tool(call);

    if (!tool)
        return -1;
    bool ended = AWAIT(!tool->running.count, deadline_after(get_double(&call->arguments)));
    if (!ended && task_cancelled())
        return failure("cancelled");
    put_u32(&call->results, ended);
    put_u32(&call->results, (uint32_t)tool->status);
    return 0;
}
