/* The address space of a process: which module is where. Modules are opened once for the node, and
 * stay open so that they can be named after their processes and files have gone. */
#ifndef CTI_PROBE_SPACE_H
#define CTI_PROBE_SPACE_H

#include "cli/shared/module.h"

/* A line of /proc/PID/maps. */
struct mapping {
    uint64_t start, end, file_offset;
    uint64_t device, inode;
    bool executable, is_shared_memory;
    const char *path;
};

/* The mappings of one file that has code in it. */
struct region {
    const struct mapping *first, *last;
    struct space *space;
    struct known_module *known; /* found when first needed */
};

struct space {
    pid_t pid; /* of a thread that lives, since the first may have ended */
    char *text;
    struct mapping *mappings;
    size_t mapping_count;
    struct region *regions;
    size_t region_count;
    Dwfl *dwfl; /* has each region as a module */
};

/* NULL if the process has gone. */
struct space *space_read(pid_t pid);
void space_destroy(struct space *space); /* takes NULL */

const struct mapping *space_mapping_at(const struct space *space, uint64_t address); /* or NULL */
bool space_is_code(const struct space *space, uint64_t address);

struct place {
    struct module *module; /* NULL for code that is in no file */
    uint64_t offset;
    bool in_mpi; /* the module is an MPI, SHMEM, NCCL or Gloo library */
};
struct place space_locate(struct space *space, uint64_t address);

/* Whether the process has loaded an MPI or SHMEM library. */
bool space_has_mpi(struct space *space);

/* The address of what such a library exports as NAME, or 0. */
uint64_t space_mpi_export(struct space *space, const char *name);

/* The module that a FRAME of a report lies in, among those opened so far and then those of the
 * process PID. NULL if it is not there. */
struct module *module_of_frame(const json_t *frame, pid_t pid);

#endif
