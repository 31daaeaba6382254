/* `tracer DIRECTORY [RANK HOST PID]...` traces the listed ranks of this node. It creates
 * traced.RANK once attached, and sigstop.RANK if the rank is sent SIGSTOP. It causes none, and
 * passes all on. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "wire.h"

enum field {
    RANK,
    HOST,
    PID,
    FIELDS
};

static void mark(const char *event, const char *rank)
{
    AUTO_FREE char *name = xformat("%s.%s", event, rank);
    close(creat(name, 0644));
}

int main(int argc, char **argv)
{
    if (argc < 2 || (argc - 2) % FIELDS != 0 || chdir(argv[1]) < 0)
        errx(2, "usage: tracer DIRECTORY [RANK HOST PID]...");
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    AUTO_FREE char *host = long_name(name);
    for (char **row = argv + 2; *row; row += FIELDS)
        if (strcmp(row[HOST], host) == 0 &&
            ptrace(PTRACE_SEIZE, whole_number("pid", row[PID]), NULL, NULL) == 0)
            mark("traced", row[RANK]);

    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status))
            continue;
        long number = WSTOPSIG(status);
        if (status >> 16 == PTRACE_EVENT_STOP) {
            ptrace(number == SIGTRAP ? PTRACE_CONT : PTRACE_LISTEN, pid, NULL, NULL);
            continue;
        }
        for (char **row = argv + 2; number == SIGSTOP && *row; row += FIELDS)
            if (strcmp(row[HOST], host) == 0 && whole_number("pid", row[PID]) == pid)
                mark("sigstop", row[RANK]);
        ptrace(PTRACE_CONT, pid, NULL, number);
    }
    return 0;
}
