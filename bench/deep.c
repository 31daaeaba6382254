/* deep THREADS DEPTH: a rank whose threads each sleep under that many calls. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_barrier_t arrived;
static long depth;

static long climb(long left);

/* Two functions in turn, so that no reader can fold the calls as one repeated frame. */
static __attribute__((noinline)) long step(long left)
{
    volatile long kept = left;
    return climb(left - 1) + kept;
}

static __attribute__((noinline)) long climb(long left)
{
    volatile long kept = left;

    if (left > 0)
        return step(left - 1) + kept;
    int turn = pthread_barrier_wait(&arrived);
    if (turn == PTHREAD_BARRIER_SERIAL_THREAD)
        dprintf(STDOUT_FILENO, "ready\n");
    return pause() + kept;
}

static void *run(void *unused)
{
    climb(depth);
    return unused;
}

int main(int argc, char **argv)
{
    long threads = argc == 3 ? strtol(argv[1], NULL, 10) : 0;

    if (threads < 1)
        return 2;
    depth = strtol(argv[2], NULL, 10);
    pthread_barrier_init(&arrived, NULL, (unsigned)threads);
    for (pthread_t thread; --threads > 0;)
        pthread_create(&thread, NULL, run, NULL);
    run(NULL);
    return 0;
}
