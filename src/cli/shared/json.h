/* Short ways to use jansson. Reading a member that is absent, or of another type, is harmless. */
#ifndef CTI_CLI_JSON_H
#define CTI_CLI_JSON_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/rangeset.h"

/* Runs with ELEMENT declared as each member of ARRAY, which may be NULL. */
#define JSON_FOREACH(element, array)                                                              \
    for (json_t *element##_all = (array), *(element) = NULL; element##_all; element##_all = NULL) \
        for (size_t element##_index = 0;                                                          \
             ((element) = json_array_get(element##_all, element##_index)); element##_index++)

/* A string from any bytes: what is not UTF-8 becomes '?'. Null for NULL. */
json_t *json_text(const char *text);

/* A string such as "0x10". */
json_t *json_address(uint64_t address);

json_t *json_ranks(const struct rangeset *ranks);

const char *text_of(const json_t *object, const char *key); /* NULL if absent */
const char *text_or(const json_t *object, const char *key, const char *fallback);
bool text_is(const json_t *object, const char *key, const char *text);
json_int_t number_of(const json_t *object, const char *key);
bool flag_of(const json_t *object, const char *key);
uint64_t address_of(const json_t *object, const char *key);

/* The member "ranks". */
struct rangeset ranks_of(const json_t *object);

/* The array at KEY, made if need be. */
json_t *array_at(json_t *object, const char *key);

/* Compact text, equal for equal values. */
char *json_bytes(const json_t *value);

#endif
