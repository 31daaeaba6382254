#include "frontend/wlm/mpirun/mpirun.h"

int mpirun_attach(struct job *job, const char *id, double deadline)
{
    (void)job, (void)deadline;
    return failure("cannot attach to %s: jobs of an mpirun can only be launched", id);
}
