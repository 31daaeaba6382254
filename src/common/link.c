#include "common/link.h"

#include <endian.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/task.h"
#include "common/tls.h"

enum {
    SILENCE_SECONDS = 60, /* after which a link whose other host is gone counts as cut */
    STRANGERS_LIMIT = 256,
    WRITE_SIZE = 256 << 10
};

struct link {
    struct bufferevent *stream;
    const struct link_handlers *handlers;
    void *context;
    bool established, delivering, destroyed;
    char key[KEY_TEXT_SIZE];

    struct listener *listener; /* while it is a stranger */
    TAILQ_ENTRY(link) list;
};

struct listener {
    struct evconnlistener *socket;
    int port;
    char key[KEY_TEXT_SIZE];
    struct link_handlers handlers;
    void *context;
    TAILQ_HEAD(, link) strangers; /* oldest first */
    size_t stranger_count;
};

struct blob *blob_take(struct writer *writer)
{
    struct blob *blob = xcalloc(1, sizeof *blob);
    *blob = (struct blob){.users = 1, .size = writer->size, .data = writer->data};
    *writer = (struct writer){0};
    return blob;
}

struct blob *blob_hold(struct blob *blob)
{
    blob->users++;
    return blob;
}

void blob_release(struct blob *blob)
{
    if (blob && --blob->users == 0) {
        free(blob->data);
        free(blob);
    }
}

static void leave_listener(struct link *link)
{
    if (!link->listener)
        return;
    TAILQ_REMOVE(&link->listener->strangers, link, list);
    link->listener->stranger_count--;
    evconnlistener_enable(link->listener->socket);
    link->listener = NULL;
}

void link_destroy(struct link *link)
{
    if (!link)
        return;
    leave_listener(link);
    link->destroyed = true;
    if (link->delivering)
        return;
    bufferevent_free(link->stream);
    explicit_bzero(link->key, sizeof link->key);
    free(link);
}

static void report_closed(struct link *link, int cause)
{
    link->delivering = true;
    if (link->handlers->closed)
        link->handlers->closed(link, cause, link->context);
    link->delivering = false;
    link_destroy(link);
}

static void on_data(struct bufferevent *stream, void *context)
{
    struct link *link = context;
    struct evbuffer *input = bufferevent_get_input(stream);
    uint32_t size;

    while (evbuffer_copyout(input, &size, sizeof size) == sizeof size) {
        size = le32toh(size);
        if (size > FRAME_LIMIT) {
            report_closed(link, EMSGSIZE);
            return;
        }
        if (evbuffer_get_length(input) < sizeof size + size)
            return;

        struct writer bytes = {.data = xrealloc(NULL, size, 1), .size = size};
        evbuffer_drain(input, sizeof size);
        evbuffer_remove(input, bytes.data, size);
        struct blob *message = blob_take(&bytes);
        link->delivering = true;
        link->handlers->receive(link, message, link->context);
        link->delivering = false;
        blob_release(message);
        if (link->destroyed) {
            link_destroy(link);
            return;
        }
    }
}

static void on_event(struct bufferevent *stream, short what, void *context)
{
    struct link *link = context;
    int cause = errno;

    if (what & BEV_EVENT_CONNECTED) {
        link->established = true;
        if (!link->listener)
            bufferevent_set_timeouts(stream, NULL, NULL);
        return;
    }
    if (what & BEV_EVENT_TIMEOUT)
        cause = ETIMEDOUT;
    else if (what & BEV_EVENT_EOF || cause == 0 || cause == EAGAIN || cause == EINPROGRESS)
        cause = link->established ? EPIPE : EPROTO;
    report_closed(link, cause);
}

static struct link *link_create(const struct link_handlers *handlers, void *context)
{
    struct link *link = xcalloc(1, sizeof *link);
    link->handlers = handlers;
    link->context = context;
    return link;
}

static struct link *link_begin(struct link *link, struct bufferevent *stream)
{
    if (!stream)
        abort();
    link->stream = stream;
    bufferevent_setcb(stream, on_data, NULL, on_event, link);
    bufferevent_set_max_single_write(stream, WRITE_SIZE);
    bufferevent_enable(stream, EV_READ | EV_WRITE);
    return link;
}

struct link *link_local(int fd, const struct link_handlers *handlers, void *context)
{
    struct link *link = link_create(handlers, context);

