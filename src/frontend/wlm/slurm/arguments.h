/* The little that we must understand of srun's command line. */
#ifndef CTI_SLURM_ARGUMENTS_H
#define CTI_SLURM_ARGUMENTS_H

#include <stdbool.h>

/* ARGUMENTS with an --export for each program, under which it gets what it would have, and also
 * PRELOAD ahead of any that the user exports, and the gate's variable if GATED. srun itself then
 * loads neither. ENV is srun's environment. */
char **srun_add_preload(char *const *arguments, char *const *env, const char *preload, bool gated);

/* Whether srun will run in an allocation that exists, and not make one. */
bool srun_joins_allocation(char *const *arguments, char *const *env);

#endif
