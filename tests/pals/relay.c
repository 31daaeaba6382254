/* Runs under sshd, and carries a utility's requests to the shepherds of this node. */
#include <dirent.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "shepherd.h"

static const char decoy[] = "APID: 00000000-0000-4000-8000-00000000dec0\n  User: 0\n"
                            "  JobID: 999.login\n  State: running\n  Nodes: decoy.hsn.test\n"
                            "  PMI: pmix\n    Tool ID: 00000000-0000-4000-8000-000000007001\n";

void spool_address(struct sockaddr_un *address, const char *apid)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path, sizeof address->sun_path, SPOOL_ROOT "/%.64s/socket", apid);
}

static int connect_shepherd(const char *apid)
{
    struct sockaddr_un address;
    spool_address(&address, apid);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        close_descriptor(&fd);
    return fd;
}

/* Adds the shepherd's text to OUT and gives its verdict, or -1 if there is no such shepherd. */
static int forward(int fd, const struct frame *request, struct evbuffer *out)
{
    AUTO_FRAME struct frame reply = {0};
    struct evbuffer *copy = evbuffer_new();
    frame_put(copy, request->type, request->value, request->data, request->size);
    bool answered = fd >= 0 && send_buffer(fd, copy) && frame_receive(fd, &reply);
    evbuffer_free(copy);
    if (!answered)
        return -1;
    evbuffer_add(out, reply.data, reply.size);
    return reply.value;
}

static int list_applications(struct evbuffer *out)
{
    evbuffer_add(out, decoy, sizeof decoy - 1);
    DIR *spools = opendir(SPOOL_ROOT);
    if (!spools)
        return -1;
    for (const struct dirent *entry; (entry = readdir(spools));) {
        AUTO_CLOSE int fd = connect_shepherd(entry->d_name);
        forward(fd, &(struct frame){.type = ASK_STATUS}, out);
    }
    closedir(spools);
    return 0;
}

int relay_run(void)
{
    AUTO_FRAME struct frame request = {0};
    AUTO_CLOSE int fd = -1;
    while (frame_receive(STDIN_FILENO, &request)) {
        if (request.type == SELECT) {
            close_descriptor(&fd);
            fd = connect_shepherd(request.data);
            continue;
        }
        struct evbuffer *text = evbuffer_new(), *out = evbuffer_new();
        int verdict =
            request.type == ASK_ALL ? list_applications(text) : forward(fd, &request, text);
        if (verdict < 0)
            evbuffer_add_printf(text, "Application not found");
        frame_put(out, REPLY, verdict != 0, evbuffer_pullup(text, -1), evbuffer_get_length(text));
        send_buffer(STDOUT_FILENO, out);
        evbuffer_free(text);
        evbuffer_free(out);
    }
    return 0;
}
