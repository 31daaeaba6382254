/* Stands in for Cray PMI. */
#include <fcntl.h>
#include <stdio.h>

#include "barrier.h"

/* The shepherd has the text ready by the time it answers any question. */
static void publish_attributes(void)
{
    const char *path = getenv("PALS_SPOOL_DIR");
    int spool = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (spool < 0)
        return;
    renameat(spool, ".ranks", spool, "pmi_attribs");
    close(spool);
}

__attribute__((constructor)) static void start_pmi(void)
{
    if (barrier_at(STOP_CTOR))
        publish_attributes();
}

int fakepmi_init(void)
{
    barrier_at(STOP_INIT);
    publish_attributes();
    return ask_shepherd(WAIT_FOR_ALL);
}
