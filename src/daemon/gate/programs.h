/* Which of a rank's processes is the real program. The gate asks while a rank starts, and the
 * daemon when it attaches. Nothing here allocates, so it is safe after vfork. */
#ifndef CTI_GATE_PROGRAMS_H
#define CTI_GATE_PROGRAMS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

bool program_is_shell(const char *path);

/* A shell, a program that only starts another, or the one that the user named as EXTRA. */
bool program_is_wrapper(const char *path, const char *extra);

/* A command that scripts run around their program, such as cp. */
bool program_is_utility(const char *path);

/* Such a one that links MPI, as ompi_info does. */
bool program_describes_mpi(const char *path);

/* Apptainer or Singularity. */
bool program_is_container_runtime(const char *path);

/* mpiexec, or one of its other names. */
bool program_is_launcher(const char *path);

/* sbatch and its like, whose environment goes on to another job. */
bool program_queues_jobs(const char *path);

/* MPI, PMI or SHMEM. */
bool library_is_parallel(const char *path);

/* Whether the file itself names such a library. */
bool program_links_parallel(const char *path);

/* Puts in PATH what execvp would run for NAME. SEARCH_PATH may be NULL. */
bool program_find(const char *name, const char *search_path, char path[PATH_MAX]);

/* False for an ELF file that would start without the gate: static, set-uid, or not for our libc. */
bool program_takes_preload(const char *path);

/* Whether COMMAND is what ARGUMENTS end with, as when a wrapper runs what it was given. */
bool command_is_tail_of(char *const *command, char *const *arguments);

/* Copies the list PRELOAD to OUT, which is as long, without the gate. */
void preload_without_gate(const char *preload, char *out);

#endif
