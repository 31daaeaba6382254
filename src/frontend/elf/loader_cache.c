#include "frontend/elf/loader_cache.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"

/* Before glibc 2.32, ldconfig puts a table in an older format first. */
struct old_header {
    char magic[12];
    uint32_t count;
};

enum {
    OLD_ENTRY_SIZE = 12
};

struct header {
    char magic[20];
    uint32_t count;
    uint32_t unused[6];
};

struct entry {
    uint32_t flags;
    uint32_t name, path; /* offsets from the header */
    uint32_t unused;
    uint64_t processor_features;
};

void loader_cache_read(struct loader_cache *cache, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    *cache = (struct loader_cache){0};
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_size < (off_t)sizeof(struct header))
        return;
    size_t size = (size_t)status.st_size, start = 0;
    cache->contents = xcalloc(size + 1, 1);
    if (read(fd, cache->contents, size) != status.st_size)
        return;

    const struct old_header *old = (const void *)cache->contents;
    if (memcmp(old->magic, "ld.so-1.7.0", sizeof old->magic - 1) == 0)
        start = (sizeof *old + (size_t)old->count * OLD_ENTRY_SIZE + 7) / 8 * 8;
    if (start + sizeof(struct header) > size)
        return;

    cache->table = cache->contents + start;
    cache->size = size - start;
    const struct header *header = (const void *)cache->table;
    if (memcmp(header->magic, "glibc-ld.so.cache1.1", sizeof header->magic) == 0 &&
        header->count <= (cache->size - sizeof *header) / sizeof(struct entry))
        cache->count = header->count;
}

void loader_cache_clear(struct loader_cache *cache)
{
    free(cache->contents);
    *cache = (struct loader_cache){0};
}

const char *loader_cache_next(const struct loader_cache *cache, const char *name, size_t *position)
{
    while (*position < cache->count) {
        const struct entry *entries = (const void *)(cache->table + sizeof(struct header));
        const struct entry *entry = &entries[(*position)++];
        if (!entry->processor_features && entry->name < cache->size && entry->path < cache->size &&
            strcmp(cache->table + entry->name, name) == 0)
            return cache->table + entry->path;
    }
    return NULL;
}
