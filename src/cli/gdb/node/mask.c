#include "cli/gdb/node/mask.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/gdb/protocol.h"
#include "common/proc.h"
#include "common/strv.h"
#include "common/wire.h"

struct region {
    uint64_t start, end;
};

struct subject {
    pid_t pid;
    bool regions_read;
    struct region *regions; /* in rising order */
    size_t region_count;
};

/* A program that is not position-independent lies below 4 GiB, where only its heap moves. */
static void read_regions(struct subject *subject)
{
    AUTO_FREE char *maps = proc_read(subject->pid, "maps", NULL);
    char *rest = maps;

    subject->regions_read = true;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, NULL, 16);
        if (start > UINT32_MAX || strstr(line, "[heap]"))
            *APPEND(subject->regions, subject->region_count) = (struct region){start, end};
    }
}

/* The end counts as inside, for a pointer just past an array. */
static int compare_with_region(const void *key, const void *element)
{
    const struct region *region = element;
    uint64_t address = *(const uint64_t *)key;

    return address < region->start ? -1 : address > region->end;
}

static bool is_random_address(struct subject *subject, uint64_t address)
{
    if (!subject->regions_read)
        read_regions(subject);
    return subject->regions && bsearch(&address, subject->regions, subject->region_count,
                                       sizeof(struct region), compare_with_region);
}

static bool follows(const char *line, const char *at, const char *word)
{
    size_t length = strlen(word);

    return (size_t)(at - line) >= length && memcmp(at - length, word, length) == 0;
}

/* A program's own "hello from process 3" must stay as it is. */
static bool is_id(const struct subject *subject, const char *line, const char *at, uint64_t number)
{
    return follows(line, at, "(LWP ") ||
           (number == (uint64_t)subject->pid &&
            (follows(line, at, "process ") || follows(line, at, "/proc/")));
}

/* gdb pads its tables to the widest id. */
static void squeeze_spaces(struct writer *out, size_t from)
{
    size_t kept = from;

    for (size_t i = from; i < out->size; i++)
        if (i < from + 2 || out->data[i] != ' ' || out->data[kept - 1] != ' ')
            out->data[kept++] = out->data[i];
    out->size = kept;
}

static void mask_line(struct writer *out, struct subject *subject, const char *line, size_t length)
{
    static const char heading[] = "  Id   Target Id ";
    bool has_ids = starts_with(line, heading);
    size_t start = out->size;

    for (const char *at = line; at < line + length;) {
        const char *word = at;
        while (isalnum((unsigned char)*at) || *at == '_')
            at++;
        if (at == word)
            at++;

        bool is_hex = word[0] == '0' && word[1] == 'x';
        char *end = NULL;
        uint64_t number =
            isdigit((unsigned char)*word) ? strtoull(word, &end, is_hex ? 16 : 10) : 0;
        if (end == at && is_hex &&
            (follows(line, word, "Thread ") || is_random_address(subject, number))) {
            put_raw(out, "0x" GDB_MASK, strlen("0x" GDB_MASK));
        } else if (end == at && is_id(subject, line, word, number)) {
            put_raw(out, GDB_MASK, strlen(GDB_MASK));
            has_ids = true;
        } else {
            put_raw(out, word, (size_t)(at - word));
        }
    }
    if (has_ids)
        squeeze_spaces(out, start);
}

char *mask_text(const char *text, pid_t pid)
{
    struct subject subject = {.pid = pid};
    AUTO_WRITER struct writer out = {0};

    while (*text) {
        size_t length = strcspn(text, "\n");
        length += text[length] == '\n';
        mask_line(&out, &subject, text, length);
        text += length;
    }
    free(subject.regions);
    return xstrndup(out.size ? out.data : "", out.size);
}
