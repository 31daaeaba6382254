#include "cli/probe/mpi.h"

#include <sys/stat.h>

#include "cli/probe/machine.h"
#include "cli/probe/tracer.h"
#include "common/proc.h"
#include "common/strv.h"
#include "daemon/gate/relay.h"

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

static bool shares_memory(const struct space *space)
{
    for (size_t i = 0; i < space->mapping_count; i++)
        if (space->mappings[i].is_shared_memory)
            return true;
    return false;
}

/* MPICH and its kin export no state. But MPI_Init maps shared memory, and MPI_Finalize closes their
 * socket to the launcher. */
static enum mpi_part part_by_pmi_socket(const struct space *space, const char *number)
{
    struct stat status;

    if (!number)
        return PART_POSSIBLE;
    AUTO_FREE char *path = xformat("/proc/%d/fd/%ld", space->pid, strtol(number, NULL, 10));
    if (stat(path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return PART_NONE;
    return shares_memory(space) ? PART_OPEN : PART_POSSIBLE;
}

/* Without any of these, a process is an MPI job of its own. */
static bool is_wired(char *const *environment)
{
    for (; environment && *environment; environment++)
        if (starts_with(*environment, "PMI_") || starts_with(*environment, "PMIX_RANK=") ||
            starts_with(*environment, "PALS_RANKID="))
            return true;
    return false;
}

/* Whether it is a helper of a process with MPI, or belongs to an mpirun that its rank has run. */
static bool serves_another(pid_t pid)
{
    struct proc_status status;

    if (proc_status(pid, &status) == 0 && process_has_mpi(status.parent))
        return true;
    for (; proc_status(pid, &status) == 0 && tracer_process(status.parent); pid = status.parent) {
        AUTO_FREE char *program = proc_executable(status.parent);
        if (program && (program_may_be_mpirun(program) || program_is_relay(program)))
            return true;
    }
    return false;
}

enum mpi_part mpi_part_of(struct space *space, bool is_descendant)
{
    AUTO_STRV char **environment = space_has_mpi(space) ? proc_environment(space->pid) : NULL;
    int32_t state;

    if (!is_wired(environment) || (is_descendant && serves_another(space->pid)))
        return PART_NONE;
    uint64_t address = space_mpi_export(space, "ompi_mpi_state");
    if (!address || memory_read(space->pid, address, &state, sizeof state) != sizeof state)
        return part_by_pmi_socket(space, env_get(environment, "PMI_FD"));
    return state > 0 && state < OPEN_MPI_FINALIZED ? PART_OPEN : PART_NONE;
}

enum mpi_part mpi_part_of_thread(pid_t tid, bool is_descendant)
{
    struct space *space = space_read(tid);
    enum mpi_part part = space ? mpi_part_of(space, is_descendant) : PART_NONE;

    space_destroy(space);
    return part;
}
