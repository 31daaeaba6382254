/* Opening a file that may or may not be ELF. */
#ifndef CTI_ELF_FILE_H
#define CTI_ELF_FILE_H

#include <gelf.h>

struct elf_file {
    int fd;
    Elf *elf; /* NULL if the file is of another kind */
    GElf_Ehdr header;
};

/* Fails, without blocking, unless PATH is a readable regular file. Closing is safe either way. */
int elf_file_open(struct elf_file *file, const char *path);
void elf_file_close(struct elf_file *file);

#endif
