#include "cli/probe/space.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/probe/machine.h"
#include "common/proc.h"
#include "common/strv.h"

enum {
    IMAGE_LIMIT = 1 << 30 /* bytes of a deleted library to copy from memory */
};

static const char deleted_mark[] = " (deleted)";

struct known_module {
    uint64_t device, inode;
    struct module *module; /* NULL if the file is not ELF */
    bool is_mpi;
    struct known_module *next;
};

static struct known_module *known_modules;

/* For the vDSO, and for a library that was deleted or replaced after it was loaded. */
static struct module *copy_from_memory(const struct region *region, const char *path)
{
    size_t size = 0;

    for (const struct mapping *at = region->first; at <= region->last; at++)
        if (at->inode == region->first->inode && at->file_offset + (at->end - at->start) > size)
            size = at->file_offset + (at->end - at->start);
    if (size > IMAGE_LIMIT || size < sizeof(Elf64_Ehdr))
        return NULL;
    Elf64_Ehdr *image = xcalloc(size, 1);
    for (size_t i = (size_t)(region->last - region->first) + 1; i-- > 0;) {
        const struct mapping *at = region->first + i;
        if (at->inode == region->first->inode)
            memory_read(region->space->pid, at->start, (char *)image + at->file_offset,
                        at->end - at->start);
    }
    if (region->first->inode) /* a file's section headers are not loaded */
        image->e_shoff = image->e_shnum = image->e_shstrndx = 0;
    return module_from_image(image, size, path);
}

static struct module *open_region(const struct region *region)
{
    const struct mapping *mapping = region->first;
    pid_t pid = region->space->pid;
    AUTO_FREE char *path = xstrdup(mapping->path);
    AUTO_FREE char *executable = xformat("/proc/%d/exe", pid);
    AUTO_FREE char *in_its_root = xformat("/proc/%d/root%s", pid, mapping->path);
    size_t length = strlen(path), mark = strlen(deleted_mark);
    struct stat status;
    struct module *module = NULL;

    if (length > mark && strcmp(path + length - mark, deleted_mark) == 0) {
        path[length - mark] = '\0';
        if (stat(executable, &status) == 0 && status.st_ino == mapping->inode)
            module = module_open(executable, path);
    } else if (*path == '/') {
        module = module_open(in_its_root, path);
    }
    return module ? module : copy_from_memory(region, path);
}

/* Their calls poll as MPI's do, and are cut in the same way. */
static bool is_collectives_library(const char *path)
{
    const char *name = basename(path);
    return strncmp(name, "libnccl.", 8) == 0 || strncmp(name, "librccl.", 8) == 0 ||
           strncmp(name, "libgloo.", 8) == 0;
}

static bool may_be_mpi(const char *path)
{
    const char *name = basename(path);
    return strstr(name, ".so") &&
           (strstr(name, "mpi") || strstr(name, "shmem") || strstr(name, "libsma"));
}

static const struct known_module *resolve(struct region *region)
{
    const struct mapping *mapping = region->first;

    for (struct known_module *known = known_modules; known && !region->known; known = known->next)
        if (known->device == mapping->device && known->inode == mapping->inode)
            region->known = known;
    if (region->known)
        return region->known;

    struct module *module = open_region(region);
    region->known = xcalloc(1, sizeof *region->known);
    *region->known = (struct known_module){.device = mapping->device,
                                           .inode = mapping->inode,
                                           .module = module,
                                           .next = known_modules};
    region->known->is_mpi =
        module && may_be_mpi(module->path) &&
        (!module->image ? module_has_symbol(module, STRV("pmpi_init", "shmem_init"), true)
                        : strncmp(basename(module->path), "libmpi", 6) == 0);
    region->known->is_mpi |= module && is_collectives_library(module->path);
    return known_modules = region->known;
}

static int give_elf(Dwfl_Module *unused, void **data, const char *name, Dwarf_Addr base,
                    char **path, Elf **elf)
{
    const struct module *module = resolve(*data)->module;

    (void)unused, (void)name, (void)base, (void)path;
    *elf = module ? module_share_elf(module) : NULL;
    return -1;
}

static int give_no_debug_file(Dwfl_Module *unused, void **data, const char *name, Dwarf_Addr base,
                              const char *path, const char *link, GElf_Word crc, char **found)
{
    (void)unused, (void)data, (void)name, (void)base, (void)path, (void)link, (void)crc,
        (void)found;
    return -1;
}

/* start-end perms offset major:minor inode path. sscanf would cost more than the unwinding. */
static void parse_mapping(struct mapping *mapping, char *at)
{
    mapping->start = strtoull(at, &at, 16);
    mapping->end = strtoull(at + 1, &at, 16);
    mapping->executable = at[3] == 'x';
    mapping->is_shared_memory = at[2] == 'w' && at[4] == 's';
    mapping->file_offset = strtoull(at + 5, &at, 16);
    mapping->device = strtoull(at, &at, 16) << 32;
    mapping->device |= strtoull(at + 1, &at, 16);
    mapping->inode = strtoull(at, &at, 10);
    mapping->path = at + strspn(at, " ");
}

