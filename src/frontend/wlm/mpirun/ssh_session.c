/* One log-in through libssh2, in a task on the loop. */
#include <errno.h>
#include <libssh2.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/evp.h>
#include <string.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "common/files.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/wlm/mpirun/ssh.h"

enum {
    SSH_PORT = 22
};

struct login {
    const struct ssh_settings *settings;
    double deadline;
    struct addrinfo *addresses;
    int socket;
    LIBSSH2_SESSION *session;
    LIBSSH2_KNOWNHOSTS *known;
    LIBSSH2_CHANNEL *channel;
};

static const struct key_kind {
    const char *methods;
    int sent, known; /* libssh2 has two sets of numbers for them */
} KEY_KINDS[] = {
    {"ssh-ed25519", LIBSSH2_HOSTKEY_TYPE_ED25519, LIBSSH2_KNOWNHOST_KEY_ED25519},
    {"ecdsa-sha2-nistp256", LIBSSH2_HOSTKEY_TYPE_ECDSA_256, LIBSSH2_KNOWNHOST_KEY_ECDSA_256},
    {"ecdsa-sha2-nistp384", LIBSSH2_HOSTKEY_TYPE_ECDSA_384, LIBSSH2_KNOWNHOST_KEY_ECDSA_384},
    {"ecdsa-sha2-nistp521", LIBSSH2_HOSTKEY_TYPE_ECDSA_521, LIBSSH2_KNOWNHOST_KEY_ECDSA_521},
    {"rsa-sha2-512,rsa-sha2-256", LIBSSH2_HOSTKEY_TYPE_RSA, LIBSSH2_KNOWNHOST_KEY_SSHRSA},
};

static bool is_late(const struct login *login)
{
    return task_cancelled() || now() >= login->deadline;
}

static bool await_server(const struct login *login)
{
    int blocked = libssh2_session_block_directions(login->session);
    short events = blocked & LIBSSH2_SESSION_BLOCK_OUTBOUND ? EV_WRITE : EV_READ;

    return task_await_descriptor(login->socket, events, login->deadline);
}

/* Repeats a call until it has a result, or the time is up. */
#define FINISH(login, call)                                                        \
    __extension__({                                                                \
        long finished;                                                             \
        while ((finished = (call)) == LIBSSH2_ERROR_EAGAIN && await_server(login)) \
            continue;                                                              \
        finished;                                                                  \
    })

/* libssh2 would block on ssh-agent's socket, and with it the whole loop. */
static LIBSSH2_RECV_FUNC(receive)
{
    const struct login *login = *abstract;

    if (socket != login->socket && !task_await_readable(socket, login->deadline))
        return -ETIMEDOUT;
    long got = recv(socket, buffer, length, flags);
    if (got == 0 && socket != login->socket)
        return -EPIPE;
    return got < 0 ? -errno : got;
}

static enum ssh_outcome report(const struct login *login, enum ssh_outcome outcome,
                               const char *doing)
{
    char *cause;

    if (is_late(login)) {
        (void)await_failure("it does not answer");
        return SSH_UNREACHABLE;
    }
    libssh2_session_last_error(login->session, &cause, NULL, 0);
    error_set("cannot %s: %s", doing, cause);
    return outcome;
}

static int look_up(void *context)
{
    struct login *login = context;
    int status = getaddrinfo(login->settings->address, login->settings->port,
                             &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &login->addresses);

    return status ? failure("cannot look up its name: %s", gai_strerror(status)) : 0;
}

static int dial(struct login *login)
{
    int cause = 0;

    if (task_offload(look_up, login) < 0)
        return -1;
    for (const struct addrinfo *at = login->addresses; at; at = at->ai_next) {
        close_descriptor(&login->socket);
        login->socket = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (login->socket < 0 ||
            (connect(login->socket, at->ai_addr, at->ai_addrlen) < 0 && errno != EINPROGRESS))
            cause = errno;
        else if (!task_await_descriptor(login->socket, EV_WRITE, login->deadline))
            return await_failure("it does not answer");
        else
            getsockopt(login->socket, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
        if (!cause) {
            setsockopt(login->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
            return 0;
        }
    }
    return failure("cannot connect to port %s: %s", login->settings->port, strerror(cause));
}

/* A cluster's file has a line for each node, and is read for each. libssh2 knows no wildcards. */
static bool may_concern(const char *line, const char *name)
{
    return *line != '@' && (strstr(line, name) || strstr(line, "|1|"));
}

/* Line by line, since libssh2 gives up on a file at the first that it does not understand. */
static int read_known_hosts(struct login *login)
{
    for (char **path = login->settings->known_hosts; path && *path; path++) {
        AUTO_FREE char *text = file_read(*path, NULL);
        if (text && strstr(text, "@revoked"))
            return failure("%s revokes host keys, which libssh2 does not heed", *path);
        for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));)
            if (may_concern(line, login->settings->key_name))
                libssh2_knownhost_readline(login->known, line, strlen(line),
                                           LIBSSH2_KNOWNHOST_FILE_OPENSSH);
    }
    return 0;
}

