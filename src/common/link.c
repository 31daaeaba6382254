#include "common/link.h"

#include <endian.h>
#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/task.h"
#include "common/tls.h"

enum {
    SILENCE_SECONDS = 60,  /* after which a link whose other host is gone counts as cut */
    TURN_SIZE = 1 << 20,   /* how much one link moves before the others have their turn */
    RECORD_SIZE = 16 << 10 /* of TLS */
};

/* Not a bufferevent: that takes a turn of the loop for each TLS record and copies it once more,
 * which doubles the cost of staging. */
struct link {
    int fd;
    SSL *ssl; /* NULL for a local link */
    char key[KEY_TEXT_SIZE];
    struct event *readable, *writable;
    struct event *timer; /* limits the handshake, and later brings the next turn */
    const struct link_handlers *handlers;
    void *context;
    bool established, delivering, destroyed, output_ended;
    struct sockaddr_storage dialled;
    socklen_t dialled_size; /* 0 unless we dialled */

    uint32_t length;        /* of the message that is coming in, as sent */
    struct writer incoming; /* and what there is of it */
    size_t length_read;
    bool marked; /* the socket has a low-water mark */
    struct evbuffer *output;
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

void link_destroy(struct link *link)
{
    if (!link)
        return;
    link->destroyed = true;
    if (link->delivering)
        return;
    event_free(link->readable);
    event_free(link->writable);
    event_free(link->timer);
    SSL_free(link->ssl);
    close(link->fd);
    evbuffer_free(link->output);
    writer_clear(&link->incoming);
    explicit_bzero(link->key, sizeof link->key);
    free(link);
}

static void report_closed(struct link *link, int cause)
{
    link->delivering = true;
    link->handlers->closed(link, cause, link->context);
    link->delivering = false;
    link_destroy(link);
}

/* Says whether the link still exists. */
static bool deliver(struct link *link)
{
    struct blob *message = blob_take(&link->incoming);

    link->length_read = 0;
    link->delivering = true;
    link->handlers->receive(link, message, link->context);
    link->delivering = false;
    blob_release(message);
    if (!link->destroyed)
        return true;
    link_destroy(link);
    return false;
}

/* The outcome of a call that has moved nothing: 0 to try again on an event, else an errno. */
static int outcome(struct link *link, long result, bool writing)
{
    int cause = result == 0 ? 0 : errno;

    if (link->ssl) {
        int state = tls_state(link->ssl, (int)result);
        writing = state == SSL_ERROR_WANT_WRITE;
        cause = writing || state == SSL_ERROR_WANT_READ ? EAGAIN
                : state == SSL_ERROR_SYSCALL            ? errno
                                                        : 0;
    }
    if (cause != EAGAIN && cause != EINTR)
        return cause ? cause : link->established ? EPIPE : EPROTO;
    if (writing)
        event_add(link->writable, NULL);
    return 0;
}

static long take_bytes(struct link *link, void *data, size_t size)
{
    errno = 0;
    return link->ssl ? SSL_read(link->ssl, data, (int)size) : read(link->fd, data, size);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* Waking for each packet of a long message costs more than all the copying. TLS may hold up to a
 * record of what is missing, so the mark stays that far short of it. */
static void sleep_until_worth_it(struct link *link)
{
    size_t missing = link->incoming.capacity - link->incoming.size;
    size_t mark = missing <= 2 * RECORD_SIZE ? 1 : missing - 2 * RECORD_SIZE + 1;

    if (link->ssl && (mark > 1 || link->marked))
        set_option(link->fd, SOL_SOCKET, SO_RCVLOWAT, (int)(mark < TURN_SIZE ? mark : TURN_SIZE));
    link->marked = mark > 1;
}

/* Reads straight into the message that the handler will get. */
static void receive(struct link *link, size_t turn)
{
    struct writer *incoming = &link->incoming;

    for (size_t moved = 0; moved < turn;) {
        bool in_length = link->length_read < sizeof link->length;
        long got = in_length ? take_bytes(link, (char *)&link->length + link->length_read,
                                          sizeof link->length - link->length_read)
                             : take_bytes(link, incoming->data + incoming->size,
                                          incoming->capacity - incoming->size);
        if (got <= 0) {
            int cause = outcome(link, got, false);
            if (cause)
                report_closed(link, cause);
            else
                sleep_until_worth_it(link);
            return;
        }
        moved += (size_t)got;
        *(in_length ? &link->length_read : &incoming->size) += (size_t)got;
        if (link->length_read < sizeof link->length)
            continue;
        if (in_length && le32toh(link->length) > FRAME_LIMIT) {
            report_closed(link, EMSGSIZE);
            return;
        }
        if (in_length) {
            incoming->capacity = le32toh(link->length);
            incoming->data = xrealloc(NULL, incoming->capacity, 1);
        }
        if (incoming->size == incoming->capacity && !deliver(link))
            return;
    }
    /* What TLS has read ahead would not make the socket readable. */
    event_add(link->timer, &(struct timeval){0});
}

/* Returns 0 or an errno. */
static int transmit(struct link *link)
{
    struct evbuffer_iovec piece;
    size_t moved = 0;
    long sent = 1;

    if (link->ssl && evbuffer_get_length(link->output) > RECORD_SIZE)
        tls_gather(link->ssl);
    while (sent > 0 && moved < TURN_SIZE && evbuffer_get_length(link->output)) {
        evbuffer_peek(link->output, -1, NULL, &piece, 1);
        errno = 0;
        sent = link->ssl ? SSL_write(link->ssl, piece.iov_base, (int)piece.iov_len)
                         : send(link->fd, piece.iov_base, piece.iov_len, MSG_NOSIGNAL);
        moved += sent > 0 ? (size_t)sent : 0;
        evbuffer_drain(link->output, sent > 0 ? (size_t)sent : 0);
    }
    if (sent <= 0)
        return outcome(link, sent, true);
    int cause = link->ssl ? tls_flush(link->ssl) : 0;
    if (!cause && !link_flushed(link))
        event_add(link->writable, NULL);
    return cause;
}

static void set_tcp_options(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    /* A cut link never closes by itself. */
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, SILENCE_SECONDS / 3);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, SILENCE_SECONDS / 6);
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, SILENCE_SECONDS * 1000);
}

