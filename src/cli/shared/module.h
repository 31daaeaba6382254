/* A module is an executable or a shared library. An offset is an address as its ELF file has it,
 * so it is the same in every process. */
#ifndef CTI_CLI_MODULE_H
#define CTI_CLI_MODULE_H

#include <elfutils/libdwfl.h>
#include <stdbool.h>

#include "cli/shared/json.h"

struct module {
    char *path;
    char *build_id; /* hexadecimal; NULL if it has none */
    Elf *elf;
    uint64_t start, end; /* the offsets that it spans when loaded */

    int fd;
    void *image;

    /* Read when first needed. */
    Dwfl *dwfl;
    Dwfl_Module *debug;
    struct symbol *symbols;
    size_t symbol_count;
};

/* Opens FILE, which reports will call PATH. NULL unless it is a loadable ELF file. */
struct module *module_open(const char *file, const char *path);

/* The same for the bytes of a file, which it takes. */
struct module *module_from_image(void *image, size_t size, const char *path);

void module_close(struct module *module); /* takes NULL */

/* Whether PATH is the C library, or a part of it such as the loader. */
bool path_is_c_library(const char *path);

/* A further reference to its ELF handle, for a Dwfl to own. */
Elf *module_share_elf(const struct module *module);

/* Whether any dynamic symbol starts, in any case, with one of PREFIXES. */
bool module_has_symbol(const struct module *module, char *const *prefixes, bool defined_only);

/* The offset of the dynamic symbol that it defines as NAME, or 0. */
uint64_t module_export(const struct module *module, const char *name);

/* The name of the ELF symbol that covers OFFSET, or NULL. */
const char *module_symbol_at(struct module *module, uint64_t offset);

/* The calls in progress at OFFSET, innermost first, as [{function, file, line}]: more than one
 * where calls were inlined, and never none. Names are still mangled. Without WITH_LINES only the
 * symbol table is read. */
json_t *module_describe(struct module *module, uint64_t offset, bool with_lines);

#endif
