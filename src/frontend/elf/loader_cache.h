/* The index of libraries that ldconfig writes. */
#ifndef CTI_ELF_LOADER_CACHE_H
#define CTI_ELF_LOADER_CACHE_H

#include <stddef.h>

struct loader_cache {
    char *contents;
    const char *table; /* the part of the contents in today's format */
    size_t size, count;
};

/* A cache that is missing or damaged is empty, as it is for the loader. */
void loader_cache_read(struct loader_cache *cache, const char *path);
void loader_cache_clear(struct loader_cache *cache);

/* The next path for NAME, of any architecture, or NULL. POSITION starts at 0. */
const char *loader_cache_next(const struct loader_cache *cache, const char *name, size_t *position);

#endif
