/* What the utilities ask of a shepherd, over the socket in its spool. */
#include <err.h>
#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "shepherd.h"

struct tool {
    char *id;
    pid_t pid; /* 0 before it starts */
    bool ended;
};

/* Signals and tools wait here until the utility has exited and its connection closes. */
struct deferred {
    int signal;
    size_t tool;
    char **arguments, **environment;
};

static struct tool *tools;
static size_t tool_count;

void tools_note_end(pid_t pid)
{
    for (size_t i = 0; i < tool_count; i++)
        tools[i].ended |= tools[i].pid == pid;
}

static bool is_deaf(const char *host)
{
    AUTO_FREE char *name = host ? long_name(host) : NULL;
    return name && strcmp(name, setting("host")) == 0;
}

static void accept_tool(struct deferred *deferred, const struct frame *request)
{
    AUTO_STRV char **words = frame_strings(request);
    char **environment = words + 1 + request->value;
    if (is_deaf(setting("DEAF")) || is_deaf(env_value(environment, "FAKEPALS_DEAF")))
        return;
    deferred->tool = tool_count;
    APPEND(tools, tool_count)->id = xstrdup(words[0]);
    for (char **word = words + 1; word < environment; word++)
        strv_add(&deferred->arguments, *word);
    deferred->environment = strv_copy(environment);
    env_set(&deferred->environment, "PALS_SPOOL_DIR", shepherd.spool);
}

static void start_tool(const struct deferred *deferred)
{
    tools[deferred->tool].pid = fork_child((const int[]){-1, -1, -1});
    if (tools[deferred->tool].pid > 0)
        return;
    environ = deferred->environment;
    if (chdir("/") == 0)
        execvp(deferred->arguments[0], deferred->arguments);
    _exit(127);
}

static int copy_file(const struct frame *request, struct evbuffer *out)
{
    if (strcmp(setting("node"), "0") == 0 && !request->value)
        return 0;
    size_t skip = strlen(request->data) + 1;
    AUTO_FREE char *path = xformat("%s/files/%s", shepherd.spool, request->data);
    if (write_file(path, 0600, request->data + skip, request->size - skip) == 0)
        return 0;
    evbuffer_add_printf(out, "Couldn't write %s: %s", path, strerror(errno));
    return 1;
}

static void print_status(struct evbuffer *out)
{
    evbuffer_add_printf(out,
                        "APID: %s\n  User: %d\n  Spool Directory: %s\n  JobID: %s\n"
                        "  Power State: nominal\n  State: running\n  Nodes: %s\n  PMI: %s\n",
                        setting("apid"), getuid(), shepherd.spool,
                        env_get(shepherd.settings, "job"), setting("hosts"),
                        env_get(shepherd.settings, "pmi"));
    for (size_t i = 0; i < tool_count; i++)
        if (!tools[i].ended)
            evbuffer_add_printf(out, "    Tool ID: %s\n", tools[i].id);
}

static void on_request(struct bufferevent *link, void *context)
{
    struct deferred *deferred = context;
    AUTO_FRAME struct frame request = {0};
    if (!frame_take(bufferevent_get_input(link), &request))
        return;
    struct evbuffer *out = evbuffer_new();
    int refused = 0;
    if (request.type == ASK_STATUS)
        print_status(out);
    else if (request.type == ASK_NODES)
        evbuffer_add_printf(out, "%s", setting("hosts"));
    else if (request.type == ASK_TABLE)
        ranks_print_table(out);
    else if (request.type == ASK_STATES)
        ranks_print_states(out);
    else if (request.type == ASK_SIGNAL)
        deferred->signal = request.value;
    else if (request.type == ASK_TOOL)
        accept_tool(deferred, &request);
    else if (request.type == ASK_COPY)
        refused = copy_file(&request, out);
    frame_put(bufferevent_get_output(link), REPLY, refused, evbuffer_pullup(out, -1),
              evbuffer_get_length(out));
    evbuffer_free(out);
}

static void on_closed(struct bufferevent *link, short what, void *context)
{
    (void)what;
    struct deferred *deferred = context;
    bufferevent_free(link);
    if (deferred->signal)
        ranks_signal(deferred->signal);
    if (deferred->arguments)
        start_tool(deferred);
    strv_clear(&deferred->arguments);
    strv_clear(&deferred->environment);
    free(deferred);
}

static void on_connection(struct evconnlistener *listener, int fd, struct sockaddr *address,
                          int size, void *unused)
{
    (void)listener, (void)address, (void)size, (void)unused;
    struct bufferevent *link = bufferevent_socket_new(shepherd.base, fd, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(link, on_request, NULL, on_closed, xcalloc(1, sizeof(struct deferred)));
    bufferevent_enable(link, EV_READ);
}

void requests_listen(void)
{
    struct sockaddr_un address;
    spool_address(&address, setting("apid"));
    if (!evconnlistener_new_bind(shepherd.base, on_connection, NULL, LEV_OPT_CLOSE_ON_EXEC, -1,
                                 (struct sockaddr *)&address, sizeof address))
        err(1, "cannot listen on %s", address.sun_path);
}