static int check_key(const struct login *login, const struct key_kind *kind, const char *key,
                     size_t size)
{
    int port = (int)strtol(login->settings->port, NULL, 10);

    return libssh2_knownhost_checkp(
        login->known, login->settings->key_name, port == SSH_PORT ? -1 : port, key, size,
        LIBSSH2_KNOWNHOST_TYPE_PLAIN | LIBSSH2_KNOWNHOST_KEYENC_RAW | kind->known, NULL);
}

/* A server has several keys, and must be asked for one that we know. */
static enum ssh_outcome prefer_known_keys(struct login *login)
{
    AUTO_STRV char **methods = NULL;

    if (read_known_hosts(login) < 0)
        return SSH_UNKNOWN_KEY;
    for (const struct key_kind *kind = KEY_KINDS; kind < KEY_KINDS + COUNT_OF(KEY_KINDS); kind++)
        if (check_key(login, kind, "?", 1) == LIBSSH2_KNOWNHOST_CHECK_MISMATCH)
            strv_add(&methods, kind->methods);
    if (!methods) {
        error_set("its host key is unknown; log in to it once with ssh, and check the key");
        return SSH_UNKNOWN_KEY;
    }
    AUTO_FREE char *list = strv_join(methods, ",");
    if (libssh2_session_method_pref(login->session, LIBSSH2_METHOD_HOSTKEY, list) < 0)
        return report(login, SSH_UNKNOWN_KEY, "check its kind of host key");
    return SSH_DONE;
}

static enum ssh_outcome greet(struct login *login)
{
    size_t size;
    int sent;

    if (FINISH(login, libssh2_session_handshake(login->session, login->socket)) < 0) {
        const char *banner = libssh2_session_banner_get(login->session);
        bool spoke = banner && starts_with(banner, "SSH-");
        return report(login, spoke ? SSH_UNKNOWN_KEY : SSH_BUSY, "agree on keys");
    }
    const char *key = libssh2_session_hostkey(login->session, &size, &sent);
    for (const struct key_kind *kind = KEY_KINDS; kind < KEY_KINDS + COUNT_OF(KEY_KINDS); kind++)
        if (key && kind->sent == sent &&
            check_key(login, kind, key, size) == LIBSSH2_KNOWNHOST_CHECK_MATCH)
            return SSH_DONE;
    error_set("its host key has changed, or another host poses as it; if you trust the new key, "
              "remove the old with `ssh-keygen -R %s`",
              login->settings->key_name);
    return SSH_FAILED;
}

static bool log_in_by_agent(struct login *login)
{
    LIBSSH2_AGENT *agent = login->settings->agent ? libssh2_agent_init(login->session) : NULL;
    struct libssh2_agent_publickey *key = NULL;
    bool done = false;

    if (!agent)
        return false;
    libssh2_agent_set_identity_path(agent, login->settings->agent);
    if (libssh2_agent_connect(agent) == 0 && libssh2_agent_list_identities(agent) == 0)
        while (!done && !is_late(login) && libssh2_agent_get_identity(agent, &key, key) == 0)
            done = FINISH(login, libssh2_agent_userauth(agent, login->settings->user, key)) == 0;
    libssh2_agent_free(agent);
    return done;
}

static int offer_key_file(const struct login *login, const char *path, const char *passphrase)
{
    /* libssh2 1.10 leaks a number each time that it reads an ECDSA key. */
#ifdef __SANITIZE_ADDRESS__
    __lsan_disable();
#endif
    int result = libssh2_userauth_publickey_fromfile(login->session, login->settings->user,
                                                     login->settings->public_key, path, passphrase);
#ifdef __SANITIZE_ADDRESS__
    __lsan_enable();
#endif
    return result;
}

static enum ssh_outcome log_in(struct login *login)
{
    const struct ssh_settings *settings = login->settings;
    const char *passphrase = settings->passphrase ? settings->passphrase : "", *locked = NULL;

