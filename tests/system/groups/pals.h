/* Shared by the tests of PALS. */
#ifndef CTI_SUITE_PALS_H
#define CTI_SUITE_PALS_H

#include "suite.h"

static inline cti_pals_ops_t *pals(void)
{
    void *ops = NULL;
    assert_int_equal(cti_open_ops(&ops), CTI_WLM_PALS);
    return ops;
}

static inline char *need_standin(void)
{
    char *directory = getenv("SUITE_STANDIN");
    if (!directory)
        skip_because("needs the stand-in");
    return directory;
}

static inline void leave_allocation(void)
{
    unsetenv("PALS_HOSTLIST");
    unsetenv("PALS_HOSTFILE");
    unsetenv("PBS_NODEFILE");
    unsetenv("PBS_JOBID");
}

#endif
