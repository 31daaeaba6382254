#include "frontend/elf/dynamic.h"

#include <string.h>
#include <unistd.h>

#include "common/strv.h"

/* Where ADDRESS lies in the file, or 0. */
static uint64_t file_offset(Elf *elf, uint64_t address)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    return 0;
}

/* A string table can run to megabytes, of which we want a few names. */
static char *read_string(int fd, uint64_t offset)
{
    for (size_t size = 256;; size *= 4) {
        AUTO_FREE char *text = xcalloc(size, 1);
        ssize_t got = pread(fd, text, size, (off_t)offset);
        if (got > 0 && memchr(text, 0, (size_t)got))
            return xstrdup(text);
        if (got != (ssize_t)size)
            return NULL;
    }
}

static void read_entry(struct dynamic *dynamic, const GElf_Dyn *entry, int fd, uint64_t strings)
{
    char **field = entry->d_tag == DT_SONAME    ? &dynamic->soname
                   : entry->d_tag == DT_RPATH   ? &dynamic->rpath
                   : entry->d_tag == DT_RUNPATH ? &dynamic->runpath
                                                : NULL;
    if (field) {
        free(*field);
        *field = read_string(fd, strings + entry->d_un.d_val);
    } else if (entry->d_tag == DT_NEEDED) {
        AUTO_FREE char *name = read_string(fd, strings + entry->d_un.d_val);
        if (name && *name)
            strv_add(&dynamic->needed, name);
    } else if (entry->d_tag == DT_FLAGS_1) {
        dynamic->shuns_system_directories = entry->d_un.d_val & DF_1_NODEFLIB;
    }
}

void dynamic_read(struct dynamic *dynamic, const struct elf_file *file)
{
    Elf_Data *entries = NULL;
    GElf_Phdr segment;
    GElf_Dyn entry;
    uint64_t strings = 0;

    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_INTERP)
            dynamic->has_interpreter = true;
        if (segment.p_type == PT_DYNAMIC)
            entries = elf_getdata_rawchunk(file->elf, (int64_t)segment.p_offset, segment.p_filesz,
                                           ELF_T_DYN);
    }
    for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == DT_STRTAB)
            strings = file_offset(file->elf, entry.d_un.d_ptr);
    for (int i = 0; strings && gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++)
        read_entry(dynamic, &entry, file->fd, strings);
}

void dynamic_clear(struct dynamic *dynamic)
{
    strv_clear(&dynamic->needed);
    free(dynamic->soname);
    free(dynamic->rpath);
    free(dynamic->runpath);
    *dynamic = (struct dynamic){0};
}
