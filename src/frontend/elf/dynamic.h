/* What an ELF file tells the loader. It comes from segments, since sections can be stripped. */
#ifndef CTI_ELF_DYNAMIC_H
#define CTI_ELF_DYNAMIC_H

#include <stdbool.h>

#include "frontend/elf/file.h"

struct dynamic {
    char **needed;
    char *soname, *rpath, *runpath; /* NULL if absent */
    bool has_interpreter;
    bool shuns_system_directories; /* linked with -z nodefaultlib */
};

/* Fills a zeroed DYNAMIC, leaving out whatever is damaged. */
void dynamic_read(struct dynamic *dynamic, const struct elf_file *file);
void dynamic_clear(struct dynamic *dynamic);

#endif