static int dial(const struct sockaddr_storage *address, socklen_t size)
{
    int fd = link_socket(address->ss_family);

    if (fd >= 0 && connect(fd, (const struct sockaddr *)address, size) < 0 && errno != EINPROGRESS)
        close_descriptor(&fd);
    return fd;
}

/* After a listener under a flood has turned us away. The handshake's limit runs on. */
static int dial_again(struct link *link)
{
    AUTO_CLOSE int fd = dial(&link->dialled, link->dialled_size);

    event_del(link->readable);
    event_del(link->writable);
    if (fd < 0 || dup3(fd, link->fd, O_CLOEXEC) < 0)
        return errno;
    SSL_free(link->ssl);
    if (!(link->ssl = tls_create(link->fd, link->key, true)))
        return ENOMEM;
    set_tcp_options(link->fd);
    event_add(link->readable, NULL);
    event_add(link->writable, NULL);
    return 0;
}

static int shake_hands(struct link *link)
{
    errno = 0;
    int result = SSL_do_handshake(link->ssl);

    link->established = result == 1;
    if (link->established)
        event_del(link->timer);
    int cause = link->established ? 0 : outcome(link, result, false);
    return cause == ECONNRESET && link->dialled_size ? dial_again(link) : cause;
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    struct link *link = context;
    int cause = link->established ? 0 : what & EV_TIMEOUT ? ETIMEDOUT : shake_hands(link);

    if (cause) {
        report_closed(link, cause);
    } else if (link->established) {
        /* A write fails when the peer has gone. Reading reports that, after its last words. */
        if (transmit(link) != 0) {
            evbuffer_drain(link->output, SIZE_MAX);
            shutdown(link->fd, SHUT_RD);
        }
        receive(link, TURN_SIZE);
    }
}

