#include "daemon/gate/programs.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/gate/meeting.h"
#include "daemon/gate/tokens.h"

/* Lists of words, each with a space on both sides. */
static const char SHELLS[] = " sh ash bash dash ksh ksh93 mksh zsh zsh5 csh bsd-csh tcsh fish ";
static const char WRAPPERS[] =
    " env taskset numactl nice ionice chrt nohup setarch setsid stdbuf prlimit setpriv time "
    "timeout "
    "flock unshare hwloc-bind likwid-pin xargs apptainer singularity starter ch-run ";
static const char UTILITIES[] =
    " [ awk base64 basename bc bzip2 cat chgrp chmod chown cmp column cp curl cut date dd df diff "
    "dirname dmesg du echo egrep expr false file find free gawk getconf grep gunzip gzip head "
    "hostname hwloc-calc id install iostat ipcrm ipcs kill ldd ln logger ls lscpu lstopo mail "
    "mailx "
    "md5sum mkdir mkfifo mktemp mpstat mv nproc numastat nvidia-smi paste pgrep pidstat pigz pkill "
    "printf ps readlink realpath rm rmdir rocm-smi rsync sacct sar sbatch sbcast scancel scontrol "
    "scp sed seq sha256sum sleep sort squeue sstat stat sync tail tar tee test top touch tr true "
    "uname uniq unzip uptime vmstat wc wget which whoami xz zip zstd ";
static const char MPI_UTILITIES[] =
    " mpichversion mpiname mpivars ompi_info orte-info oshmem_info pmix_info prte_info ";

static bool is_listed(const char *path, const char *list)
{
    return token_among((struct token){basename(path), strlen(basename(path)), true}, list);
}

bool program_is_shell(const char *path)
{
    return is_listed(path, SHELLS);
}

bool program_is_wrapper(const char *path, const char *extra)
{
    return program_is_shell(path) || is_listed(path, WRAPPERS) ||
           (*extra && strcmp(basename(path), basename(extra)) == 0);
}

bool program_is_utility(const char *path)
{
    /* A user's own program may be called test. */
    bool of_system = !strchr(path, '/') || strncmp(path, "/bin/", strlen("/bin/")) == 0 ||
                     strncmp(path, "/usr/", strlen("/usr/")) == 0;

    return (of_system && is_listed(path, UTILITIES)) || program_describes_mpi(path);
}

bool program_describes_mpi(const char *path)
{
    return is_listed(path, MPI_UTILITIES);
}

bool program_is_container_runtime(const char *path)
{
    return is_listed(path, " apptainer singularity ");
}

bool program_is_launcher(const char *path)
{
    return is_listed(path, " mpiexec mpirun aprun ");
}

bool program_queues_jobs(const char *path)
{
    return is_listed(path, " sbatch salloc qsub ");
}

bool library_is_parallel(const char *path)
{
    static const char *const PREFIXES[] = {"libmpi.",    "libmpi_",  "libmpich", "libmpifort",
                                           "libpmi",     "libpals.", "libshmem", "liboshmem",
                                           "libnvshmem", "libsma."};
    for (size_t i = 0; i < sizeof PREFIXES / sizeof *PREFIXES; i++)
        if (strncmp(basename(path), PREFIXES[i], strlen(PREFIXES[i])) == 0)
            return true;
    return false;
}

bool program_find(const char *name, const char *search_path, char path[PATH_MAX])
{
    const char *at = strchr(name, '/') ? "" : search_path ? search_path : "/bin:/usr/bin";

    for (;; at++) {
        int length = (int)strcspn(at, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", length, at, length ? "/" : "", name);
        if (access(path, X_OK) == 0)
            return true;
        at += length;
        if (!*at)
            return false;
    }
}

/* The first of that TYPE; if it is PT_LOAD, the one that has ADDRESS. */
static bool find_segment(int fd, uint32_t type, uint64_t address, Elf64_Phdr *segment)
{
    Elf64_Ehdr header;

    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    for (unsigned i = 0; i < header.e_phnum; i++) {
        off_t at = (off_t)(header.e_phoff + i * sizeof *segment);
        if (pread(fd, segment, sizeof *segment, at) != sizeof *segment)
            return false;
        if (segment->p_type == type &&
            (type != PT_LOAD || address - segment->p_vaddr < segment->p_filesz))
            return true;
    }
    return false;
}

static bool needs_parallel_library(int fd)
{
    Elf64_Dyn entries[256] = {0};
    Elf64_Phdr segment;
    uint64_t names = 0;
    size_t count = 0;

    if (!find_segment(fd, PT_DYNAMIC, 0, &segment) ||
        pread(fd, entries, sizeof entries - sizeof *entries, (off_t)segment.p_offset) < 0)
        return false;
    for (; entries[count].d_tag != DT_NULL; count++)
        if (entries[count].d_tag == DT_STRTAB)
            names = entries[count].d_un.d_ptr;
    if (!find_segment(fd, PT_LOAD, names, &segment))
        return false;
    for (size_t i = 0; i < count; i++) {
        char name[NAME_MAX + 1] = "";
        off_t at = (off_t)(segment.p_offset + names - segment.p_vaddr + entries[i].d_un.d_val);
        if (entries[i].d_tag == DT_NEEDED && pread(fd, name, sizeof name - 1, at) > 0 &&
            library_is_parallel(name))
            return true;
    }
    return false;
}

bool program_links_parallel(const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool links = fd >= 0 && needs_parallel_library(fd);

    if (fd >= 0)
        close(fd);
    return links;
}

static bool has_our_loader(int fd)
{
    Elf64_Phdr segment;
    char loader[1024] = "";

    return find_segment(fd, PT_INTERP, 0, &segment) &&
           pread(fd, loader, sizeof loader - 1, (off_t)segment.p_offset) > 0 &&
           strstr(loader, "/ld-linux");
}

bool program_takes_preload(const char *path)
{
    struct stat status;
    Elf64_Ehdr header;

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return true;
    if ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
        (status.st_mode & S_ISGID && status.st_gid != getgid()))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    bool takes = pread(fd, &header, sizeof header, 0) != sizeof header ||
                 memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || has_our_loader(fd);
    close(fd);
    return takes;
}

static size_t count_of(char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

bool command_is_tail_of(char *const *command, char *const *arguments)
{
    size_t count = count_of(command), total = count_of(arguments);

    if (count == 0 || count >= total)
        return false;
    for (size_t i = 0; i < count; i++)
        if (strcmp(command[i], arguments[total - count + i]) != 0)
            return false;
    return true;
}

void preload_without_gate(const char *preload, char *out)
{
    const char *start = out;

    while (*preload) {
        size_t length = strcspn(preload, ": "), whole = length + (preload[length] != 0);
        if (!memmem(preload, length, GATE_FILE, strlen(GATE_FILE)))
            out = (char *)memmove(out, preload, whole) + whole;
        preload += whole;
    }
    if (out > start && strchr(": ", out[-1]))
        out--;
    *out = 0;
}