    if (log_in_by_agent(login))
        return SSH_DONE;
    if (is_late(login)) {
        (void)await_failure("it, or the ssh-agent at %s, does not answer", settings->agent);
        return SSH_FAILED;
    }
    for (char **path = settings->identities; path && *path && !is_late(login); path++) {
        if (access(*path, F_OK) < 0)
            continue;
        long result = FINISH(login, offer_key_file(login, *path, passphrase));
        if (result == 0)
            return SSH_DONE;
        if (!locked &&
            (result == LIBSSH2_ERROR_FILE || result == LIBSSH2_ERROR_KEYFILE_AUTH_FAILED))
            locked = *path;
    }
    if (is_late(login))
        return report(login, SSH_UNABLE, "log in");
    if (locked)
        error_set("the key %s is locked or unreadable; give it to ssh-add, or set "
                  "CTI_SSH_PASSPHRASE",
                  locked);
    else
        error_set("no key lets %s in", settings->user);
    return SSH_UNABLE;
}

static int open_channel(struct login *login)
{
    login->channel = libssh2_channel_open_session(login->session);
    return login->channel ? 0 : libssh2_session_last_errno(login->session);
}

static long channel_read(void *context, void *data, size_t size, double deadline)
{
    (void)deadline;
    struct login *login = context;
    long got = FINISH(login, libssh2_channel_read(login->channel, data, size));

    if (got < 0)
        report(login, SSH_FAILED, "read from its shell");
    return got;
}

static int channel_write(void *context, const void *data, size_t size, double deadline)
{
    (void)deadline;
    struct login *login = context;

    for (size_t done = 0; done < size;) {
        const char *rest = (const char *)data + done;
        long sent = FINISH(login, libssh2_channel_write(login->channel, rest, size - done));
        if (sent < 0 && is_late(login))
            return await_failure("it does not answer");
        if (sent < 0)
            break; /* reading tells why */
        /* The server has no room until it has said so. */
        if (sent == 0 && !task_await_readable(login->socket, login->deadline))
            return await_failure("it does not answer");
        done += (size_t)sent;
    }
    return 0;
}

static enum ssh_outcome start_daemon(struct login *login, const struct remote_start *start)
{
    struct remote_shell shell = {channel_read, channel_write, login};

    if (FINISH(login, open_channel(login)) < 0 ||
        FINISH(login, libssh2_channel_handle_extended_data2(
                          login->channel, LIBSSH2_CHANNEL_EXTENDED_DATA_MERGE)) < 0 ||
        FINISH(login, libssh2_channel_exec(login->channel, REMOTE_SHELL)) < 0)
        return report(login, SSH_FAILED, "start a shell");
    return remote_start(&shell, start, NULL) == REMOTE_STARTED ? SSH_DONE : SSH_FAILED;
}

static void login_clear(struct login *login)
{
    if (login->known)
        libssh2_knownhost_free(login->known);
    if (login->channel)
        libssh2_session_disconnect(login->session, "done");
    /* With nobody left to wait for, freeing cannot be put off. */
    shutdown(login->socket, SHUT_RDWR);
    if (login->session)
        libssh2_session_free(login->session);
    if (login->addresses)
        freeaddrinfo(login->addresses);
    close_descriptor(&login->socket);
}

/* libssh2 looks them up by name, in a table that common/tls.c has OpenSSL leave empty. */
static void name_digests(void)
{
    static bool named;
    const EVP_MD *digests[] = {EVP_md5(), EVP_sha1(), EVP_sha256(), EVP_sha384(), EVP_sha512()};

    for (size_t i = 0; !named && i < COUNT_OF(digests); i++)
        EVP_add_digest(digests[i]);
    named = true;
}

enum ssh_outcome ssh_session_run(const struct ssh_settings *settings,
                                 const struct remote_start *start)
{
    AUTO(login_clear)
    struct login login = {.settings = settings, .deadline = start->deadline, .socket = -1};

    name_digests();
    login.session = libssh2_session_init_ex(NULL, NULL, NULL, &login);
    if (!login.session || !(login.known = libssh2_knownhost_init(login.session)))
        abort();
    libssh2_session_set_blocking(login.session, 0);
#if LIBSSH2_VERSION_NUM >= 0x010b01
    libssh2_session_callback_set2(login.session, LIBSSH2_CALLBACK_RECV,
                                  (libssh2_cb_generic *)receive);
#else
    libssh2_session_callback_set(login.session, LIBSSH2_CALLBACK_RECV,
                                 __extension__(void *) receive);
#endif
    enum ssh_outcome outcome = prefer_known_keys(&login);
    if (outcome == SSH_DONE)
        outcome = dial(&login) < 0 ? SSH_UNREACHABLE : greet(&login);
    if (outcome == SSH_DONE)
        outcome = log_in(&login);
    return outcome == SSH_DONE ? start_daemon(&login, start) : outcome;
}
