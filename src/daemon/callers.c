#include "daemon/callers.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/proc.h"
#include "common/strv.h"

struct endpoint {
    char address[INET6_ADDRSTRLEN];
    unsigned long port;
};

struct sockets {
    ino_t *inodes; /* the process's own, in rising order */
    size_t inode_count;
    struct connection {
        struct endpoint own, peer;
        unsigned long state;
    } * connections;
    size_t count;
};

static int by_inode(const void *a, const void *b)
{
    return (*(const ino_t *)a > *(const ino_t *)b) - (*(const ino_t *)a < *(const ino_t *)b);
}

static void read_inodes(struct sockets *sockets, pid_t pid)
{
    AUTO_PIDS struct pid_list numbers = proc_descriptors(pid);

    for (size_t i = 0; i < numbers.count; i++) {
        AUTO_FREE char *path = xformat("/proc/%d/fd/%d", pid, numbers.pids[i]);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISSOCK(status.st_mode))
            *APPEND(sockets->inodes, sockets->inode_count) = status.st_ino;
    }
    if (sockets->inodes)
        qsort(sockets->inodes, sockets->inode_count, sizeof(ino_t), by_inode);
}

/* The kernel prints an address as its 32-bit words in hexadecimal, then a colon and the port. */
static struct endpoint parse_endpoint(const char *text)
{
    enum {
        DIGITS = 8
    };
    size_t length = strcspn(text, ":"), count = 0;
    struct endpoint endpoint = {.port = strtoul(text + length + (text[length] != 0), NULL, 16)};
    uint32_t words[4] = {0};

    for (; count < length / DIGITS && count < COUNT_OF(words); count++) {
        AUTO_FREE char *word = xstrndup(text + count * DIGITS, DIGITS);
        words[count] = (uint32_t)strtoul(word, NULL, 16);
    }
    inet_ntop(count == 1 ? AF_INET : AF_INET6, words, endpoint.address, sizeof endpoint.address);
    return endpoint;
}

static void read_table(struct sockets *sockets, pid_t pid, const char *name)
{
    enum {
        OWN = 1,
        PEER,
        STATE,
        INODE = 9
    };
    AUTO_FREE char *table = sockets->inodes ? proc_read(pid, name, NULL) : NULL;

    for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
        AUTO_STRV char **fields = strv_split(line, " ");
        ino_t inode = strv_count(fields) > INODE ? strtoul(fields[INODE], NULL, 10) : 0;
        if (inode && bsearch(&inode, sockets->inodes, sockets->inode_count, sizeof inode, by_inode))
            *APPEND(sockets->connections, sockets->count) =
                (struct connection){parse_endpoint(fields[OWN]), parse_endpoint(fields[PEER]),
                                    strtoul(fields[STATE], NULL, 16)};
    }
}

static bool comes_from_afar(const struct connection *connection)
{
    return connection->state == TCP_ESTABLISHED &&
           strcmp(connection->own.address, connection->peer.address) != 0 &&
           strncmp(connection->peer.address, "127.", strlen("127.")) != 0;
}

char **callers_of(pid_t pid, char ***called)
{
    struct sockets sockets = {0};
    char **callers = NULL;

    read_inodes(&sockets, pid);
    read_table(&sockets, pid, "net/tcp");
    read_table(&sockets, pid, "net/tcp6");
    for (size_t i = 0; i < sockets.count; i++) {
        const struct connection *door = &sockets.connections[i];
        for (size_t j = 0; door->state == TCP_LISTEN && j < sockets.count; j++) {
            const struct connection *call = &sockets.connections[j];
            if (call->own.port != door->own.port || !comes_from_afar(call))
                continue;
            if (!*called) {
                strv_add(called, call->own.address);
                strv_addf(called, ":%lu", call->own.port);
            }
            strv_add(&callers, call->peer.address);
        }
    }
    free(sockets.inodes);
    free(sockets.connections);
    return callers;
}
