/* A library whose constructor does to rank 1 what the variable EARLY says: it dies, at once or
 * after a long complaint, is slow, or never gets further. A rank that has run it finds the variable
 * EARLY_RAN. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "rank_number.h"

__attribute__((constructor)) static void early(void)
{
    const char *action = getenv("EARLY");
    setenv("EARLY_RAN", "yes", 1);
    if (!action || strcmp(rank_number(), "1") != 0)
        return;
    if (strcmp(action, "complain") == 0) {
        for (int left = 20000; left >= 0; left--)
            fprintf(stderr, "%d complaints to go\n", left);
        _exit(9);
    }
    if (strcmp(action, "die") == 0)
        _exit(9);
    usleep(strcmp(action, "slow") == 0 ? 500000 : 300000000);
}
