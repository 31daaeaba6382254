#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "common/memory.h"

static int log_fd = -1;

int log_create(const char *directory, const char *role)
{
    struct utsname host;

    uname(&host);
    mkdir(directory, S_IRWXU);
    AUTO_FREE char *path = xformat("%s/cti-%s.%s.%d.log", directory, role, host.nodename, getpid());
    /* Exclusive, because another user may have planted the name. */
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

void log_open(const char *directory, const char *role)
{
    if (log_fd < 0)
        log_fd = log_create(directory, role);
}

void log_debug(const char *format, ...)
{
    if (log_fd < 0)
        return;

    int saved = errno;
    char text[ERROR_SIZE];
    struct timespec now;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    clock_gettime(CLOCK_REALTIME, &now);
    dprintf(log_fd, "%lld.%06ld %s\n", (long long)now.tv_sec, now.tv_nsec / 1000, text);
    errno = saved;
}
