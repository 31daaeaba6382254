#include "common/hostlist.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/strv.h"

#define DIGITS "0123456789"
#define SEPARATORS ", \t\r\n"

enum {
    DIGITS_MAX = 18 /* what always fits in 64 bits */
};

/* Numbers that are padded with zeros to the width of the first. */
struct span {
    uint64_t first, last;
    int width;
};

static bool parse_number(const char **text, uint64_t *number)
{
    size_t length = strspn(*text, DIGITS);

    if (length == 0 || length > DIGITS_MAX)
        return false;
    *number = strtoull(*text, NULL, 10);
    *text += length;
    return true;
}

/* Moves TEXT from the bracket or comma before a span to the one after it. */
static bool parse_span(const char **text, struct span *span)
{
    const char *start = ++*text;

    if (!parse_number(text, &span->first))
        return false;
    span->width = (int)(*text - start);
    span->last = span->first;
    if (**text == '-') {
        ++*text;
        if (!parse_number(text, &span->last))
            return false;
    }
    return span->first <= span->last && (**text == ',' || **text == ']');
}

static int printed_length(int width, uint64_t number)
{
    return snprintf(NULL, 0, "%0*" PRIu64, width, number);
}

static uint64_t capped(uint64_t count)
{
    return count > HOSTLIST_MAX ? HOSTLIST_MAX + 1 : count;
}

/* Moves TEXT past one pattern, and gives the number of its names and the length of the longest. */
static bool measure(const char **text, uint64_t *count, size_t *longest)
{
    *count = 1;
    *longest = 0;
    for (; !strchr(SEPARATORS, **text); ++*text) {
        uint64_t choices = 1;
        int widest = 1;

        if (**text == ']')
            return false;
        if (**text == '[') {
            for (choices = 0; **text != ']';) {
                struct span span;
                if (!parse_span(text, &span))
                    return false;
                choices = capped(choices + span.last - span.first + 1);
                int width = printed_length(span.width, span.last);
                widest = width > widest ? width : widest;
            }
        }
        *count = capped(*count * choices);
        *longest += (size_t)widest;
    }
    return true;
}

struct expansion {
    char name[HOSTLIST_NAME_MAX + 1];
    char **next;
};

/* Completes the name, from END on, in every way that the rest of a measured PATTERN allows. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than a name is long */
static void generate(struct expansion *expansion, char *end, const char *pattern)
{
    size_t length = strcspn(pattern, SEPARATORS "[");
    struct span span;

    end = mempcpy(end, pattern, length);
    pattern += length;
    if (*pattern != '[') {
        *expansion->next++ = xstrndup(expansion->name, (size_t)(end - expansion->name));
        return;
    }

    const char *rest = strchr(pattern, ']') + 1;
    while (*pattern != ']' && parse_span(&pattern, &span))
        for (uint64_t number = span.first; number <= span.last; number++)
            generate(expansion, end + sprintf(end, "%0*" PRIu64, span.width, number), rest);
}

int hostlist_expand(char ***names, const char *text)
{
    uint64_t total = 0, count;
    size_t longest;

    for (const char *at = text; *(at += strspn(at, SEPARATORS));) {
        const char *pattern = at;
        if (!measure(&at, &count, &longest))
            return failure("'%.100s' is not a list of hosts; write one like n[1-3,7],login",
                           pattern);
        if (longest > HOSTLIST_NAME_MAX)
            return failure("a host name in '%.100s' is longer than %d characters", pattern,
                           HOSTLIST_NAME_MAX);
        total += count;
        if (total > HOSTLIST_MAX)
            return failure("'%.100s' names more than %d hosts", text, HOSTLIST_MAX);
    }
    if (total == 0)
        return 0;

    size_t before = strv_count(*names);
    *names = xrealloc(*names, before + total + 1, sizeof **names);
    struct expansion expansion = {.next = *names + before};
    for (const char *at = text; *(at += strspn(at, SEPARATORS)); measure(&at, &count, &longest))
        generate(&expansion, expansion.name, at);
    *expansion.next = NULL;
    return 0;
}

/* A name cut around its number. The width is 0 if it has none. */
struct numbered {
    const char *name, *suffix;
    int prefix_length, width;
    uint64_t number;
};

static struct numbered cut(const char *name)
{
    const char *end = name + strlen(name);

    if (end > name && !isdigit((unsigned char)end[-1]))
        end = strchrnul(name, '.');
    const char *start = end;
    while (start > name && end - start < DIGITS_MAX && isdigit((unsigned char)start[-1]))
        start--;
    return (struct numbered){name, end, (int)(start - name), (int)(end - start),
                             strtoull(start, NULL, 10)};
}

/* Whether NAME, which may be NULL, differs from FIRST in its number at most. */
static bool is_sibling(const struct numbered *first, const char *name, struct numbered *sibling)
{
    if (!name || !first->width)
        return false;
    *sibling = cut(name);
    return sibling->width && sibling->prefix_length == first->prefix_length &&
           memcmp(name, first->name, (size_t)first->prefix_length) == 0 &&
           strcmp(sibling->suffix, first->suffix) == 0;
}

/* Writes the span that starts at NAMES, and returns the names after it. */
static char *const *write_span(char **end, char *const *names)
{
    struct numbered first = cut(*names++), last = first, next;

    for (; is_sibling(&first, *names, &next) && next.number == last.number + 1 &&
           next.width == printed_length(first.width, next.number);
         names++)
        last = next;
    *end += sprintf(*end, "%0*" PRIu64, first.width, first.number);
    if (last.number != first.number)
        *end += sprintf(*end, "-%0*" PRIu64, first.width, last.number);
    return names;
}

char *hostlist_compress(char *const *names)
{
    size_t size = 1;
    for (char *const *name = names; name && *name; name++)
        size += strlen(*name) + strlen("[],");
    char *text = xcalloc(size, 1), *end = text;

    while (names && *names) {
        struct numbered first = cut(*names), next;

        if (end > text)
            *end++ = ',';
        if (!is_sibling(&first, names[1], &next)) {
            end = stpcpy(end, *names++);
            continue;
        }
        end = mempcpy(end, first.name, (size_t)first.prefix_length);
        for (char mark = '['; is_sibling(&first, *names, &next); mark = ',') {
            *end++ = mark;
            names = write_span(&end, names);
        }
        end = stpcpy(stpcpy(end, "]"), first.suffix);
    }
    return xrealloc(text, (size_t)(end - text) + 1, 1);
}

static bool is_address(const char *name)
{
    return strchr(name, ':') || (strchr(name, '.') && !name[strspn(name, DIGITS ".")]);
}

static size_t short_length(const char *name)
{
    return is_address(name) ? strlen(name) : strcspn(name, ".");
}

int hostlist_compare_hosts(const char *a, const char *b)
{
    size_t length = short_length(a), other = short_length(b);
    return length != other ? (length > other) - (length < other) : memcmp(a, b, length);
}

bool hostlist_same_host(const char *a, const char *b)
{
    return hostlist_compare_hosts(a, b) == 0;
}
