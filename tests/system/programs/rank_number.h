#ifndef CTI_RANK_NUMBER_H
#define CTI_RANK_NUMBER_H

#include <stdlib.h>

/* The rank that the launcher gave this process, or "". Inner launchers come first. */
static inline const char *rank_number(void)
{
    static const char *const names[] = {"CTI_RANK",       "PALS_RANKID", "OMPI_COMM_WORLD_RANK",
                                        "FLUX_TASK_RANK", "PMI_RANK",    "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *number = getenv(names[i]);
        if (number)
            return number;
    }
    return "";
}

#endif