    link->established = true;
    evutil_make_socket_nonblocking(fd);
    return link_begin(link, bufferevent_socket_new(loop_base(), fd, BEV_OPT_CLOSE_ON_FREE));
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* Takes FD. */
static struct link *link_secure(int fd, enum bufferevent_ssl_state role, const char *key,
                                const struct link_handlers *handlers, void *context)
{
    struct link *link = link_create(handlers, context);

    snprintf(link->key, sizeof link->key, "%s", key);
    SSL *ssl = tls_create(link->key, role == BUFFEREVENT_SSL_CONNECTING);
    if (!ssl) {
        close(fd);
        free(link);
        return NULL;
    }
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    /* A cut link never closes by itself. */
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, SILENCE_SECONDS / 3);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, SILENCE_SECONDS / 6);
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, SILENCE_SECONDS * 1000);

    struct timeval limit = {.tv_sec = HANDSHAKE_SECONDS};
    link_begin(link,
               bufferevent_openssl_socket_new(loop_base(), fd, ssl, role, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_set_timeouts(link->stream, &limit, &limit);
    return link;
}

struct link *link_dial(const char *address, int port, const char *key,
                       const struct link_handlers *handlers, void *context)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM}, *found;
    AUTO_FREE char *service = xformat("%d", port);

    if (getaddrinfo(address, service, &hints, &found) != 0) {
        errno = EINVAL;
        error_set("'%s' is not an address", address);
        return NULL;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, found->ai_addr, found->ai_addrlen) < 0 && errno != EINPROGRESS)) {
        error_set("%m");
        close_descriptor(&fd);
    }
    freeaddrinfo(found);
    return fd < 0 ? NULL : link_secure(fd, BUFFEREVENT_SSL_CONNECTING, key, handlers, context);
}

void link_hand_over(struct link *link, const struct link_handlers *handlers, void *context)
{
    if (link->listener)
        bufferevent_set_timeouts(link->stream, NULL, NULL);
    leave_listener(link);
    link->handlers = handlers;
    link->context = context;
}

bool link_established(const struct link *link)
{
    return link->established;
}

static char *address_text(const struct sockaddr_storage *address, socklen_t size)
{
    static const char MAPPED[] = "::ffff:";
    char text[NI_MAXHOST] = "";

    getnameinfo((const struct sockaddr *)address, size, text, sizeof text, NULL, 0, NI_NUMERICHOST);
    return xstrdup(strncmp(text, MAPPED, strlen(MAPPED)) == 0 ? text + strlen(MAPPED) : text);
}

char *link_peer_address(const struct link *link)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;

    getpeername(bufferevent_getfd(link->stream), (struct sockaddr *)&address, &size);
    return address_text(&address, size);
}

char *link_own_address(const struct link *link)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;

    getsockname(bufferevent_getfd(link->stream), (struct sockaddr *)&address, &size);
    return address_text(&address, size);
}

static void release_reference(const void *data, size_t size, void *blob)
{
    (void)data, (void)size;
    blob_release(blob);
}

void link_send_with(struct link *link, const struct writer *head, struct blob *blob,
                    const char *tail, size_t size)
{
    enum {
        WORTH_SHARING = 4096
    };
    struct evbuffer *output = bufferevent_get_output(link->stream);
    /* A message that could not be built goes as one that is too long, which fails the link. */
    uint32_t length = htole32(head->failed ? UINT32_MAX : (uint32_t)(head->size + size));

    evbuffer_add(output, &length, sizeof length);
    if (head->size)
        evbuffer_add(output, head->data, head->size);
    if (size >= WORTH_SHARING)
        evbuffer_add_reference(output, tail, size, release_reference, blob_hold(blob));
    else if (size)
        evbuffer_add(output, tail, size);
}

void link_send(struct link *link, const struct writer *message)
{
    link_send_with(link, message, NULL, NULL, 0);
}

bool link_flushed(const struct link *link)
{
    return evbuffer_get_length(bufferevent_get_output(link->stream)) == 0;
}

void link_drain(struct link *link)
{
    struct evbuffer *input = bufferevent_get_input(link->stream);

    evbuffer_unfreeze(input, 0);
    while (evbuffer_read(input, bufferevent_getfd(link->stream), -1) > 0)
        continue;
    evbuffer_freeze(input, 0);
    on_data(link->stream, link);
}

void link_warm_up(void)
{
    SSL_free(tls_create("", false));
}

static void on_connection(struct evconnlistener *socket, evutil_socket_t fd, struct sockaddr *peer,
                          int size, void *context)
{
    (void)peer, (void)size;
    struct listener *listener = context;
    struct link *link = link_secure(fd, BUFFEREVENT_SSL_ACCEPTING, listener->key,
                                    &listener->handlers, listener->context);

    if (!link)
        return;
    link->listener = listener;
    TAILQ_INSERT_TAIL(&listener->strangers, link, list);
    /* The rest wait in the kernel's queue, where they cost no descriptors. */
    if (++listener->stranger_count >= STRANGERS_LIMIT)
        evconnlistener_disable(socket);
}

static int bound_socket(bool loopback_only)
{
    const int flags = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    struct sockaddr_in6 any = {.sin6_family = AF_INET6};
    struct sockaddr_in ipv4 = {.sin_family = AF_INET,
                               .sin_addr.s_addr = loopback_only ? htonl(INADDR_LOOPBACK) : 0};
    int fd = loopback_only ? -1 : socket(AF_INET6, flags, 0);

    if (fd >= 0) {
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
        if (bind(fd, (struct sockaddr *)&any, sizeof any) == 0)
            return fd;
        close(fd);
    }
    fd = socket(AF_INET, flags, 0);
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
    listener->handlers.receive = first_message;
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
    for (struct link *link = TAILQ_FIRST(&listener->strangers), *next; link; link = next) {
        next = TAILQ_NEXT(link, list);
        link_destroy(link);
    }
    evconnlistener_free(listener->socket);
    explicit_bzero(listener->key, sizeof listener->key);
    free(listener);
}
