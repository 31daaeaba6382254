/* A fold keeps each distinct value once, with the set of ranks or nodes that gave it. Everything
 * that travels up the tree is one. A zeroed fold is empty. */
#ifndef CTI_FOLD_H
#define CTI_FOLD_H

#include "common/rangeset.h"
#include "common/wire.h"

#define AUTO_FOLD AUTO(fold_clear)

struct fold_value {
    uint32_t kind, tag; /* what the bytes are, and what they are about */
    const char *data;   /* in a fold, followed by a NUL */
    size_t size;
};

struct fold_entry {
    struct fold_value value;
    struct rangeset set;
    uint64_t hash;
};

struct fold {
    struct fold_entry *entries; /* in order of first arrival */
    size_t count;
    size_t bytes;

    /* Makes this a sequence: values fold only where each member's own order is kept. */
    bool ordered;

    uint32_t *slots; /* a hash table of entry numbers plus one */
    size_t slot_count;
};

#define FOLD_FOREACH(entry, fold)                    \
    for (struct fold_entry *entry = (fold)->entries; \
         (entry) && (entry) < (fold)->entries + (fold)->count; (entry)++)

struct fold_value fold_text(uint32_t kind, uint32_t tag, const char *text);

void fold_clear(struct fold *fold);
void fold_add(struct fold *fold, struct fold_value value, const struct rangeset *set);
void fold_add_one(struct fold *fold, struct fold_value value, uint32_t member);
void fold_merge(struct fold *fold, const struct fold *other);

/* Reading adds to what is there. */
void put_fold(struct writer *writer, const struct fold *fold);
void get_fold(struct reader *reader, struct fold *fold);
void put_set(struct writer *writer, const struct rangeset *set);
void get_set(struct reader *reader, struct rangeset *set);

#endif
