#include "cli/gdb/mi.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

struct cursor {
    const char *at, *end;
};

/* -1 at the end. */
static int peek(const struct cursor *cursor)
{
    return cursor->at < cursor->end ? (unsigned char)*cursor->at : -1;
}

static bool take(struct cursor *cursor, int wanted)
{
    bool found = peek(cursor) == wanted;

    cursor->at += found;
    return found;
}

static int is_name_character(int character)
{
    return character > ' ' && !strchr("=,\"{}[]", character);
}

/* NULL if no character fits. */
static char *take_while(struct cursor *cursor, int (*fits)(int))
{
    const char *start = cursor->at;

    while (peek(cursor) >= 0 && fits(peek(cursor)))
        cursor->at++;
    return cursor->at > start ? xstrndup(start, (size_t)(cursor->at - start)) : NULL;
}

/* After a backslash, which is never the last character. */
static char take_escaped(struct cursor *cursor)
{
    static const char letters[] = "abefnrtv", codes[] = "\a\b\033\f\n\r\t\v";
    const char *start = cursor->at;
    unsigned value = 0;

    while (cursor->at < start + 3 && peek(cursor) >= '0' && peek(cursor) <= '7')
        value = value * 8 + (unsigned)(*cursor->at++ - '0');
    if (cursor->at > start)
        return (char)value;
    if (take(cursor, 'x')) {
        char digits[3] = "";
        for (size_t i = 0; i < 2 && isxdigit(peek(cursor)); i++)
            digits[i] = *cursor->at++;
        return (char)strtoul(digits, NULL, 16);
    }
    const char *letter = memchr(letters, *cursor->at++, sizeof letters - 1);
    return letter ? codes[letter - letters] : *start;
}

static bool take_string(struct cursor *cursor, struct mi_value *value)
{
    size_t room = (size_t)(cursor->end - cursor->at), length = 0;

    while (length < room && cursor->at[length] != '"')
        length += cursor->at[length] == '\\' ? 2 : 1;
    if (length >= room)
        return false;

    struct cursor inside = {cursor->at, cursor->at + length};
    value->shape = MI_STRING;
    value->text = xcalloc(length + 1, 1);
    while (inside.at < inside.end)
        value->text[value->count++] = take(&inside, '\\') ? take_escaped(&inside) : *inside.at++;
    cursor->at += length + 1;
    return true;
}

static bool take_members(struct cursor *cursor, struct mi_value *owner, int depth);

static bool take_value(struct cursor *cursor, struct mi_value *value, int depth)
{
    value->name = take_while(cursor, is_name_character);
    if (value->name && !take(cursor, '='))
        return false;
    if (take(cursor, MI_STRING))
        return take_string(cursor, value);

    value->shape = peek(cursor) == MI_LIST ? MI_LIST : MI_TUPLE;
    int closer = value->shape == MI_LIST ? ']' : '}';
    if (depth == MI_DEPTH_LIMIT || !take(cursor, value->shape))
        return false;
    return take(cursor, closer) || (take_members(cursor, value, depth + 1) && take(cursor, closer));
}

static bool take_members(struct cursor *cursor, struct mi_value *owner, int depth)
{
    do
        if (!take_value(cursor, APPEND(owner->members, owner->count), depth))
            return false;
    while (take(cursor, ','));
    return true;
}

static bool take_record(struct cursor *cursor, struct mi_record *record)
{
    record->token = take_while(cursor, isdigit);
    if (peek(cursor) < 0)
        return false;
    record->kind = (unsigned char)*cursor->at++;
    record->value.shape = MI_TUPLE;

    switch (record->kind) {
    case MI_CONSOLE:
    case MI_TARGET:
    case MI_LOG:
        return !record->token && take(cursor, MI_STRING) && take_string(cursor, &record->value);
    case MI_RESULT:
    case MI_EXEC:
    case MI_STATUS:
    case MI_NOTIFY:
        record->class = take_while(cursor, is_name_character);
        return record->class && (!take(cursor, ',') || take_members(cursor, &record->value, 0));
    case MI_PROMPT:
        for (const char *rest = "gdb)"; *rest; rest++)
            if (!take(cursor, *rest))
                return false;
        take(cursor, ' ');
        return !record->token;
    default:
        return false;
    }
}

int mi_parse(struct mi_record *record, const char *line, size_t size)
{
    size -= size && line[size - 1] == '\n';
    size -= size && line[size - 1] == '\r';
    struct cursor cursor = {line, line + size};

    *record = (struct mi_record){0};
    if (take_record(&cursor, record) && cursor.at == cursor.end)
        return 0;
    mi_record_clear(record);
    return failure("not a gdb/MI record, from column %td", cursor.at - line + 1);
}

static void value_clear(struct mi_value *value)
{
    for (size_t i = 0; value->members && i < value->count; i++)
        value_clear(&value->members[i]);
    free(value->members);
    free(value->name);
    free(value->text);
}

void mi_record_clear(struct mi_record *record)
{
    value_clear(&record->value);
    free(record->token);
    free(record->class);
    *record = (struct mi_record){0};
}

bool mi_is(const struct mi_record *record, enum mi_kind kind, const char *class)
{
    return record->kind == kind && record->class && strcmp(record->class, class) == 0;
}

const struct mi_value *mi_member(const struct mi_value *value, const char *name)
{
    for (size_t i = 0; value && value->members && i < value->count; i++)
        if (value->members[i].name && strcmp(value->members[i].name, name) == 0)
            return &value->members[i];
    return NULL;
}

const char *mi_text(const struct mi_value *value, const char *name)
{
    const struct mi_value *member = mi_member(value, name);

    return member ? member->text : NULL;
}

char *mi_quote(const char *text, size_t size)
{
    char *quoted = xcalloc(size + 1, sizeof "\\377");
    char *end = stpcpy(quoted, "\"");

    for (size_t i = 0; i < size; i++) {
        unsigned char character = (unsigned char)text[i];
        if (character == '"' || character == '\\' || character == '\n')
            end += sprintf(end, "\\%c", character == '\n' ? 'n' : character);
        else if (character < ' ' || character == 0x7f)
            end += sprintf(end, "\\%03o", character);
        else
            *end++ = (char)character;
    }
    *end = '"';
    return quoted;
}
