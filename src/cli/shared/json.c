#include "cli/shared/json.h"

#include <inttypes.h>
#include <string.h>

json_t *json_text(const char *text)
{
    json_t *string = text ? json_string(text) : json_null();

    if (string || !text)
        return string;
    AUTO_FREE char *ascii = xstrdup(text);
    for (char *at = ascii; *at; at++)
        if (*at & 0x80)
            *at = '?';
    return json_string(ascii);
}

json_t *json_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

json_t *json_ranks(const struct rangeset *ranks)
{
    AUTO_FREE char *text = rangeset_format(ranks);
    return json_string(text);
}

const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *text_or(const json_t *object, const char *key, const char *fallback)
{
    const char *text = text_of(object, key);
    return text ? text : fallback;
}

bool text_is(const json_t *object, const char *key, const char *text)
{
    const char *found = text_of(object, key);
    return found && strcmp(found, text) == 0;
}

json_int_t number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool flag_of(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_true(value);
}

uint64_t address_of(const json_t *object, const char *key)
{
    return strtoull(text_or(object, key, ""), NULL, 16);
}

struct rangeset ranks_of(const json_t *object)
{
    struct rangeset ranks = {0};

    if (rangeset_parse(&ranks, text_or(object, "ranks", "")) < 0)
        rangeset_clear(&ranks);
    return ranks;
}

json_t *array_at(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

char *json_bytes(const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    return text ? text : xstrdup("null");
}
