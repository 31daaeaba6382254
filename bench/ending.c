/* The tool that the script `ending` runs.
 *
 *   ending RUNS RANKS LAUNCHER ARGUMENTS...
 *
 * Each rank must print one byte once it runs. Prints a median in milliseconds for each way to end.
 */
#include <cti.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MUST(call) \
    ((call) ? (void)0 : (fprintf(stderr, "ending: %s: %s\n", #call, cti_error_str()), exit(1)))

enum {
    MOST_RUNS = 99
};

static char **command;
static long ranks;
static int output[2];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void await_ranks(void)
{
    char byte;
    for (long i = 0; i < ranks; i++)
        MUST(read(output[0], &byte, 1) == 1);
}

static pid_t start_by_hand(void)
{
    pid_t launcher = fork();

    MUST(launcher >= 0);
    if (launcher == 0) {
        dup2(output[1], STDOUT_FILENO);
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        execvp(command[0], command);
        _exit(127);
    }
    await_ranks();
    return launcher;
}

static double end_by_hand(pid_t launcher)
{
    double start = now();
    MUST(kill(launcher, SIGTERM) == 0 && waitpid(launcher, NULL, 0) == launcher);
    return now() - start;
}

/* With a session and a tool daemon on each node, as a debugger would have. */
static cti_app_id_t take_job(pid_t launcher)
{
    char id[32];
    int discard = open("/dev/null", O_WRONLY | O_CLOEXEC);

    snprintf(id, sizeof id, "pid:%d", launcher);
    cti_app_id_t app =
        launcher ? cti_attachApp(id)
                 : cti_launchApp((const char **)command + 1, output[1], discard, NULL, NULL, NULL);
    MUST(app);
    close(discard);
    if (!launcher)
        await_ranks();
    MUST(cti_execToolDaemon(cti_createManifest(cti_createSession(app)), "sleep",
                            (const char *[]){"600", NULL}, NULL) == 0);
    return app;
}

static double deregister(pid_t launcher)
{
    cti_app_id_t app = take_job(launcher);
    double start = now();

    cti_deregisterApp(app);
    return now() - start;
}

static double leave(pid_t launcher)
{
    int line[2], status;
    double start;

    MUST(pipe2(line, O_CLOEXEC) == 0);
    pid_t tool = fork();
    if (tool == 0) {
        take_job(launcher);
        start = now();
        exit(write(line[1], &start, sizeof start) != sizeof start);
    }
    MUST(tool > 0 && waitpid(tool, &status, 0) == tool && status == 0);
    double end = now();
    MUST(read(line[0], &start, sizeof start) == sizeof start);
    close(line[0]);
    close(line[1]);
    return end - start;
}

static int rising(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    static const char *const WAYS[] = {"SIGTERM to the launcher alone", "launched: deregister",
                                       "launched: exit", "attached: deregister", "attached: exit"};
    double times[5][MOST_RUNS];
    long runs = argc > 3 ? strtol(argv[1], NULL, 10) : 0;

    MUST(runs > 0 && runs <= MOST_RUNS && pipe2(output, O_CLOEXEC) == 0);
    ranks = strtol(argv[2], NULL, 10);
    command = argv + 3;
    for (long run = 0; run < runs; run++) {
        pid_t launcher = start_by_hand();
        times[3][run] = deregister(launcher);
        times[4][run] = leave(launcher);
        times[0][run] = end_by_hand(launcher);
        times[1][run] = deregister(0);
        times[2][run] = leave(0);
    }
    int status = 0;
    for (int way = 0; way < 5; way++) {
        qsort(times[way], (size_t)runs, sizeof(double), rising);
        /* An attached job is not ended, so all of the time is ours. */
        double median = times[way][runs / 2], ours = median - (way < 3 ? times[0][runs / 2] : 0);
        printf("  %-30s %7.1f ms, %+7.1f ms ours; slowest %7.1f ms\n", WAYS[way], median, ours,
               times[way][runs - 1]);
        status |= ours >= 100;
    }
    return status;
}
