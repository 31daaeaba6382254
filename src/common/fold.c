#include "common/fold.h"

#include <string.h>

#include "common/mark.h"

/* How far back an ordered fold looks for an equal value, which keeps a long backlog linear. */
enum {
    ORDERED_REACH = 64
};

struct fold_value fold_text(uint32_t kind, uint32_t tag, const char *text)
{
    return (struct fold_value){.kind = kind, .tag = tag, .data = text, .size = strlen(text)};
}

void fold_clear(struct fold *fold)
{
    FOLD_FOREACH (entry, fold) {
        free((char *)entry->value.data);
        rangeset_clear(&entry->set);
    }
    free(fold->entries);
    free(fold->slots);
    *fold = (struct fold){.ordered = fold->ordered};
}

static uint64_t hash_of(struct fold_value value)
{
    uint64_t stream = (uint64_t)value.kind << 32 | value.tag;

    return mark_with_bytes(mark_with(value.size, stream), value.data, value.size);
}

static bool same_stream(struct fold_value a, struct fold_value b)
{
    return a.kind == b.kind && a.tag == b.tag;
}

static bool holds(const struct fold_entry *entry, struct fold_value value, uint64_t hash)
{
    return entry->hash == hash && same_stream(entry->value, value) &&
           entry->value.size == value.size &&
           (!value.size || memcmp(entry->value.data, value.data, value.size) == 0);
}

static uint32_t *slot_for(const struct fold *fold, struct fold_value value, uint64_t hash)
{
    for (uint64_t probe = hash;; probe++) {
        uint32_t *slot = &fold->slots[probe & (fold->slot_count - 1)];
        if (!*slot || holds(&fold->entries[*slot - 1], value, hash))
            return slot;
    }
}

static void make_room(struct fold *fold)
{
    if (2 * fold->count < fold->slot_count)
        return;
    free(fold->slots);
    fold->slot_count = fold->slot_count ? 2 * fold->slot_count : 8;
    fold->slots = xcalloc(fold->slot_count, sizeof *fold->slots);
    for (size_t i = 0; i < fold->count; i++)
        *slot_for(fold, fold->entries[i].value, fold->entries[i].hash) = (uint32_t)i + 1;
}

static struct fold_entry *append(struct fold *fold, struct fold_value value, uint64_t hash)
{
    struct fold_entry *entry = APPEND(fold->entries, fold->count);
    char *copy = xcalloc(value.size + 1, 1);

    if (value.size)
        memcpy(copy, value.data, value.size);
    entry->value = value;
    entry->value.data = copy;
    entry->hash = hash;
    fold->bytes += value.size + sizeof *entry;
    return entry;
}

static struct fold_entry *entry_for(struct fold *fold, struct fold_value value,
                                    const struct rangeset *set)
{
    uint64_t hash = hash_of(value);

    if (fold->ordered) {
        for (size_t back = 1; back <= fold->count && back <= ORDERED_REACH; back++) {
            struct fold_entry *entry = &fold->entries[fold->count - back];
            if (same_stream(entry->value, value) && rangeset_overlaps(set, &entry->set))
                break;
            if (holds(entry, value, hash))
                return entry;
        }
        return append(fold, value, hash);
    }

    make_room(fold);
    uint32_t *slot = slot_for(fold, value, hash);
    if (*slot)
        return &fold->entries[*slot - 1];
    *slot = (uint32_t)fold->count + 1;
    return append(fold, value, hash);
}

void fold_add(struct fold *fold, struct fold_value value, const struct rangeset *set)
{
    rangeset_unite(&entry_for(fold, value, set)->set, set);
}

void fold_add_one(struct fold *fold, struct fold_value value, uint32_t member)
{
    fold_add(fold, value, &(struct rangeset){&(struct range){member, member}, 1});
}

void fold_merge(struct fold *fold, const struct fold *other)
{
    FOLD_FOREACH (entry, other)
        fold_add(fold, entry->value, &entry->set);
}

void put_set(struct writer *writer, const struct rangeset *set)
{
    put_u32(writer, (uint32_t)set->count);
    for (size_t i = 0; i < set->count; i++) {
        put_u32(writer, set->ranges[i].first);
        put_u32(writer, set->ranges[i].last);
    }
}

void get_set(struct reader *reader, struct rangeset *set)
{
    AUTO_RANGESET struct rangeset read = {0};
    int64_t previous = -1;

    for (uint32_t left = get_count(reader, sizeof(struct range)); left > 0; left--) {
        uint32_t first = get_u32(reader), last = get_u32(reader);
        if (first <= previous || first > last || last > RANGESET_MAX) {
            reader->failed = true;
            return;
        }
        rangeset_add_range(&read, first, last);
        previous = last;
    }
    rangeset_unite(set, &read);
}

void put_fold(struct writer *writer, const struct fold *fold)
{
    put_u32(writer, (uint32_t)fold->count);
    FOLD_FOREACH (entry, fold) {
        put_u32(writer, entry->value.kind);
        put_u32(writer, entry->value.tag);
        put_bytes(writer, entry->value.data, entry->value.size);
        put_set(writer, &entry->set);
    }
}

void get_fold(struct reader *reader, struct fold *fold)
{
    for (uint32_t left = get_count(reader, 4 * sizeof(uint32_t)); left > 0; left--) {
        AUTO_RANGESET struct rangeset set = {0};
        struct fold_value value;

        value.kind = get_u32(reader);
        value.tag = get_u32(reader);
        value.data = get_bytes(reader, &value.size);
        get_set(reader, &set);
        if (reader->failed)
            return;
        fold_add(fold, value, &set);
    }
}
