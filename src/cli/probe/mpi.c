#include "cli/probe/mpi.h"

#include <sys/stat.h>

#include "cli/probe/machine.h"
#include "common/proc.h"
#include "common/strv.h"

enum {
    OPEN_MPI_FINALIZED = 5 /* the last of its states; 0 is before MPI_Init */
};

bool process_has_mpi(pid_t pid)
{
    struct space *space = space_read(pid);
    bool has_mpi = space && space_has_mpi(space);

    space_destroy(space);
    return has_mpi;
}

/* MPICH and its kin export no state, but MPI_Finalize closes their socket to the launcher. */
static enum mpi_part part_by_pmi_socket(pid_t pid)
{
    AUTO_STRV char **environment = proc_environment(pid);
    const char *number = env_get(environment, "PMI_FD");
    struct stat status;

    if (!number)
        return PART_POSSIBLE;
    AUTO_FREE char *path = xformat("/proc/%d/fd/%ld", pid, strtol(number, NULL, 10));
    return stat(path, &status) == 0 && S_ISSOCK(status.st_mode) ? PART_OPEN : PART_NONE;
}

enum mpi_part mpi_part_of(struct space *space, bool is_descendant)
{
    struct proc_status status;
    int32_t state;

    if (!space_has_mpi(space) ||
        (is_descendant && proc_status(space->pid, &status) == 0 && process_has_mpi(status.parent)))
        return PART_NONE;
    uint64_t address = space_mpi_export(space, "ompi_mpi_state");
    if (!address || memory_read(space->pid, address, &state, sizeof state) != sizeof state)
        return part_by_pmi_socket(space->pid);
    return state > 0 && state < OPEN_MPI_FINALIZED ? PART_OPEN : PART_NONE;
}

enum mpi_part mpi_part_of_thread(pid_t tid, bool is_descendant)
{
    struct space *space = space_read(tid);
    enum mpi_part part = space ? mpi_part_of(space, is_descendant) : PART_NONE;

    space_destroy(space);
    return part;
}
