/* What the groups for Slurm share. */
#ifndef CTI_SUITE_SLURM_H
#define CTI_SUITE_SLURM_H

#include "suite.h"

static inline cti_slurm_ops_t *slurm(void)
{
    cti_slurm_ops_t *ops = NULL;
    assert_int_equal(cti_open_ops((void **)&ops), CTI_WLM_SLURM);
    return GOT(ops);
}

static inline cti_srunProc_t *step_of(const struct job *job)
{
    return keep(GOT(slurm()->getSrunInfo(job->app)));
}

#endif
