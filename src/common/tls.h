/* TLS 1.3 in which both ends prove a pre-shared key, and there are no certificates. */
#ifndef CTI_TLS_H
#define CTI_TLS_H

#include <openssl/ssl.h>
#include <stdbool.h>

/* One end of a connection. KEY, hexadecimal text, must outlive the handshake. */
SSL *tls_create(int fd, const char *key, bool dialling);

/* SSL_get_error, which also forgets the failure so that it is not taken for another link's. */
int tls_state(SSL *ssl, int result);

/* What is written waits for tls_flush, which returns 0 or an errno and may have to be repeated.
 * After tls_gather, many records wait, to leave in few large packets. */
void tls_gather(SSL *ssl);
int tls_flush(SSL *ssl);

#endif
