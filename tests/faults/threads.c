/* Eight threads in the front end, which is built into this program under ThreadSanitizer. They
 * race to start the agent, run jobs of their own, and share one that is taken from under them.
 *
 *   threads ROUNDS */
#include <pthread.h>
#include <string.h>

#include "round.h"

enum {
    THREADS = 8
};

static const char *const JOB[] = {"-n", "2", "/bin/true", NULL};
static pthread_barrier_t together;
static cti_app_id_t shared;
static long rounds;

static void keep_own_error(long number)
{
    char name[32];

    snprintf(name, sizeof name, "/absent/%ld", number);
    MUST(cti_containsSymbols(name, JOB, CTI_SYMBOLS_ANY) == CTI_SYMBOLS_ERROR);
    pthread_barrier_wait(&together);
    MUST(strstr(cti_error_str(), name));
}

static void share_a_job(long number)
{
    if (number == 0)
        MUST(shared = cti_launchAppBarrier(JOB, -1, -1, NULL, NULL, NULL));
    pthread_barrier_wait(&together);
    MUST(use_session(shared) == 0);
    pthread_barrier_wait(&together);
    if (number == 0) {
        MUST(use_session(shared) == 0);
        cti_deregisterApp(shared);
    }
    while (use_session(shared) == 0)
        ;
    pthread_barrier_wait(&together);
    MUST(!cti_appIsValid(shared));
}

static void *work(void *context)
{
    long number = *(long *)context;

    for (long round = 0; round < rounds; round++) {
        pthread_barrier_wait(&together);
        MUST(cti_setAttribute(CTI_ATTR_STAGE_DEPENDENCIES, number % 2 ? "1" : "0") == 0);
        run_round(JOB);
        keep_own_error(number);
        share_a_job(number);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    long numbers[THREADS];

    MUST(argc == 2 && (rounds = strtol(argv[1], NULL, 10)) > 0);
    setenv(CTI_WLM_IMPL_ENV_VAR, CTI_WLM_TYPE_LOCALHOST_STR, 1);
    setenv(CTI_BASE_DIR_ENV_VAR, BUILD_DIRECTORY, 1);
    pthread_barrier_init(&together, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        MUST(pthread_create(&threads[i], NULL, work, &numbers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
