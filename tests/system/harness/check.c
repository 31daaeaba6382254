#include <time.h>

#include "suite.h"

void fail_at(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _fail(file, line);
    abort();
}

void check_contains(const char *file, int line, const char *text, const char *part, bool wanted)
{
    if (!text || (strstr(text, part) != NULL) != wanted)
        fail_at(file, line, "\"%s\" should %s in: %s", part, wanted ? "be" : "not be",
                text ? text : "NULL");
}

bool pause_before(double deadline)
{
    if (now() > deadline)
        return false;
    usleep(5000);
    return true;
}

void allow_time(void)
{
    for (double end = now() + 0.1; now() < end;)
        usleep(20000);
}
