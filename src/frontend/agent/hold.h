/* Arranging for a job's ranks to load the gate, and telling the gate what to do. */
#ifndef CTI_HOLD_H
#define CTI_HOLD_H

#include "frontend/agent/launcher.h"

/* For a launch, once job->probe names the rank variables: puts GATE_VARIABLE in launch->env. The
 * ranks must also get launch_preload. They will load GATE_PATH, or with NULL a copy that the
 * daemons put on the nodes, for which the ranks must be stopped at exec. */
void hold_launch(struct job *job, struct launch *launch, const char *gate_path);

/* For a job whose ranks were given hold_instructions in some other way, as by a batch script. */
void hold_expect(struct job *job, cti_hold_t hold, const char *token, const char *gate_path);

char *hold_new_token(void);

/* The value of GATE_VARIABLE. It starts with TOKEN. CONDITION is as for GATE_CONDITION. */
char *hold_instructions(const char *token, cti_hold_t hold, const struct rank_probe *probe,
                        const char *condition, double seconds, const struct context *context);

/* CTI_BACKEND_WRAPPER without its directory, or "". */
const char *hold_wrapper_name(const struct context *context);

#endif
