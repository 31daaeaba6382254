#include "daemon/detach.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/proc.h"
#include "common/protocol.h"

static char awaited[16];

/* A NUL on the child's stderr says that it is through. */
static _Noreturn void await_child(int from)
{
    char block[4096];

    for (long got; (got = read(from, block, sizeof block)) > 0;) {
        if (memchr(block, 0, (size_t)got))
            _exit(0);
        file_write_all(STDERR_FILENO, block, (size_t)got);
    }
    _exit(1);
}

void detach_begin(void)
{
    int line[2];
    pid_t child = -1;

    if (!getenv(DETACH_VARIABLE))
        return;
    snprintf(awaited, sizeof awaited, "%s", getenv(DETACH_VARIABLE));
    unsetenv(DETACH_VARIABLE);
    if (pipe(line) == 0) {
        proc_continue_on_input(getpid(), line[0]);
        child = fork();
    }
    if (child < 0) {
        perror("cti-daemon cannot fork");
        _exit(1);
    }
    if (child > 0) {
        close(line[1]);
        await_child(line[0]);
    }
    setsid();
    dup2(STDIN_FILENO, STDOUT_FILENO);
    dup2(line[1], STDERR_FILENO);
    close(line[0]);
    close(line[1]);
}

void detach_reached(const char *stage)
{
    if (strcmp(stage, awaited) == 0)
        file_write_all(STDERR_FILENO, "", 1);
}
