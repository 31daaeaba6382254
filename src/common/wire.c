#include "common/wire.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

void writer_clear(struct writer *writer)
{
    free(writer->data);
    *writer = (struct writer){0};
}

static char *extend(struct writer *writer, size_t size)
{
    if (size > FRAME_LIMIT - writer->size)
        writer->failed = true;
    if (writer->failed)
        return NULL;
    if (!writer->data || writer->size + size > writer->capacity) {
        size_t capacity = 2 * writer->size + size + 128;
        char *data = realloc(writer->data, capacity);
        if (!data) {
            writer->failed = true;
            return NULL;
        }
        writer->data = data;
        writer->capacity = capacity;
    }
    writer->size += size;
    return writer->data + writer->size - size;
}

void put_raw(struct writer *writer, const void *data, size_t size)
{
    char *room = extend(writer, size);
    if (room && size)
        memcpy(room, data, size);
}

void put_u32(struct writer *writer, uint32_t value)
{
    value = htole32(value);
    put_raw(writer, &value, sizeof value);
}

void put_u64(struct writer *writer, uint64_t value)
{
    value = htole64(value);
    put_raw(writer, &value, sizeof value);
}

void put_double(struct writer *writer, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_u64(writer, bits);
}

void put_bytes(struct writer *writer, const void *data, size_t size)
{
    put_u32(writer, (uint32_t)size);
    put_raw(writer, data, size);
    put_raw(writer, "", 1);
}

void put_text(struct writer *writer, const char *text)
{
    put_bytes(writer, text, text ? strlen(text) : 0);
}

void put_strv(struct writer *writer, char *const *list)
{
    uint32_t count = 0;
    while (list && list[count])
        count++;
    put_u32(writer, count);
    for (uint32_t i = 0; i < count; i++)
        put_text(writer, list[i]);
}

struct reader reader_of(const void *data, size_t size)
{
    const char *start = data ? data : "";
    return (struct reader){.at = start, .end = start + size};
}

bool reader_has_more(const struct reader *reader)
{
    return !reader->failed && reader->at < reader->end;
}

static const char *take(struct reader *reader, size_t size)
{
    if (size > (size_t)(reader->end - reader->at))
        reader->failed = true;
    if (reader->failed)
        return NULL;
    reader->at += size;
    return reader->at - size;
}

void get_raw(struct reader *reader, void *data, size_t size)
{
    const char *source = take(reader, size);
    if (source)
        memcpy(data, source, size);
    else
        memset(data, 0, size);
}

uint32_t get_u32(struct reader *reader)
{
    uint32_t value;
    get_raw(reader, &value, sizeof value);
    return le32toh(value);
}

uint64_t get_u64(struct reader *reader)
{
    uint64_t value;
    get_raw(reader, &value, sizeof value);
    return le64toh(value);
}

double get_double(struct reader *reader)
{
    uint64_t bits = get_u64(reader);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

const char *get_bytes(struct reader *reader, size_t *size)
{
    *size = get_u32(reader);
    const char *data = take(reader, *size + 1);
    if (data && data[*size] == 0)
        return data;
    reader->failed = true;
    *size = 0;
    return "";
}

const char *get_text(struct reader *reader)
{
    size_t size;
    return get_bytes(reader, &size);
}

uint32_t get_count(struct reader *reader, size_t item_size)
{
    uint32_t count = get_u32(reader);
    if (count <= (size_t)(reader->end - reader->at) / item_size)
        return count;
    reader->failed = true;
    return 0;
}

char **get_strv(struct reader *reader)
{
    uint32_t count = get_count(reader, sizeof(uint32_t) + 1), done = 0;
    char **list = calloc(count + 1, sizeof *list);

    while (list && done < count && (list[done] = strdup(get_text(reader))))
        done++;
    if (list && done == count && !reader->failed)
        return list;
    while (done > 0)
        free(list[--done]);
    free(list);
    reader->failed = true;
    return NULL;
}

union descriptor_space {
    char bytes[CMSG_SPACE(DESCRIPTORS_LIMIT * sizeof(int))];
    struct cmsghdr header;
};

long descriptors_send(int socket, const void *data, size_t size, const int *fds, size_t count)
{
    union descriptor_space space = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};

    if (count) {
        message.msg_control = &space;
        message.msg_controllen = CMSG_SPACE(count * sizeof *fds);
        space.header.cmsg_level = SOL_SOCKET;
        space.header.cmsg_type = SCM_RIGHTS;
        space.header.cmsg_len = CMSG_LEN(count * sizeof *fds);
        memcpy(CMSG_DATA(&space.header), fds, count * sizeof *fds);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

long descriptors_receive(int socket, void *data, size_t size, int *fds, size_t count)
{
    union descriptor_space space = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){data, size},
                             .msg_iovlen = 1,
                             .msg_control = &space,
                             .msg_controllen = count ? CMSG_LEN(count * sizeof *fds) : 0};

    for (size_t i = 0; i < count; i++)
        fds[i] = -1;
    long got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (got > 0 && count && space.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(&space.header), space.header.cmsg_len - CMSG_LEN(0));
    return got;
}

static int send_all(int socket, const char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        long sent = descriptors_send(socket, data + done, size - done, NULL, 0);
        if (sent < 0)
            return -1;
        done += (size_t)sent;
    }
    return 0;
}

static int receive_all(int socket, char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        long got = descriptors_receive(socket, data + done, size - done, NULL, 0);
        if (got == 0)
            errno = EPIPE;
        if (got <= 0)
            return -1;
        done += (size_t)got;
    }
    return 0;
}

int frame_send(int socket, const struct writer *message)
{
    uint32_t length = htole32((uint32_t)message->size);

    if (message->failed) {
        errno = EMSGSIZE;
        return -1;
    }
    if (send_all(socket, (char *)&length, sizeof length) < 0)
        return -1;
    return send_all(socket, message->data, message->size);
}

int frame_receive(int socket, struct writer *message)
{
    uint32_t length;

    writer_clear(message);
    if (receive_all(socket, (char *)&length, sizeof length) < 0)
        return -1;
    if (!extend(message, le32toh(length))) {
        errno = EMSGSIZE;
        return -1;
    }
    return receive_all(socket, message->data, message->size);
}
