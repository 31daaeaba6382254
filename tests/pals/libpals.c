/* The native barrier: a stop that nobody acknowledges. */
#include <signal.h>

#include "libraries.h"
#include "rank_link.h"

struct pals_state {
    char unused;
};

enum pals_result pals_init2(struct pals_state **state)
{
    static struct pals_state only;
    *state = &only;
    return getenv("PALS_SPOOL_DIR") ? PALS_OK : PALS_FAILED;
}

enum pals_result pals_fini(struct pals_state *state)
{
    return state ? PALS_OK : PALS_FAILED;
}

enum pals_result pals_start_barrier(struct pals_state *state)
{
    int stops = state ? ask_shepherd(HOW_MANY_STOPS) : -1;
    for (int i = 0; i < stops; i++)
        kill(getpid(), SIGSTOP);
    return stops < 0 ? PALS_FAILED : PALS_OK;
}