/* A crash handler may map a library's whole file right beside it. A later segment starts at offset
 * 0 too, but only after one that fits in the file's first page. */
static bool continues(const struct region *region, const struct mapping *next)
{
    const struct mapping *last = region->last;

    return last && next->inode == last->inode && next->device == last->device &&
           (next->file_offset || last->end - last->start == (uint64_t)getpagesize());
}

static void find_regions(struct space *space)
{
    struct region region = {0};
    bool has_code = false;

    for (size_t i = 0; i < space->mapping_count; i++) {
        const struct mapping *at = &space->mappings[i];
        if (!at->inode && strcmp(at->path, "[vdso]") != 0)
            continue;
        if (!continues(&region, at)) {
            region = (struct region){.first = at, .space = space};
            has_code = false;
        }
        region.last = at;
        if (at->executable && !has_code)
            (void)APPEND(space->regions, space->region_count);
        has_code |= at->executable;
        if (has_code)
            space->regions[space->region_count - 1] = region;
    }
}

struct space *space_read(pid_t pid)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = give_elf,
                                             .find_debuginfo = give_no_debug_file};
    struct space *space = xcalloc(1, sizeof *space);
    char *rest;

    space->pid = pid;
    space->text = proc_read(pid, "maps", NULL);
    if (!space->text || !*space->text || !(space->dwfl = dwfl_begin(&callbacks))) {
        space_destroy(space);
        return NULL;
    }
    for (char *line = strtok_r(space->text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        parse_mapping(APPEND(space->mappings, space->mapping_count), line);
    find_regions(space);
    for (size_t i = 0; i < space->region_count; i++) {
        struct region *region = &space->regions[i];
        Dwfl_Module *reported = dwfl_report_module(space->dwfl, region->first->path,
                                                   region->first->start, region->last->end);
        void **data;
        if (dwfl_module_info(reported, &data, NULL, NULL, NULL, NULL, NULL, NULL))
            *data = region;
    }
    dwfl_report_end(space->dwfl, NULL, NULL);
    return space;
}

void space_destroy(struct space *space)
{
    if (!space)
        return;
    dwfl_end(space->dwfl);
    free(space->regions);
    free(space->mappings);
    free(space->text);
    free(space);
}

static int compare_to_mapping(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mapping *mapping = element;

    return (address >= mapping->end) - (address < mapping->start);
}

const struct mapping *space_mapping_at(const struct space *space, uint64_t address)
{
    return bsearch(&address, space->mappings, space->mapping_count, sizeof *space->mappings,
                   compare_to_mapping);
}

bool space_is_code(const struct space *space, uint64_t address)
{
    const struct mapping *mapping = space_mapping_at(space, address);
    return mapping && mapping->executable;
}

struct place space_locate(struct space *space, uint64_t address)
{
    for (size_t i = 0; i < space->region_count; i++) {
        struct region *region = &space->regions[i];
        if (address < region->first->start || address >= region->last->end)
            continue;
        const struct known_module *known = resolve(region);
        if (known->module)
            return (struct place){known->module,
                                  address - region->first->start + known->module->start,
                                  known->is_mpi};
    }
    return (struct place){.offset = address};
}

static bool is_mpi_library(struct region *region)
{
    return may_be_mpi(region->first->path) && resolve(region)->is_mpi;
}

bool space_has_mpi(struct space *space)
{
    for (size_t i = 0; i < space->region_count; i++)
        if (is_mpi_library(&space->regions[i]))
            return true;
    return false;
}

uint64_t space_mpi_export(struct space *space, const char *name)
{
    for (size_t i = 0; i < space->region_count; i++) {
        struct region *region = &space->regions[i];
        uint64_t offset = is_mpi_library(region) ? module_export(region->known->module, name) : 0;
        if (offset)
            return region->first->start + offset - region->known->module->start;
    }
    return 0;
}

static struct module *find_known(const json_t *frame)
{
    for (const struct known_module *known = known_modules; known; known = known->next) {
        struct module *module = known->module;
        if (module && (module->build_id ? text_is(frame, "build_id", module->build_id)
                                        : text_is(frame, "module", module->path)))
            return module;
    }
    return NULL;
}

struct module *module_of_frame(const json_t *frame, pid_t pid)
{
    if (!find_known(frame)) {
        struct space *space = space_read(pid);
        for (size_t i = 0; space && i < space->region_count; i++)
            resolve(&space->regions[i]);
        space_destroy(space);
    }
    return find_known(frame);
}
