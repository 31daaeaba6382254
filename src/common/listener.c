/* Anyone can connect here, so nothing that lacks the key may hold a place that a daemon needs. The
 * first packet of a handshake proves the key. The kernel keeps a connection until that has come,
 * and of those that we take and that prove nothing, the oldest give way. */
#include "common/listener.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/task.h"

enum {
    PROVEN_LIMIT = 256, /* then the rest wait in the kernel's queue, where they cost nothing */
    UNPROVEN_LIMIT = 128,
    ACCEPTS_IN_A_TURN = 16
};

/* A link that has yet to send a message. */
struct stranger {
    TAILQ_ENTRY(stranger) list;
    struct listener *listener;
    struct link *link;
};

struct listener {
    struct event *socket;
    int port;
    char key[KEY_TEXT_SIZE];
    void (*first_message)(struct link *, struct blob *, void *);
    void *context;
    bool paused;
    TAILQ_HEAD(strangers, stranger) strangers; /* oldest first */
};

static struct link *forget(struct stranger *stranger)
{
    struct listener *listener = stranger->listener;
    struct link *link = stranger->link;

    TAILQ_REMOVE(&listener->strangers, stranger, list);
    event_add(listener->socket, NULL);
    free(stranger);
    return link;
}

static void on_message(struct link *link, struct blob *message, void *context)
{
    struct stranger *stranger = context;
    struct listener *listener = stranger->listener;

    forget(stranger);
    listener->first_message(link, message, listener->context);
}

static void on_closed(struct link *link, int cause, void *stranger)
{
    (void)link, (void)cause;
    forget(stranger);
}

static void admit(struct listener *listener, int fd)
{
    static const struct link_handlers handlers = {on_message, on_closed};
    struct stranger *stranger = xcalloc(1, sizeof *stranger);

    stranger->listener = listener;
    stranger->link = link_secure(fd, false, listener->key, &handlers, stranger);
    if (stranger->link)
        TAILQ_INSERT_TAIL(&listener->strangers, stranger, list);
    else
        free(stranger);
}

/* Turns away all but the newest KEPT of the unproven, and gives the number of the proven. */
static size_t make_room(struct listener *listener, size_t kept)
{
    size_t proven = 0, unproven = 0;

    for (struct stranger *stranger = TAILQ_LAST(&listener->strangers, strangers), *older; stranger;
         stranger = older) {
        older = TAILQ_PREV(stranger, strangers, list);
        if (link_proven(stranger->link))
            proven++;
        else if (++unproven > kept)
            link_turn_away(forget(stranger));
    }
    return proven;
}

static void on_connections(evutil_socket_t socket, short what, void *context)
{
    (void)what;
    struct listener *listener = context;

    if (make_room(listener, UNPROVEN_LIMIT - ACCEPTS_IN_A_TURN) >= PROVEN_LIMIT ||
        listener->paused) {
        event_del(listener->socket);
        return;
    }
    for (int i = 0; i < ACCEPTS_IN_A_TURN; i++) {
        int fd = accept4(socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && errno == EMFILE)
            make_room(listener, 0);
        if (fd < 0)
            return;
        admit(listener, fd);
    }
}

static int bound_socket(bool loopback_only)
{
    struct sockaddr_in6 any = {.sin6_family = AF_INET6};
    struct sockaddr_in ipv4 = {.sin_family = AF_INET,
                               .sin_addr.s_addr = loopback_only ? htonl(INADDR_LOOPBACK) : 0};
    int fd = loopback_only ? -1 : link_socket(AF_INET6);

    if (fd >= 0) {
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
        if (bind(fd, (struct sockaddr *)&any, sizeof any) == 0)
            return fd;
        close(fd);
    }
    fd = link_socket(AF_INET);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&ipv4, sizeof ipv4) < 0)
        close_descriptor(&fd);
    return fd;
}

struct listener *listener_create(bool loopback_only, const char *key,
                                 void (*first_message)(struct link *, struct blob *, void *),
                                 void *context)
{
    /* The port lies at the same place for either family. */
    struct sockaddr_in6 address = {0};
    socklen_t size = sizeof address;
    int fd = bound_socket(loopback_only);

    if (fd < 0 || listen(fd, INT16_MAX) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0) {
        error_set("cannot listen on a TCP port: %m");
        close_descriptor(&fd);
        return NULL;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){HANDSHAKE_SECONDS}, sizeof(int));
    struct listener *listener = xcalloc(1, sizeof *listener);
    listener->port = ntohs(address.sin6_port);
    snprintf(listener->key, sizeof listener->key, "%s", key);
    listener->first_message = first_message;
    listener->context = context;
    TAILQ_INIT(&listener->strangers);
    listener->socket = watch_descriptor(fd, on_connections, listener);
    return listener;
}

void listener_pause(struct listener *listener, bool paused)
{
    if (listener->paused && !paused)
        event_add(listener->socket, NULL);
    listener->paused = paused;
}

int listener_port(const struct listener *listener)
{
    return listener->port;
}

void listener_destroy(struct listener *listener)
{
    if (!listener)
        return;
    while (!TAILQ_EMPTY(&listener->strangers))
        link_destroy(forget(TAILQ_FIRST(&listener->strangers)));
    watch_end(&listener->socket);
    explicit_bzero(listener->key, sizeof listener->key);
    free(listener);
}
