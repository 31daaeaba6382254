#include "common/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/command.h"
#include "common/protocol.h"
#include "common/strv.h"
#include "common/task.h"

#define STARTED "cti-daemon started under "

enum {
    OUTPUT_LIMIT = 1 << 20
};

const char *remote_host_name(const char *host)
{
    const char *at = strrchr(host, '@');
    return at ? at + 1 : host;
}

static long socket_read(void *context, void *data, size_t size, double deadline)
{
    int fd = *(int *)context;
    long got;

    while ((got = read(fd, data, size)) < 0 && errno == EAGAIN)
        if (!task_await_readable(fd, deadline))
            return await_failure("it does not answer");
    return got < 0 ? 0 : got;
}

static int socket_write(void *context, const void *data, size_t size, double deadline)
{
    int fd = *(int *)context;

    for (size_t done = 0; done < size;) {
        long sent = send(fd, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno != EAGAIN)
            break; /* reading tells why */
        else if (!task_await_descriptor(fd, EV_WRITE, deadline))
            return await_failure("it does not answer");
    }
    return 0;
}

struct remote_shell remote_shell_on(int *socket)
{
    return (struct remote_shell){socket_read, socket_write, socket};
}

static int send_command(const struct remote_shell *shell, const struct remote_start *start)
{
    AUTO_FREE char *name = shell_quote(start->name);
    AUTO_FREE char *line =
        xformat(KEY_VARIABLE "=%s " NAME_VARIABLE "=%s " DETACH_VARIABLE "=%s %s 2>&1 && "
                             "echo \"" STARTED "$SHELL\"; exit\n",
                start->key, name, start->awaits_setup ? DETACH_WHEN_SET_UP : DETACH_WHEN_JOINED,
                start->command);
    int result = shell->write(shell->context, line, strlen(line), start->deadline);

    explicit_bzero(line, strlen(line));
    return result;
}

/* Mapped, so that all the hosts that want it at once share one copy. */
static int send_daemon(const struct remote_shell *shell, const struct remote_start *start)
{
    AUTO_CLOSE int fd = open(start->daemon, O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *image = fd < 0 || fstat(fd, &status) < 0
                      ? MAP_FAILED
                      : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

    if (image == MAP_FAILED)
        return failure("cannot read %s: %m", start->daemon);
    int result = shell->write(shell->context, image, (size_t)status.st_size, start->deadline);
    munmap(image, (size_t)status.st_size);
    return result;
}

static enum remote_end report_end(const struct capture *output)
{
    AUTO_FREE char *words = capture_words(output);
    const char *own = strstr(words, DAEMON_FAILED), *cause = own ? strstr(own, ": ") : NULL;

    error_set("%s", cause ? cause + 2 : *words ? words : "the remote shell failed");
    return *words ? REMOTE_FAILED : REMOTE_SILENT;
}

enum remote_end remote_start(const struct remote_shell *shell, const struct remote_start *start,
                             char **login_shell)
{
    AUTO(capture_clear) struct capture output = {0};
    const char *line;
    bool fed = false;

    if (send_command(shell, start) < 0)
        return REMOTE_FAILED;
    while (!(line = strstr(capture_text(&output), STARTED)) || !strchr(line, '\n')) {
        char block[4096];
        long got = shell->read(shell->context, block, sizeof block, start->deadline);

        if (got < 0)
            return REMOTE_FAILED;
        if (got == 0 || output.text.size > OUTPUT_LIMIT)
            return report_end(&output);
        capture_add(&output, block, (size_t)got);
        if (!fed && (fed = strstr(capture_text(&output), DAEMON_WANTED)) &&
            send_daemon(shell, start) < 0)
            return REMOTE_FAILED;
    }
    line += strlen(STARTED);
    if (login_shell)
        *login_shell = xstrndup(line, strcspn(line, "\r\n"));
    return REMOTE_STARTED;
}
