#include "common/listener.h"

#include <event2/listener.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/task.h"

enum {
    STRANGERS_LIMIT = 256
};

/* A link that has yet to send a message. */
struct stranger {
    TAILQ_ENTRY(stranger) list;
    struct listener *listener;
    struct link *link;
};

struct listener {
    struct evconnlistener *socket;
    int port;
    char key[KEY_TEXT_SIZE];
    void (*first_message)(struct link *, struct blob *, void *);
    void *context;
    TAILQ_HEAD(, stranger) strangers; /* oldest first */
    size_t stranger_count;
};

static struct link *forget(struct stranger *stranger)
{
    struct listener *listener = stranger->listener;
    struct link *link = stranger->link;

    TAILQ_REMOVE(&listener->strangers, stranger, list);
    listener->stranger_count--;
    evconnlistener_enable(listener->socket);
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

static void on_connection(struct evconnlistener *socket, evutil_socket_t fd, struct sockaddr *peer,
                          int size, void *context)
{
    (void)peer, (void)size;
    static const struct link_handlers handlers = {on_message, on_closed};
    struct listener *listener = context;
    struct stranger *stranger = xcalloc(1, sizeof *stranger);

    stranger->listener = listener;
    stranger->link = link_secure(fd, false, listener->key, &handlers, stranger);
    if (!stranger->link) {
        free(stranger);
        return;
    }
    TAILQ_INSERT_TAIL(&listener->strangers, stranger, list);
    /* The rest wait in the kernel's queue, where they cost no descriptors. */
    if (++listener->stranger_count >= STRANGERS_LIMIT)
        evconnlistener_disable(socket);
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
    struct listener *listener = xcalloc(1, sizeof *listener);
    listener->port = ntohs(address.sin6_port);
    snprintf(listener->key, sizeof listener->key, "%s", key);
    listener->first_message = first_message;
    listener->context = context;
    TAILQ_INIT(&listener->strangers);
    listener->socket = evconnlistener_new(loop_base(), on_connection, listener,
                                          LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    return listener;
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
    evconnlistener_free(listener->socket);
    explicit_bzero(listener->key, sizeof listener->key);
    free(listener);
}
