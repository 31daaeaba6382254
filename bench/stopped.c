/* A busy rank, 30 calls deep, that measures how long it is kept stopped. A gap in its clock counts
 * if it gave up the processor by itself meanwhile, which only a stop makes it do. The gap includes
 * its wait to run again. SIGUSR1 ends it. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    DEPTH = 30,
    STOPS_LIMIT = 10000
};

static volatile sig_atomic_t done;
static double gaps[STOPS_LIMIT];
static size_t stops;

static void finish(int signal)
{
    done = signal;
}

static double milliseconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static long yields(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

static void spin(void)
{
    double before = milliseconds(), earlier = before;

    for (long seen = yields(); !done && stops < STOPS_LIMIT;) {
        long count = yields();
        double after = milliseconds();
        if (count != seen)
            gaps[stops++] = after - earlier;
        seen = count;
        earlier = before;
        before = after;
    }
}

static __attribute__((noinline)) int descend(int levels)
{
    volatile char room[256] = {0};

    if (levels)
        descend(levels - 1);
    else
        spin();
    return room[0];
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

int main(void)
{
    signal(SIGUSR1, finish);
    dprintf(STDOUT_FILENO, "ready\n");
    descend(DEPTH);
    if (!stops)
        return EXIT_FAILURE;
    qsort(gaps, stops, sizeof *gaps, compare);
    printf("stopped %zu times: median %.2f ms, 99th percentile %.2f ms, longest %.2f ms\n", stops,
           gaps[stops / 2], gaps[stops * 99 / 100], gaps[stops - 1]);
    return EXIT_SUCCESS;
}
