#include "frontend/elf/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/memory.h"

int elf_file_open(struct elf_file *file, const char *path)
{
    struct stat status;

    *file = (struct elf_file){.fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
    if (file->fd < 0 || fstat(file->fd, &status) < 0)
        return failure("cannot read %s: %m", path);
    if (!S_ISREG(status.st_mode))
        return failure("%s is not a regular file", path);

    /* Read, not mapped: a mapped file that someone overwrites would end us with SIGBUS. */
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    if (!gelf_getehdr(file->elf, &file->header)) {
        elf_end(file->elf);
        file->elf = NULL;
    }
    return 0;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    file->elf = NULL;
    close_descriptor(&file->fd);
}
