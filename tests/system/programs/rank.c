/* The application. It leaves files named MARK.HOST.PID in a directory, since a launcher that is
 * held passes no output on. The first is "main", which holds the rank's number.
 *
 *   rank MARKS                 marks the signals it gets; returns once MARKS/finish exists
 *   rank MARKS exit STATUS     returns at once
 *   rank MARKS stubborn        as the first, and SIGTERM does not end it
 *   rank MARKS exec COMMAND... becomes COMMAND
 *   rank MARKS inspect         as the first, having written what main found to the mark "found"
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#elif defined WITH_SHMEM
#include <shmem.h>
#endif

#include "rank_number.h"

enum {
    LIFETIME = 300 /* seconds: no failed test leaves a rank for ever */
};

static const char *marks;
static volatile sig_atomic_t received[NSIG];

/* A mark appears with its content. */
static void mark(const char *name, const char *content)
{
    struct utsname system;
    char draft[PATH_MAX], path[PATH_MAX];
    uname(&system);
    snprintf(draft, sizeof draft, "%s/draft-%s.%d", marks, system.nodename, getpid());
    snprintf(path, sizeof path, "%s/%s.%s.%d", marks, name, system.nodename, getpid());
    FILE *file = fopen(draft, "we");
    if (!file || fputs(content, file) < 0 || fclose(file) != 0 || rename(draft, path) != 0) {
        perror(path);
        exit(99);
    }
}

static char *inspect(void)
{
    char *found = NULL, line[PATH_MAX];
    size_t size;
    FILE *out = open_memstream(&found, &size), *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status))
        fputs(line, out);
    if (status)
        fclose(status);

    DIR *descriptors = opendir("/proc/self/fd");
    for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        ssize_t length = readlinkat(dirfd(descriptors), entry->d_name, line, sizeof line);
        if (length > 0)
            fprintf(out, "descriptor %s %.*s\n", entry->d_name, (int)length, line);
    }
    if (descriptors)
        closedir(descriptors);
    for (char **variable = environ; *variable; variable++)
        fprintf(out, "variable %s\n", *variable);
    fclose(out);
    return found;
}

static void note_signal(int number)
{
    received[number] = 1;
}

static int wait_for_finish(int stubborn)
{
    char path[PATH_MAX], name[32];
    snprintf(path, sizeof path, "%s/finish", marks);
    while (access(path, F_OK) != 0) {
        usleep(20000);
        for (int number = 1; number < NSIG; number++) {
            if (!received[number])
                continue;
            received[number] = 0;
            snprintf(name, sizeof name, "signal%d", number);
            mark(name, "");
            if (number == SIGTERM && !stubborn) {
                signal(SIGTERM, SIG_DFL);
                raise(SIGTERM);
            }
        }
    }
    mark("done", "");
    return 0;
}

#ifdef WITH_MPI
static void start_mpi(void)
{
    int rank, ranks, one = 1;
    char report[32];
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    snprintf(report, sizeof report, "%d of %d", rank, ranks);
    MPI_Finalize();
    mark("mpi", report);
}
#elif defined WITH_SHMEM
static void start_mpi(void)
{
    static int ranks;
    char report[32];
    shmem_init();
    for (int other = 0; other < shmem_n_pes(); other++)
        shmem_int_atomic_inc(&ranks, other);
    shmem_barrier_all();
    snprintf(report, sizeof report, "%d of %d", shmem_my_pe(), ranks);
    shmem_finalize();
    mark("mpi", report);
}
#endif

int main(int argc, char **argv)
{
    if (argc < 2)
        return 99;
    marks = argv[1];
    const char *action = argc > 2 ? argv[2] : "";
    if (strcmp(action, "inspect") == 0) {
        char *found = inspect();
        mark("found", found);
        free(found);
    }
    if (strcmp(action, "exec") != 0) {
        signal(SIGUSR1, note_signal);
        signal(SIGUSR2, note_signal);
        signal(SIGTERM, note_signal);
    }
    alarm(LIFETIME);
    mark("main", rank_number());
#if defined WITH_MPI || defined WITH_SHMEM
    start_mpi();
#endif

    if (argc > 3 && strcmp(action, "exit") == 0)
        return (int)strtol(argv[3], NULL, 10);
    if (argc > 3 && strcmp(action, "exec") == 0) {
        setenv("RANK", rank_number(), 1);
        execvp(argv[3], argv + 3);
        return 127;
    }
    return wait_for_finish(strcmp(action, "stubborn") == 0);
}
