#include "common/tls.h"

#include <errno.h>
#include <openssl/err.h>

#include "common/error.h"
#include "common/link.h"

enum {
    READ_AHEAD_SIZE = 128 << 10,
    GATHER_SIZE = 256 << 10,
    RESTING_SIZE = 8 << 10
};

static const unsigned char IDENTITY[] = "cti";

static SSL_SESSION *session_with_key(SSL *ssl)
{
    static const unsigned char AES_128_GCM_SHA256[] = {0x13, 0x01};
    unsigned char key[KEY_BYTES];
    size_t size;
    SSL_SESSION *session = SSL_SESSION_new();

    if (!session || !OPENSSL_hexstr2buf_ex(key, sizeof key, &size, SSL_get_app_data(ssl), 0) ||
        !SSL_SESSION_set1_master_key(session, key, size) ||
        !SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, AES_128_GCM_SHA256)) ||
        !SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION)) {
        SSL_SESSION_free(session);
        session = NULL;
    }
    OPENSSL_cleanse(key, sizeof key);
    return session;
}

static int offer_key(SSL *ssl, const EVP_MD *digest, const unsigned char **identity, size_t *size,
                     SSL_SESSION **session)
{
    (void)digest;
    *identity = IDENTITY;
    *size = sizeof IDENTITY;
    return (*session = session_with_key(ssl)) != NULL;
}

static int expect_key(SSL *ssl, const unsigned char *identity, size_t size, SSL_SESSION **session)
{
    (void)identity, (void)size;
    return (*session = session_with_key(ssl)) != NULL;
}

static SSL_CTX *create_context(void)
{
    /* Both ends are ours, so neither the site's settings nor the legacy tables have a use. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_LOAD_SSL_STRINGS |
                         OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS | OPENSSL_INIT_NO_ADD_ALL_CIPHERS |
                         OPENSSL_INIT_NO_ADD_ALL_DIGESTS | OPENSSL_INIT_NO_ATEXIT,
                     NULL);
    SSL_CTX *context = SSL_CTX_new(TLS_method());

    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") ||
        !SSL_CTX_set_num_tickets(context, 0)) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_use_session_callback(context, offer_key);
    SSL_CTX_set_psk_find_session_callback(context, expect_key);
    return context;
}

SSL *tls_create(int fd, const char *key, bool dialling)
{
    static SSL_CTX *context;

    if (!context)
        context = create_context();
    SSL *ssl = context ? SSL_new(context) : NULL;
    BIO *buffer = BIO_new(BIO_f_buffer()), *socket = BIO_new_socket(fd, BIO_NOCLOSE);
    if (!ssl || !buffer || !socket || !BIO_set_read_buffer_size(buffer, READ_AHEAD_SIZE)) {
        SSL_free(ssl);
        BIO_free(buffer);
        BIO_free(socket);
        error_set("OpenSSL cannot set up TLS 1.3");
        return NULL;
    }
    /* Not TLS's own reading ahead, which moves all that it holds for each record. */
    SSL_set_bio(ssl, BIO_push(buffer, socket), buffer);
    SSL_set_app_data(ssl, (char *)key);
    /* With nothing trusted, this refuses a server that offers a certificate instead of the key. */
    if (dialling) {
        SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
        SSL_set_connect_state(ssl);
    } else {
        SSL_set_accept_state(ssl);
    }
    return ssl;
}

int tls_state(SSL *ssl, int result)
{
    int saved = errno, state = SSL_get_error(ssl, result);

    ERR_clear_error();
    errno = saved;
    return state;
}

/* Resizing empties the buffer. It is small at rest, as a daemon may have dozens of idle links. */
static void resize_if_empty(BIO *buffer, long size)
{
    if (!BIO_wpending(buffer))
        BIO_set_write_buffer_size(buffer, size);
}

void tls_gather(SSL *ssl)
{
    resize_if_empty(SSL_get_wbio(ssl), GATHER_SIZE);
}

int tls_flush(SSL *ssl)
{
    BIO *buffer = SSL_get_wbio(ssl);

    if (BIO_flush(buffer) <= 0 && !BIO_should_retry(buffer))
        return EPIPE;
    resize_if_empty(buffer, RESTING_SIZE);
    return 0;
}
