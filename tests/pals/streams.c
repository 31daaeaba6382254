/* The ranks' standard streams. The shepherd never blocks on them or on a stopped launcher. */
#include <err.h>
#include <event2/bufferevent.h>
#include <fcntl.h>
#include <unistd.h>

#include "shepherd.h"

enum {
    BACKLOG_LIMIT = 1 << 20
};

struct stream {
    struct stream *next;
    struct event *readable;
    struct evbuffer *pending;
    int fd; /* -1 after its end */
    int rank, descriptor;
};

static struct stream *streams;
static struct bufferevent *input;

static void open_pipe(int ends[2], int ours)
{
    if (pipe2(ends, O_CLOEXEC) < 0)
        err(1, "pipe");
    evutil_make_socket_nonblocking(ends[ours]);
}

static void on_input_taken(struct bufferevent *pipe, void *unused)
{
    (void)pipe, (void)unused;
    tell_launcher(INPUT_TAKEN, 0, NULL, 0);
}

int input_open(void)
{
    int ends[2];
    open_pipe(ends, 1);
    input = bufferevent_socket_new(shepherd.base, ends[1], BEV_OPT_CLOSE_ON_FREE);
    return ends[0];
}

void input_give(const char *data, size_t size)
{
    if (input && size) {
        bufferevent_setcb(input, NULL, on_input_taken, NULL, NULL);
        bufferevent_write(input, data, size);
    } else if (input) {
        bufferevent_free(input);
        input = NULL;
    }
}

static void pass_on(struct stream *stream, bool last)
{
    struct evbuffer *out = evbuffer_new();
    for (size_t size; (size = evbuffer_get_length(stream->pending));) {
        ssize_t newline =
            setting("lines") ? evbuffer_search(stream->pending, "\n", 1, NULL).pos : -1;
        if (newline >= 0)
            size = (size_t)newline + 1;
        else if (setting("lines") && !last)
            break;
        if (setting("label"))
            evbuffer_add_printf(out, "%s %d: ", setting("host"), stream->rank);
        evbuffer_remove_buffer(stream->pending, out, size);
    }
    if (evbuffer_get_length(out))
        tell_launcher(OUTPUT, stream->descriptor, evbuffer_pullup(out, -1),
                      evbuffer_get_length(out));
    evbuffer_free(out);
}

static void on_readable(int fd, short what, void *context)
{
    (void)what;
    struct stream *stream = context;
    bool ended = evbuffer_read(stream->pending, fd, -1) == 0;
    pass_on(stream, ended);
    if (ended || (shepherd.launcher &&
                  evbuffer_get_length(bufferevent_get_output(shepherd.launcher)) > BACKLOG_LIMIT))
        event_del(stream->readable);
    if (ended)
        close_descriptor(&stream->fd);
}

int output_open(struct stream **stream, int rank, int descriptor)
{
    int ends[2];
    open_pipe(ends, 0);
    *stream = xcalloc(1, sizeof **stream);
    **stream = (struct stream){
        .next = streams,
        .readable = event_new(shepherd.base, ends[0], EV_READ | EV_PERSIST, on_readable, *stream),
        .pending = evbuffer_new(),
        .fd = ends[0],
        .rank = rank,
        .descriptor = descriptor};
    streams = *stream;
    event_add(streams->readable, NULL);
    return ends[1];
}

void output_drain(struct stream *stream)
{
    while (stream->fd >= 0 && evbuffer_get_length(stream->pending) < BACKLOG_LIMIT &&
           evbuffer_read(stream->pending, stream->fd, -1) > 0)
        continue;
    pass_on(stream, true);
}

void outputs_resume(void)
{
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (stream->fd >= 0)
            event_add(stream->readable, NULL);
}
