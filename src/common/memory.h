/* Allocation for our own programs, which end when memory runs out. The libraries live in other
 * people's processes and must not use it. */
#ifndef CTI_MEMORY_H
#define CTI_MEMORY_H

#include <stdlib.h>
#include <string.h>

#include "common/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Releases a variable when it leaves scope. */
#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(free_pointer)
#define AUTO_CLOSE AUTO(close_descriptor)
void free_pointer(void *address);
void close_descriptor(int *fd); /* takes -1, leaves -1, and keeps errno */

#define NEVER_NULL __attribute__((returns_nonnull))
void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xrealloc(void *memory, size_t count, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xstrndup(const char *text, size_t limit) NEVER_NULL;
char *xformat(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;

/* Puts the recorded cause of a failure back at the end of the scope, whatever fails meanwhile. */
#define KEEP_FAILURE AUTO(restore_failure) char *kept_failure = xstrdup(error_text())
void restore_failure(char **kept);

/* Returns ARRAY with room for a zeroed element at index COUNT. The capacity is implied by the
 * count, so every element must have been added this way. */
static inline NEVER_NULL void *xgrow(void *array, size_t count, size_t size)
{
    if ((count & (count - 1)) == 0)
        array = xrealloc(array, count ? 2 * count : 1, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

/* Adds a zeroed element to an array and gives its address. */
#define APPEND(array, count) \
    ((array) = xgrow((array), (count), sizeof *(array)), &(array)[(count)++])

#endif
