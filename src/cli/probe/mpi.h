/* Whether a process takes part in its job's MPI, so that the other ranks would miss it. */
#ifndef CTI_PROBE_MPI_H
#define CTI_PROBE_MPI_H

#include "cli/probe/space.h"

enum mpi_part {
    PART_NONE,     /* it has no MPI, has finalized it, or is not of the job's world */
    PART_POSSIBLE, /* it has an MPI whose state does not show */
    PART_OPEN      /* it has yet to finish MPI_Finalize */
};

enum mpi_part mpi_part_of(struct space *space, bool is_descendant);

/* The same for a thread whose space has not been read. */
enum mpi_part mpi_part_of_thread(pid_t tid, bool is_descendant);

bool process_has_mpi(pid_t pid);

#endif
