/* The little that we must understand of Flux's command lines. */
#ifndef CTI_FLUX_ARGUMENTS_H
#define CTI_FLUX_ARGUMENTS_H

#include <stdbool.h>

/* The arguments for `flux` that run a job with its ranks stopped at exec. ARGUMENTS are those of
 * `flux run`, or if WHOLE all that followed `flux`. The ranks inherit PRELOAD, which may be "".
 * Unless GATE is NULL they also get that, and its variable, whatever the user's rules remove; the
 * launcher must then have both the variable and an LD_PRELOAD, if only an empty one. The job
 * gets MARK as an attribute. */
char **flux_run_arguments(char *const *arguments, bool whole, const char *preload, const char *gate,
                          const char *mark);

/* Whether it is the command line of a `flux run` that has yet to turn into what follows. */
bool flux_is_submitting(char *const *command);

/* The job in the command line of a `flux job attach`, or else NULL. */
const char *flux_attached_job(char *const *command);

#endif
