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

/* A job whose options are written out, and what they should come to. */
static inline struct job *plan_exactly(int nodes, int ranks, const char *arguments)
{
    need_nodes(nodes);
    struct job *job = plan(0, 0, arguments);
    job->nodes = nodes;
    job->ranks = ranks;
    return job;
}

static inline void launch_and_check(struct job *job)
{
    GOT(try_held(job, NULL));
    release(job);
    assert_true_table(job);
}

#endif
