#include "common/strv.h"

#include <ctype.h>
#include <malloc.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

size_t strv_count(char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

bool strv_contains(char *const *list, const char *text)
{
    for (; list && *list; list++)
        if (strcmp(*list, text) == 0)
            return true;
    return false;
}

/* Takes TEXT. The caller passes the count, so that adding many stays linear. */
static void append(char ***list, size_t count, char *text)
{
    if (malloc_usable_size(*list) < (count + 2) * sizeof **list)
        *list = xrealloc(*list, 2 * (count + 2), sizeof **list);
    (*list)[count] = text;
    (*list)[count + 1] = NULL;
}

void strv_add(char ***list, const char *text)
{
    append(list, strv_count(*list), xstrdup(text));
}

void strv_addf(char ***list, const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);
    append(list, strv_count(*list), text);
}

void strv_extend(char ***list, char *const *more)
{
    for (size_t count = strv_count(*list); more && *more; more++)
        append(list, count++, xstrdup(*more));
}

char **strv_copy(char *const *list)
{
    char **copy = NULL;
    strv_extend(&copy, list);
    return copy;
}

void strv_clear(char ***list)
{
    for (char **item = *list; item && *item; item++)
        free(*item);
    free(*list);
    *list = NULL;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void leave_text(void *text)
{
    (void)text;
}

static bool is_first_sight(void **seen, const char *text)
{
    if (tfind(text, seen, compare_texts))
        return false;
    if (!tsearch(text, seen, compare_texts))
        abort();
    return true;
}

char **strv_without(char *const *list, char *const *others)
{
    char **rest = NULL;
    void *seen = NULL;

    for (; others && *others; others++)
        is_first_sight(&seen, *others);
    for (size_t count = 0; list && *list; list++)
        if (is_first_sight(&seen, *list))
            append(&rest, count++, xstrdup(*list));
    tdestroy(seen, leave_text);
    return rest;
}

char *strv_join(char *const *list, const char *separator)
{
    size_t size = 1;
    for (char *const *item = list; item && *item; item++)
        size += strlen(*item) + strlen(separator);

    char *text = xcalloc(size, 1), *end = text;
    for (char *const *item = list; item && *item; item++)
        end = stpcpy(stpcpy(end, item == list ? "" : separator), *item);
    return text;
}

char **strv_split(const char *text, const char *separators)
{
    char **list = NULL;
    size_t count = 0;

    while (text && *(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        append(&list, count++, xstrndup(text, length));
        text += length;
    }
    return list;
}

int strv_add_words(char ***list, const char *text)
{
    AUTO_FREE char *word = xstrdup(text ? text : "");

    for (const char *at = text; at && *at;) {
        if (isspace((unsigned char)*at)) {
            at++;
            continue;
        }
        char *end = word, quote = 0;
        for (; *at && (quote || !isspace((unsigned char)*at)); at++) {
            if (*at == '\\' && at[1] && quote != '\'')
                *end++ = *++at;
            else if (*at == quote)
                quote = 0;
            else if (!quote && (*at == '"' || *at == '\''))
                quote = *at;
            else
                *end++ = *at;
        }
        if (quote)
            return failure("a quote is not closed in: %s", text);
        *end = 0;
        strv_add(list, word);
    }
    return 0;
}

char *shell_quote(const char *text)
{
    char *quoted = xcalloc(4 * strlen(text) + 3, 1), *end = quoted;

    *end++ = '\'';
    for (; *text; text++) {
        if (*text == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = *text;
    }
    *end = '\'';
    return quoted;
}

char *shell_line(char *const *words)
{
    AUTO_STRV char **quoted = NULL;

    for (; words && *words; words++) {
        AUTO_FREE char *word = shell_quote(*words);
        strv_add(&quoted, word);
    }
    return strv_join(quoted, " ");
}

const char *env_get(char *const *env, const char *name)
{
    size_t length = strlen(name);
    for (; env && *env; env++)
        if (strncmp(*env, name, length) == 0 && (*env)[length] == '=')
            return *env + length + 1;
    return NULL;
}

const char *env_value(char *const *env, const char *name)
{
    const char *value = env_get(env, name);
    return value && *value ? value : NULL;
}

void env_unset_prefix(char ***env, const char *prefix)
{
    size_t length = strlen(prefix);
    char **kept = *env;

    if (!kept)
        return;
    for (char **item = *env; *item; item++) {
        if (strncmp(*item, prefix, length) == 0)
            free(*item);
        else
            *kept++ = *item;
    }
    *kept = NULL;
}

void env_unset(char ***env, const char *name)
{
    AUTO_FREE char *prefix = xformat("%s=", name);
    env_unset_prefix(env, prefix);
}

void env_put(char ***env, const char *assignment)
{
    char *copy = xstrdup(assignment);
    AUTO_FREE char *name = xstrndup(copy, strcspn(copy, "="));

    env_unset(env, name);
    append(env, strv_count(*env), copy);
}

void env_set(char ***env, const char *name, const char *value)
{
    AUTO_FREE char *assignment = xformat("%s=%s", name, value);
    env_put(env, assignment);
}
