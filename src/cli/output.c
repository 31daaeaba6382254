#include "cli/output.h"

#include <jansson.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/memory.h"

void complain(const char *format, ...)
{
    char message[2 * ERROR_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    AUTO_FREE char *safe = printable(message, "\n\t");
    fprintf(stderr, "cti: %s\n", safe);
    fflush(stderr);
}

int complain_of_error(void)
{
    complain("%s", error_text());
    return EXIT_FAILURE;
}

static bool is_capable_terminal(FILE *stream)
{
    const char *term = getenv("TERM");
    return isatty(fileno(stream)) && !(term && strcmp(term, "dumb") == 0);
}

const struct palette *palette_for(FILE *stream)
{
    static const struct palette none = {"", "", "", "", "", ""};
    static const struct palette colour = {.bold = "\033[1m",
                                          .dim = "\033[2m",
                                          .alarm = "\033[1;31m",
                                          .notice = "\033[1;33m",
                                          .good = "\033[32m",
                                          .plain = "\033[0m"};
    const char *refusal = getenv("NO_COLOR");

    return is_capable_terminal(stream) && !(refusal && *refusal) ? &colour : &none;
}

/* The size of the character that starts with the non-ASCII byte at TEXT; 0 if it is not UTF-8. */
static size_t character_size(const unsigned char *text)
{
    size_t size = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
    json_auto_t *valid = json_stringn((const char *)text, strnlen((const char *)text, size));

    return valid ? size : 0;
}

char *printable(const char *text, const char *keep)
{
    char *copy = xcalloc(strlen(text) + 1, sizeof "\\xff");
    char *end = copy;

    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        size_t size = *at < 0x80 ? 1 : character_size(at);
        if (size && at[0] == 0xc2 && at[1] < 0xa0) { /* a C1 control, in UTF-8 */
            end += sprintf(end, "\\x%02x", *++at);
        } else if (!size || ((*at < ' ' || *at == 0x7f) && !strchr(keep, *at))) {
            end += sprintf(end, "\\x%02x", *at);
        } else {
            end = mempcpy(end, at, size);
            at += size - 1;
        }
    }
    return copy;
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static struct {
    const char *what; /* NULL while there is no thread */
    pthread_t thread;
    sem_t done;
} progress;

static void *show_progress(void *unused)
{
    struct timespec tick;
    int seconds = 0;

    clock_gettime(CLOCK_REALTIME, &tick);
    for (tick.tv_sec++; sem_timedwait(&progress.done, &tick) != 0; tick.tv_sec++)
        dprintf(STDERR_FILENO, "\033[Kcti: %s, %d s\r", progress.what, ++seconds);
    if (seconds)
        dprintf(STDERR_FILENO, "\033[K");
    return unused;
}

void progress_begin(const char *what)
{
    sigset_t all, before;

    progress_end();
    if (!is_capable_terminal(stderr))
        return;
    sem_init(&progress.done, 0, 0);
    progress.what = what;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&progress.thread, NULL, show_progress, NULL) != 0)
        progress.what = NULL;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void progress_end(void)
{
    if (!progress.what)
        return;
    sem_post(&progress.done);
    pthread_join(progress.thread, NULL);
    sem_destroy(&progress.done);
    progress.what = NULL;
}
