/* The library that the shepherd preloads under FAKEPALS_STOP=preload. */
#include "barrier.h"

__attribute__((constructor)) static void stop_in_preload(void)
{
    barrier_at(STOP_PRELOAD);
}
