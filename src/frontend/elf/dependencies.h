/* Finds shared libraries as glibc's loader would, by reading files and running nothing. Builds for
 * particular processors (glibc-hwcaps) are passed over, since a node's processor may differ.
 *
 * LIBRARY_PATH is the value of LD_LIBRARY_PATH, or NULL. Relative paths start at CWD, which is
 * absolute, or NULL for our own. */
#ifndef CTI_ELF_DEPENDENCIES_H
#define CTI_ELF_DEPENDENCIES_H

#include <stddef.h>

struct dependency {
    char *name; /* the last component of what the loader asks for */
    char *path; /* absolute; NULL if it is not on this host */
};

/* Lists, breadth first, all that PATH needs, save glibc's own libraries: a node must use its own.
 * A script or a static program needs none. Fails only if PATH is not a readable regular file. */
int elf_dependencies(const char *path, const char *library_path, const char *cwd,
                     struct dependency **list, size_t *count);
void elf_dependencies_free(struct dependency *list, size_t count);

/* The absolute path of a library for this host's architecture. A NAME with a slash is a path. */
char *elf_find_library(const char *name, const char *library_path, const char *cwd);

#endif
