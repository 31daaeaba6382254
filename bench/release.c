/* `release ARGUMENT...` launches a held job whose ranks each create a file main.RANK in the
 * current directory, and prints the milliseconds from the release call until all have. */
#include <cti.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>

static double milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static int count_arrivals(int watch)
{
    _Alignas(struct inotify_event) char events[4096];
    long size = read(watch, events, sizeof events);
    int count = 0;

    if (size < 0)
        err(1, "inotify");
    for (char *at = events; at < events + size;) {
        const struct inotify_event *event = (struct inotify_event *)at;
        count += event->len && strncmp(event->name, "main.", strlen("main.")) == 0;
        at += sizeof *event + event->len;
    }
    return count;
}

int main(int argc, char **argv)
{
    int watch = inotify_init1(IN_CLOEXEC), status;

    if (argc < 2)
        errx(2, "usage: release ARGUMENT...");
    if (inotify_add_watch(watch, ".", IN_CLOSE_WRITE) < 0)
        err(1, "inotify");
    cti_app_id_t app = cti_launchAppBarrier((const char **)argv + 1, -1, -1, NULL, NULL, NULL);
    int left = app ? cti_getNumAppPEs(app) : 0;

    double start = milliseconds();
    if (!app || cti_releaseAppBarrier(app) != 0)
        errx(1, "%s", cti_error_str());
    while (left > 0)
        left -= count_arrivals(watch);
    printf("%.2f\n", milliseconds() - start);
    return cti_waitApp(app, CTI_NO_LIMIT, &status) != 0 || status != 0;
}
