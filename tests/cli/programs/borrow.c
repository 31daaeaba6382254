/* Runs a debugger on a rank that is on loan from its watcher:  borrow PID DEBUGGER ARGUMENT... */
#include <fcntl.h>
#include <unistd.h>

#include "cli/shared/loan.h"

int main(int argc, char **argv)
{
    if (argc > 2 && fcntl(loan_take((pid_t)strtol(argv[1], NULL, 10)), F_SETFD, 0) == 0)
        execvp(argv[2], argv + 2);
    return EXIT_FAILURE;
}
