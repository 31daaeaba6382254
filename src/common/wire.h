/* The encoding of every message between our processes: little-endian numbers, and bytes behind
 * their length. Failures stick, so a caller checks once, at the end. Nothing here aborts. */
#ifndef CTI_WIRE_H
#define CTI_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/memory.h"

#define AUTO_WRITER AUTO(writer_clear)

enum {
    FRAME_LIMIT = 512 << 20 /* bytes in one message */
};

struct writer {
    char *data;
    size_t size, capacity;
    bool failed;
};

void writer_clear(struct writer *writer);
void put_raw(struct writer *writer, const void *data, size_t size);
void put_u32(struct writer *writer, uint32_t value);
void put_u64(struct writer *writer, uint64_t value);
void put_double(struct writer *writer, double value);
void put_bytes(struct writer *writer, const void *data, size_t size);
void put_text(struct writer *writer, const char *text); /* NULL is written as "" */
void put_strv(struct writer *writer, char *const *list);

struct reader {
    const char *at, *end;
    bool failed;
};

/* After a failure these give zeros and empty strings. Bytes and text stay in the message, and are
 * followed by a NUL. */
struct reader reader_of(const void *data, size_t size);
bool reader_has_more(const struct reader *reader);
void get_raw(struct reader *reader, void *data, size_t size);
uint32_t get_u32(struct reader *reader);
uint64_t get_u64(struct reader *reader);
double get_double(struct reader *reader);
const char *get_bytes(struct reader *reader, size_t *size);
const char *get_text(struct reader *reader);

/* A count of items that take at least ITEM_SIZE bytes each, so that it is safe to allocate for. */
uint32_t get_count(struct reader *reader, size_t item_size);

/* A list for the caller to release; NULL only on failure. */
char **get_strv(struct reader *reader);

/* One message behind its length, on a blocking socket. Both leave the cause in errno; a closed
 * socket is EPIPE. */
int frame_send(int socket, const struct writer *message);
int frame_receive(int socket, struct writer *message);

/* Bytes with descriptors, on a Unix socket. Receiving fills the rest of FDS with -1. */
enum {
    DESCRIPTORS_LIMIT = 4
};
long descriptors_send(int socket, const void *data, size_t size, const int *fds, size_t count);
long descriptors_receive(int socket, void *data, size_t size, int *fds, size_t count);

#endif
