/* Exits with 42 only if it started as test_inject.c means it to. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *value = getenv("NAME");
    sigset_t blocked;

    if (argc != 2 || strcmp(argv[1], "argument") != 0 || !value || strcmp(value, "value") != 0)
        return 1;
    for (int fd = 3; fd < 64; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            return 2;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    if (!sigismember(&blocked, SIGUSR2) || sigismember(&blocked, SIGTERM))
        return 3;
    return signal(SIGHUP, SIG_DFL) == SIG_IGN ? 42 : 4;
}
