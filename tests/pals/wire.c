#include "wire.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    HEADER_SIZE = offsetof(struct frame, size) + sizeof(uint32_t)
};

void frame_clear(struct frame *frame)
{
    free(frame->data);
    frame->data = NULL;
}

void frame_put(struct evbuffer *out, enum frame_type type, int value, const void *data, size_t size)
{
    struct frame header = {.type = type, .value = value, .size = (uint32_t)size};
    evbuffer_add(out, &header, HEADER_SIZE);
    if (size)
        evbuffer_add(out, data, size);
}

void frame_put_strings(struct evbuffer *out, enum frame_type type, int value, char *const *strings)
{
    struct evbuffer *packed = evbuffer_new();
    for (; strings && *strings; strings++)
        evbuffer_add(packed, *strings, strlen(*strings) + 1);
    frame_put(out, type, value, evbuffer_pullup(packed, -1), evbuffer_get_length(packed));
    evbuffer_free(packed);
}

char **frame_strings(const struct frame *frame)
{
    char **strings = NULL;
    for (size_t at = 0; at < frame->size; at += strlen(frame->data + at) + 1)
        strv_add(&strings, frame->data + at);
    return strings;
}

bool frame_take(struct evbuffer *in, struct frame *frame)
{
    frame_clear(frame);
    if (evbuffer_copyout(in, frame, HEADER_SIZE) < HEADER_SIZE ||
        evbuffer_get_length(in) - HEADER_SIZE < frame->size)
        return false;
    evbuffer_drain(in, HEADER_SIZE);
    frame->data = xcalloc((size_t)frame->size + 1, 1);
    evbuffer_remove(in, frame->data, frame->size);
    return true;
}

static bool read_exactly(int fd, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)data + done, size - done));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

bool frame_receive(int fd, struct frame *frame)
{
    frame_clear(frame);
    if (!read_exactly(fd, frame, HEADER_SIZE))
        return false;
    frame->data = xcalloc((size_t)frame->size + 1, 1);
    return read_exactly(fd, frame->data, frame->size);
}

bool send_buffer(int fd, struct evbuffer *out)
{
    while (evbuffer_get_length(out))
        if (evbuffer_write(out, fd) < 0 && errno != EINTR) {
            evbuffer_drain(out, evbuffer_get_length(out));
            return false;
        }
    return true;
}

const char *standin_root(void)
{
    static char *root;
    if (!root) {
        root = realpath("/proc/self/exe", NULL);
        if (!root)
            err(1, "cannot find my own file");
        *strrchr(root, '/') = '\0';
        *strrchr(root, '/') = '\0';
    }
    return root;
}

int node_connect(const char *host, const char *mode, bool show_errors)
{
    AUTO_FREE char *shepherd = xformat("%s/libexec/shepherd", standin_root());
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        err(1, "socketpair");
    pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    if (pid > 0) {
        close(ends[1]);
        return ends[0];
    }
    setsid();
    dup2(ends[1], STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    if (!show_errors)
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    if (host) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* The shared connections are opened by `prepare`. Without one, ssh makes its own. */
        execl("/usr/bin/ssh", "ssh", "-qT", "-F/dev/null", "-oBatchMode=yes", "-oConnectTimeout=20",
              "-oKexAlgorithms=curve25519-sha256", "-S%d/.fakepals/%h", "--",
              xstrndup(host, strcspn(host, ".")), xformat("exec '%s' %s", shepherd, mode), NULL);
    } else {
        execl(shepherd, shepherd, mode, NULL);
    }
    warn("cannot run %s", host ? "/usr/bin/ssh" : shepherd);
    _exit(127);
}

char *long_name(const char *host)
{
    return xformat("%.*s.hsn.test", (int)strcspn(host, "."), host);
}

char **hosts_from_list(const char *list)
{
    AUTO_STRV char **names = strv_split(list, ",\r\n");
    char **hosts = NULL;
    if (!names || !*names)
        errx(1, "Empty host list");
    for (char **name = names; *name; name++) {
        if (strpbrk(*name, ": \t"))
            errx(1, "Invalid host name '%s'", *name);
        AUTO_FREE char *host = long_name(*name);
        if (!strv_contains(hosts, host))
            strv_add(&hosts, host);
    }
    return hosts;
}

void add_file(struct evbuffer *out, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char block[1 << 16];
    ssize_t got = -1;
    while (fd >= 0 && (got = read(fd, block, sizeof block)) > 0)
        evbuffer_add(out, block, (size_t)got);
    if (got < 0)
        err(1, "Couldn't read %s", path);
}

char **hosts_from_file(const char *path)
{
    struct evbuffer *text = evbuffer_new();
    add_file(text, path);
    evbuffer_add(text, "", 1);
    char **hosts = hosts_from_list((char *)evbuffer_pullup(text, -1));
    evbuffer_free(text);
    return hosts;
}

const char *prefixed_variable(const char *prefix, const char *name)
{
    AUTO_FREE char *whole = xformat("%s_%s", prefix, name);
    return env_value(environ, whole);
}

char **hosts_from_allocation(const char *prefix)
{
    const char *list = prefixed_variable(prefix, "HOSTLIST");
    const char *file = prefixed_variable(prefix, "HOSTFILE");
    if (list)
        return hosts_from_list(list);
    if (!file)
        file = env_value(environ, "PBS_NODEFILE");
    return file ? hosts_from_file(file) : NULL;
}

char *random_uuid(void)
{
    uint16_t part[8];
    if (getrandom(part, sizeof part, 0) != sizeof part)
        err(1, "getrandom");
    return xformat("%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", part[0], part[1], part[2],
                   part[3] & 0xfff, (part[4] & 0x3fff) | 0x8000, part[5], part[6], part[7]);
}

void exit_with_version(void)
{
    const char *version = prefixed_variable("FAKEPALS", "VERSION");
    printf("%s version %s revision stand-in\n", program_invocation_short_name,
           version ? version : "1.2.3");
    exit(0);
}

int whole_number(const char *what, const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < 0 || number > INT_MAX)
        errx(1, "Invalid %s '%s'", what, text);
    return (int)number;
}

struct event_base *new_event_base(void)
{
    /* Standard input may be a file, which epoll refuses. */
    struct event_config *config = event_config_new();
    event_config_require_features(config, EV_FEATURE_FDS);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    if (!base)
        errx(1, "cannot make an event loop");
    return base;
}
