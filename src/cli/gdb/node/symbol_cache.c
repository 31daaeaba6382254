#include "cli/gdb/node/symbol_cache.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

#include "cli/shared/module.h"
#include "common/files.h"
#include "common/proc.h"
#include "common/strv.h"
#include "cti.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

enum {
    PACKED_LIMIT = 32 << 20, /* bytes in all, since the session's directory may be memory */
    SECTION_ALIGNMENT = 16
};

void symbol_cache_add_options(char ***command, bool is_follower)
{
    AUTO_FREE char *directory = cti_be_getTmpDir();

    if (access(DEBUG_DIRECTORY, F_OK) == 0) {
        strv_add(command, "-iex"); /* so that a .gdbinit has the last word */
        strv_addf(command, "set debug-file-directory %s:" DEBUG_DIRECTORY, directory);
    }
    strv_add(command, "-ex");
    strv_addf(command, "set index-cache directory %s/index", directory);
    /* gdb 12 renamed the switch. */
    strv_extend(command, STRV("-ex", "set index-cache on", "-ex", "set index-cache enabled on"));
    if (is_follower) /* or each would keep a thread for each processor */
        strv_extend(command, STRV("-ex", "maintenance set worker-threads 0"));
}

/* OUT is a copy of ELF. Each compressed section gets its plain bytes at the end, and a header that
 * points there, so that nothing else moves. */
static bool append_plain_sections(Elf *elf, int out, size_t end)
{
    GElf_Ehdr file;
    GElf_Shdr header;
    bool changed = false;

    if (!gelf_getehdr(elf, &file) || file.e_shentsize != sizeof header)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
            continue;
        Elf_Data *data = elf_compress(section, 0, 0) > 0 ? elf_getdata(section, NULL) : NULL;
        if (!data || !gelf_getshdr(section, &header))
            return false;
        header.sh_offset = end + -end % SECTION_ALIGNMENT;
        end = header.sh_offset + data->d_size;
        off_t place = (off_t)(file.e_shoff + elf_ndxscn(section) * sizeof header);
        if (pwrite(out, data->d_buf, data->d_size, (off_t)header.sh_offset) !=
                (ssize_t)data->d_size ||
            pwrite(out, &header, sizeof header, place) != sizeof header)
            return false;
        changed = true;
    }
    return changed;
}

/* Takes the file's size from ALLOWANCE. */
static void unpack(const char *build_id, off_t *allowance)
{
    AUTO_FREE char *directory = cti_be_getTmpDir();
    AUTO_FREE char *name = xformat("/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    AUTO_FREE char *source = xformat(DEBUG_DIRECTORY "%s", name);
    AUTO_FREE char *target = xformat("%s%s", directory, name);
    struct stat status;
    size_t size;

    if (stat(source, &status) < 0 || status.st_size > *allowance)
        return;
    *allowance -= status.st_size;
    for (char *slash = target + strlen(directory); (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *parent = xstrndup(target, (size_t)(slash - target));
        mkdir(parent, S_IRWXU);
    }
    AUTO_FREE char *image = file_read(source, &size);
    AUTO_CLOSE int out =
        image ? open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR) : -1;
    if (out < 0)
        return;
    Elf *elf = file_write_all(out, image, size) == 0 ? elf_memory(image, size) : NULL;
    if (!append_plain_sections(elf, out, size))
        unlink(target);
    elf_end(elf);
}

void symbol_cache_unpack(pid_t pid)
{
    AUTO_FREE char *maps = proc_read(pid, "maps", NULL);
    off_t allowance = PACKED_LIMIT;
    char *rest = maps;

    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *path = strchr(line, '/');
        struct module *module = path && strstr(line, " r-xp ") ? module_open(path, path) : NULL;
        if (module && module->build_id && strlen(module->build_id) > 2)
            unpack(module->build_id, &allowance);
        module_close(module);
    }
}
