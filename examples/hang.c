/* A job that hangs, for `cti run -n 4` to report: rank 2 waits for a message that nobody sends,
 * while the others wait for it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void receive_halo(int rank)
{
    int line[2];
    char message;

    if (pipe(line) < 0 || read(line[0], &message, 1) != 1)
        exit(rank);
}

static void wait_for_all(void)
{
    for (;;)
        pause();
}

int main(void)
{
    const char *rank = getenv("CTI_RANK");

    if (rank && strcmp(rank, "2") == 0)
        receive_halo(2);
    wait_for_all();
}