struct link *link_local(int fd, const struct link_handlers *handlers, void *context)
{
    struct link *link = xcalloc(1, sizeof *link);

    *link =
        (struct link){.fd = fd,
                      .readable = event_new(loop_base(), fd, EV_READ | EV_PERSIST, on_ready, link),
                      .writable = event_new(loop_base(), fd, EV_WRITE, on_ready, link),
                      .timer = evtimer_new(loop_base(), on_ready, link),
                      .handlers = handlers,
                      .context = context,
                      .established = true,
                      .output = evbuffer_new()};
    if (!link->readable || !link->writable || !link->timer || !link->output)
        abort();
    evutil_make_socket_nonblocking(fd);
    event_add(link->readable, NULL);
    return link;
}

struct link *link_secure(int fd, bool dialling, const char *key,
                         const struct link_handlers *handlers, void *context)
{
    struct link *link = link_local(fd, handlers, context);

    link->established = false;
    snprintf(link->key, sizeof link->key, "%s", key);
    if (!(link->ssl = tls_create(fd, link->key, dialling))) {
        link_destroy(link);
        return NULL;
    }
    set_tcp_options(fd);
    event_add(link->timer, &(struct timeval){.tv_sec = HANDSHAKE_SECONDS});
    if (dialling)
        event_add(link->writable, NULL);
    return link;
}

int link_socket(int family)
{
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    /* Every kernel has it, and it does not pace: BBR's timers triple the time that staging takes.
     * Once a connection has begun to pace, it is too late. */
    if (fd >= 0)
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
    return fd;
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
    struct sockaddr_storage peer = {0};
    socklen_t size = found->ai_addrlen;
    memcpy(&peer, found->ai_addr, size);
    freeaddrinfo(found);

    int fd = dial(&peer, size);
    if (fd < 0)
        error_set("%m");
    struct link *link = fd < 0 ? NULL : link_secure(fd, true, key, handlers, context);
    if (link) {
        link->dialled = peer;
        link->dialled_size = size;
    }
    return link;
}

void link_hand_over(struct link *link, const struct link_handlers *handlers, void *context)
{
    link->handlers = handlers;
    link->context = context;
}

bool link_established(const struct link *link)
{
    return link->established;
}

bool link_proven(const struct link *link)
{
    return link->established || SSL_session_reused(link->ssl);
}

/* By a reset, since an orderly close means the wrong key. */
void link_turn_away(struct link *link)
{
    setsockopt(link->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
    link_destroy(link);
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

    getpeername(link->fd, (struct sockaddr *)&address, &size);
    return address_text(&address, size);
}

char *link_own_address(const struct link *link)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;

    getsockname(link->fd, (struct sockaddr *)&address, &size);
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
    struct evbuffer *output = link->output;
    /* A message that could not be built goes as one that is too long, which fails the link. */
    uint32_t length = htole32(head->failed ? UINT32_MAX : (uint32_t)(head->size + size));

    if (link->output_ended)
        return;
    evbuffer_add(output, &length, sizeof length);
    if (head->size)
        evbuffer_add(output, head->data, head->size);
    if (size >= WORTH_SHARING)
        evbuffer_add_reference(output, tail, size, release_reference, blob_hold(blob));
    else if (size)
        evbuffer_add(output, tail, size);
    if (!event_pending(link->writable, EV_WRITE, NULL))
        event_active(link->writable, EV_WRITE, 0);
}

void link_send(struct link *link, const struct writer *message)
{
    link_send_with(link, message, NULL, NULL, 0);
}

void link_end_output(struct link *link)
{
    evbuffer_drain(link->output, SIZE_MAX);
    shutdown(link->fd, SHUT_WR);
    link->output_ended = true;
}

bool link_flushed(const struct link *link)
{
    return !evbuffer_get_length(link->output) &&
           !(link->ssl && BIO_wpending(SSL_get_wbio(link->ssl)));
}

void link_drain(struct link *link)
{
    receive(link, SIZE_MAX);
}

void link_warm_up(void)
{
    SSL_free(tls_create(-1, "", false));
}
