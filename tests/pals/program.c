/* The test program. It marks its progress with files in the working directory. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libraries.h"

static void mark(const char *stage)
{
    const char *rank = getenv("PALS_RANKID");
    if (!rank)
        errx(1, "not started by the PALS launcher");
    char name[64];
    snprintf(name, sizeof name, "%s.%s", stage, rank);
    if (close(creat(name, 0644)) < 0)
        err(1, "cannot create %s", name);
}

int main(void)
{
    mark("main");
#ifdef WITH_PMI
    if (fakepmi_init() < 0)
        errx(1, "lost the shepherd");
#endif
    mark("done");
    return 0;
}
