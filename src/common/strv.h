/* Lists of strings that end in NULL, such as arguments and environments. NULL is the empty list,
 * and a list owns its strings. */
#ifndef CTI_STRV_H
#define CTI_STRV_H

#include <stdbool.h>
#include <stddef.h>

#include "common/memory.h"

#define AUTO_STRV AUTO(strv_clear)

/* A literal list, for passing as an argument. */
#define STRV(...) ((char *const *)(const char *const[]){__VA_ARGS__, NULL})

bool starts_with(const char *text, const char *prefix);

size_t strv_count(char *const *list);
bool strv_contains(char *const *list, const char *text);
void strv_add(char ***list, const char *text);
void strv_addf(char ***list, const char *format, ...) PRINTF_LIKE(2);
void strv_extend(char ***list, char *const *more);
char **strv_copy(char *const *list);
void strv_clear(char ***list);

/* The items of LIST that are not among OTHERS, each once and in their order. */
char **strv_without(char *const *list, char *const *others);

char *strv_join(char *const *list, const char *separator);

/* Cuts TEXT at any of the SEPARATORS, leaving out empty pieces. TEXT may be NULL. */
char **strv_split(const char *text, const char *separators);

/* Adds the words of TEXT, which may be NULL, heeding quotes and backslashes. */
int strv_add_words(char ***list, const char *text);

/* TEXT as one word for a shell. */
char *shell_quote(const char *text);
char *shell_line(char *const *words); /* each of them so, with spaces between */

/* Environments. env_get gives NULL for an unset name; env_value also for an empty value. */
const char *env_get(char *const *env, const char *name);
const char *env_value(char *const *env, const char *name);
void env_put(char ***env, const char *assignment);
void env_set(char ***env, const char *name, const char *value);
void env_unset(char ***env, const char *name);

/* Removes the variables whose names start with PREFIX. */
void env_unset_prefix(char ***env, const char *prefix);

#endif
