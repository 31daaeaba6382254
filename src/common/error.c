#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char own[ERROR_SIZE];
static _Thread_local char *redirected;

void error_set(const char *format, ...)
{
    int saved = errno;
    char text[ERROR_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(redirected ? redirected : own, text, strlen(text) + 1);
    errno = saved;
}

const char *error_text(void)
{
    return redirected ? redirected : own;
}

void error_redirect(char *buffer)
{
    redirected = buffer;
}
