/* A quick hash, for tables and for noticing a change. It resists nobody. */
#ifndef CTI_MARK_H
#define CTI_MARK_H

#include <stdint.h>
#include <string.h>

static inline uint64_t mark_with(uint64_t mark, uint64_t word)
{
    mark = (mark ^ word) * 0x9e3779b97f4a7c15;
    return mark ^ mark >> 32;
}

static inline uint64_t mark_with_bytes(uint64_t mark, const char *bytes, size_t size)
{
    uint64_t word;

    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        mark = mark_with(mark, word);
    }
    for (; size > 0; size--)
        mark = mark_with(mark, (unsigned char)*bytes++);
    return mark;
}

#endif
