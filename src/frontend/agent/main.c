/* The agent: one for each tool process, which it outlives only to clean up.
 *
 *   cti-agent TOOL_PID, with the control socket of calls.h as CONTROL_FD */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/link.h"
#include "common/log.h"
#include "common/proc.h"
#include "common/spawn.h"
#include "common/task.h"
#include "frontend/agent/call.h"
#include "frontend/agent/job.h"
#include "frontend/wlm/wlm.h"

struct connection {
    struct call call;
    struct link *link;
    struct blob *request;
    struct use use;
};

static struct users connections;
static bool tool_gone;

static int dispatch(struct call *call)
{
    static int (*const handlers[CALL_COUNT])(struct call *) = {
        [CALL_WLM] = call_wlm,
        [CALL_HOSTNAME] = call_hostname,
        [CALL_CONTAINS_SYMBOLS] = call_contains_symbols,
        [CALL_LAUNCH] = call_launch,
        [CALL_ATTACH] = call_attach,
        [CALL_JOB_OF_LAUNCHER] = call_job_of_launcher,
        [CALL_SUBMIT] = call_submit,
        [CALL_LIST_JOBS] = call_list_jobs,
        [CALL_ADD] = call_add,
        [CALL_SEND] = call_send,
        [CALL_START_TOOL] = call_start_tool,
        [CALL_IS_VALID] = call_is_valid,
        [CALL_DESCRIBE_APP] = call_describe_app,
        [CALL_PLACEMENT] = call_placement,
        [CALL_BINARIES] = call_binaries,
        [CALL_PROCESSES] = call_processes,
        [CALL_TIME_LEFT] = call_time_left,
        [CALL_RELEASE_BARRIER] = call_release_barrier,
        [CALL_SIGNAL] = call_signal,
        [CALL_WAIT_APP] = call_wait_app,
        [CALL_WATCH_APP] = call_watch_app,
        [CALL_END_APP] = call_end_app,
        [CALL_DEREGISTER] = call_deregister,
        [CALL_CREATE_SESSION] = call_create_session,
        [CALL_DESCRIBE_SESSION] = call_describe_session,
        [CALL_DESTROY_SESSION] = call_destroy_session,
        [CALL_CREATE_MANIFEST] = call_create_manifest,
        [CALL_ASK] = call_ask,
        [CALL_READ_NOTICES] = call_read_notices,
        [CALL_WATCH_TOOL] = call_watch_tool,
        [CALL_WAIT_TOOL] = call_wait_tool,
    };
    enum call_number number = get_u32(&call->arguments);

    if (number >= CALL_COUNT)
        return failure("the library and cti-agent are from different releases");
    if (number < CALLS_WITH_CONTEXT)
        get_context(&call->arguments, &call->context);
    if (call->context.log_directory)
        log_open(call->context.log_directory, "agent");

    int result = handlers[number](call);
    if (result == 0 && call->results.failed)
        return failure("the result is past the limit of %d MiB", FRAME_LIMIT >> 20);
    if (result < 0)
        log_debug("call %d failed: %s", number, error_text());
    return result;
}

static void answer(struct connection *connection)
{
    struct call *call = &connection->call;
    AUTO_WRITER struct writer head = {0};

    call->arguments = reader_of(connection->request->data, connection->request->size);
    bool failed = dispatch(call) < 0;
    use_end(&call->job_use);
    use_end(&call->session_use);

    put_text(&head, !failed ? "" : *error_text() ? error_text() : "the call failed");
    struct blob *results = blob_take(&call->results);
    if (connection->link)
        link_send_with(connection->link, &head, results, results->data, results->size);
    blob_release(results);
}

static void serve_call(void *context)
{
    AUTO_FREE struct connection *connection = context;
    struct call *call = &connection->call;

    task_cancel_by(&call->cancelled);
    if (AWAIT(connection->request, NEVER))
        answer(connection);
    /* Before the tool hears, so that a pipe which it then closes has no other writer here. */
    for (size_t i = 0; i < COUNT_OF(call->fds); i++)
        close_descriptor(&call->fds[i]);

    task_cancel_by(&tool_gone);
    AWAIT(!connection->link || link_flushed(connection->link), NEVER);
    link_destroy(connection->link);
    blob_release(connection->request);
    context_clear(&call->context);
    use_end(&connection->use);
}

static void on_message(struct link *link, struct blob *message, void *context)
{
    (void)link;
    struct connection *connection = context;

    if (connection->request)
        connection->call.cancelled = true;
    else
        connection->request = blob_hold(message);
}

static void on_closed(struct link *link, int cause, void *context)
{
    (void)link, (void)cause;
    struct connection *connection = context;

    connection->link = NULL;
    connection->call.cancelled = true;
}

static void on_control(evutil_socket_t socket, short what, void *context)
{
    (void)what, (void)context;
    static const struct link_handlers handlers = {on_message, on_closed};
    int fds[DESCRIPTORS_LIMIT];
    char byte;

    if (descriptors_receive(socket, &byte, 1, fds, COUNT_OF(fds)) <= 0)
        tool_gone = true;
    if (fds[0] < 0)
        return;
    struct connection *connection = xcalloc(1, sizeof *connection);
    for (size_t i = 0; i < COUNT_OF(connection->call.fds); i++)
        connection->call.fds[i] = fds[i + 1];
    connection->link = link_local(fds[0], &handlers, connection);
    use_begin(&connection->use, &connections, &connection->call.cancelled);
    task_start(serve_call, connection);
}

static void on_tool_gone(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    tool_gone = true;
}

static void serve(void *context)
{
    /* A child that the tool has forked keeps the socket open, so its process is watched too. */
    struct event *tool = watch_descriptor(*(int *)context, on_tool_gone, NULL);
    struct event *control = watch_descriptor(dup(CONTROL_FD), on_control, NULL);

    watch_signal(SIGTERM, on_tool_gone, NULL);
    watch_signal(SIGINT, on_tool_gone, NULL);
    watch_signal(SIGHUP, on_tool_gone, NULL);
    AWAIT(tool_gone, NEVER);
    watch_end(&tool);
    watch_end(&control);

    users_expel(&connections);
    jobs_destroy_all();
    wlm_shut_down();
}

/* If someone stops the agent, the kernel continues it at the tool's next call, or at its end. */
static void wake_on_calls(pid_t agent)
{
    proc_continue_on_input(agent, CONTROL_FD);
}

int main(int argc, char **argv)
{
    closefrom(CONTROL_FD + 1);
    tool_pid = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
    int tool = tool_pid > 0 && tool_pid == getppid() ? proc_open(tool_pid) : -1;
    if (tool < 0) {
        fputs("cti-agent is started by the cti library, on Linux 5.3 or later\n", stderr);
        return 2;
    }
    /* No child of the tool's, so that its waits never see us. */
    pid_t agent = chdir("/") < 0 ? -1 : fork();
    if (agent > 0)
        wake_on_calls(agent);
    if (agent != 0)
        _exit(0);

    signal(SIGPIPE, SIG_IGN);
    spawn_raise_descriptor_limit();
    loop_run(serve, &tool);
    return 0;
}
