/* Failures. A function that fails returns -1 or NULL after recording its cause here. */
#ifndef CTI_ERROR_H
#define CTI_ERROR_H

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum {
    ERROR_SIZE = 4096
};

/* Records the cause for the calling thread or task, and returns -1. errno is kept, %m works, and
 * error_text() may be one of the arguments. */
void error_set(const char *format, ...) PRINTF_LIKE(1);
#define failure(...) (error_set(__VA_ARGS__), -1)

/* The last cause recorded; empty before any. */
const char *error_text(void);

/* Makes BUFFER, of ERROR_SIZE bytes, the place where this thread records; NULL is its own. */
void error_redirect(char *buffer);

#endif
