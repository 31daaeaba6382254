/* Connections that carry whole messages on the loop: plain on a local socket, or over TCP by
 * TLS 1.3 with a job's pre-shared key. */
#ifndef CTI_LINK_H
#define CTI_LINK_H

#include "common/wire.h"

enum {
    KEY_BYTES = 32,
    KEY_TEXT_SIZE = 2 * KEY_BYTES + 1,
    HANDSHAKE_SECONDS = 20
};

/* Bytes that several owners share, so that passing them down the tree copies nothing. */
struct blob {
    int users;
    size_t size;
    char *data;
};

struct blob *blob_take(struct writer *writer);
struct blob *blob_hold(struct blob *blob);
void blob_release(struct blob *blob); /* takes NULL */

struct link;

struct link_handlers {
    /* May hold MESSAGE, and may destroy the link. */
    void (*receive)(struct link *link, struct blob *message, void *context);

    /* The link has failed or was closed, for the errno CAUSE; EPROTO means the wrong key. It is
     * destroyed afterwards. */
    void (*closed)(struct link *link, int cause, void *context);
};

/* Takes FD. */
struct link *link_local(int fd, const struct link_handlers *handlers, void *context);

/* A TCP socket to dial or listen with, or -1. */
int link_socket(int family);

/* Takes FD, a TCP socket. KEY is hexadecimal text. Messages may be sent at once. */
struct link *link_secure(int fd, bool dialling, const char *key,
                         const struct link_handlers *handlers, void *context);

/* The same for a new connection to ADDRESS, which is numeric. */
struct link *link_dial(const char *address, int port, const char *key,
                       const struct link_handlers *handlers, void *context);

void link_hand_over(struct link *link, const struct link_handlers *handlers, void *context);
bool link_established(const struct link *link);

/* Whether the peer has shown that it has the key, which its first packet does. */
bool link_proven(const struct link *link);

/* Destroys a link that is not established, in such a way that a peer of ours dials again. */
void link_turn_away(struct link *link);

/* The numeric address of either end, for the caller to free. */
char *link_peer_address(const struct link *link);
char *link_own_address(const struct link *link);

void link_send(struct link *link, const struct writer *message);

/* Sends HEAD and then SIZE bytes at TAIL, which lie in BLOB, as one message. */
void link_send_with(struct link *link, const struct writer *head, struct blob *blob,
                    const char *tail, size_t size);

/* The peer reads the end, and can still send. For a local link. */
void link_end_output(struct link *link);

bool link_flushed(const struct link *link);

/* Delivers what can be read now, for a local link whose peer is known to have ended. */
void link_drain(struct link *link);

void link_destroy(struct link *link); /* takes NULL */

/* Does the slow part of the first handshake ahead of time. */
void link_warm_up(void);

#endif
