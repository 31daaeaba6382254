#include "cli/shared/module.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/strv.h"

static void read_span(struct module *module)
{
    size_t count = 0;
    GElf_Phdr header;

    elf_getphdrnum(module->elf, &count);
    for (size_t i = 0; i < count; i++) {
        if (!gelf_getphdr(module->elf, (int)i, &header) || header.p_type != PT_LOAD)
            continue;
        if (!module->end)
            module->start = header.p_vaddr & -(uint64_t)getpagesize();
        module->end = header.p_vaddr + header.p_memsz;
    }
}

static void read_build_id(struct module *module)
{
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(module->elf, &bytes);

    if (size <= 0)
        return;
    module->build_id = xcalloc((size_t)size + 1, 2);
    for (ssize_t i = 0; i < size; i++)
        sprintf(module->build_id + 2 * i, "%02x", ((const unsigned char *)bytes)[i]);
}

static struct module *module_create(int fd, void *image, size_t size, const char *path)
{
    struct module *module = xcalloc(1, sizeof *module);

    elf_version(EV_CURRENT);
    *module = (struct module){.path = xstrdup(path), .fd = fd, .image = image};
    module->elf = image ? elf_memory(image, size) : elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (elf_kind(module->elf) == ELF_K_ELF)
        read_span(module);
    if (!module->end) {
        module_close(module);
        return NULL;
    }
    read_build_id(module);
    return module;
}

struct module *module_open(const char *file, const char *path)
{
    struct stat status;

    /* Opening a device or a pipe could block, or have effects. */
    if (stat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    int fd = open(file, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL : module_create(fd, NULL, 0, path);
}

struct module *module_from_image(void *image, size_t size, const char *path)
{
    return module_create(-1, image, size, path);
}

void module_close(struct module *module)
{
    if (!module)
        return;
    dwfl_end(module->dwfl);
    elf_end(module->elf);
    close_descriptor(&module->fd);
    free(module->symbols);
    free(module->image);
    free(module->build_id);
    free(module->path);
    free(module);
}

Elf *module_share_elf(const struct module *module)
{
    return elf_begin(-1, module->image ? ELF_C_READ_MMAP : ELF_C_READ_MMAP_PRIVATE, module->elf);
}

static bool starts_with_any(const char *name, char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncasecmp(name, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

bool path_is_c_library(const char *path)
{
    return starts_with_any(basename(path), STRV("libc.so", "libc-2.", "ld-linux", "libpthread"));
}

/* Finds the first dynamic symbol that is NAME, or if that is NULL, starts with one of PREFIXES. */
static bool find_symbol(const struct module *module, const char *name, char *const *prefixes,
                        bool defined_only, GElf_Sym *symbol)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
            continue;
        Elf_Data *table = elf_getdata(section, NULL);
        for (int i = 0; gelf_getsym(table, i, symbol); i++) {
            const char *its = symbol->st_shndx != SHN_UNDEF || !defined_only
                                  ? elf_strptr(module->elf, header.sh_link, symbol->st_name)
                                  : NULL;
            if (its && (name ? strcmp(its, name) == 0 : starts_with_any(its, prefixes)))
                return true;
        }
    }
    return false;
}

bool module_has_symbol(const struct module *module, char *const *prefixes, bool defined_only)
{
    GElf_Sym symbol;
    return find_symbol(module, NULL, prefixes, defined_only, &symbol);
}

uint64_t module_export(const struct module *module, const char *name)
{
    GElf_Sym symbol;
    return find_symbol(module, name, NULL, true, &symbol) ? symbol.st_value : 0;
}
