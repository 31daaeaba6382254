/* Deadlines, as seconds on a clock that never jumps. */
#ifndef CTI_CLOCK_H
#define CTI_CLOCK_H

#include <limits.h>
#include <math.h>
#include <time.h>

#define NEVER ((double)INFINITY)

static inline double seconds_on(clockid_t clock)
{
    struct timespec time = {0};

    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline double now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

static inline double earlier(double a, double b)
{
    return a < b ? a : b;
}

/* The time-out to give poll, rounded up. */
static inline int milliseconds_until(double deadline)
{
    double left = (deadline - now()) * 1000;
    return left <= 0 ? 0 : (int)earlier(left + 1, INT_MAX);
}

#endif
