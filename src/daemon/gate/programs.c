#include "daemon/gate/programs.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/gate/meeting.h"

/* Lists of words, each with a space on both sides. */
static const char SHELLS[] = " sh ash bash dash ksh ksh93 mksh zsh zsh5 csh bsd-csh tcsh fish ";
static const char WRAPPERS[] =
    " env taskset numactl nice ionice chrt nohup setarch setsid stdbuf prlimit setpriv time "
    "timeout "
    "flock unshare hwloc-bind likwid-pin xargs apptainer singularity starter ch-run ";
static const char TIDYING[] =
    " exit return wait echo printf true : fi done esac } ) rm rmdir cp mv "
    "cat tar gzip rsync date sync touch chmod ls set unset [ [[ test sort uniq grep sed awk cut tr "
    "head tail tee wc diff cmp mkdir ln find xz bzip2 zstd du df hostname cd export kill false ";
static const char LEADING[] = " if then else elif do while until time ! { ( ";

static bool listed(const char *list, const char *word, size_t length)
{
    for (const char *at = list; length && (at = memmem(at, strlen(at), word, length)); at++)
        if (at > list && at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

bool program_is_shell(const char *path)
{
    return listed(SHELLS, basename(path), strlen(basename(path)));
}

bool program_is_wrapper(const char *path, const char *extra)
{
    const char *name = basename(path);
    return program_is_shell(name) || listed(WRAPPERS, name, strlen(name)) ||
           (*extra && strcmp(name, basename(extra)) == 0);
}

bool program_is_container_runtime(const char *path)
{
    return listed(" apptainer singularity ", basename(path), strlen(basename(path)));
}

bool program_is_launcher(const char *path)
{
    return listed(" mpiexec mpirun aprun ", basename(path), strlen(basename(path)));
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

static bool has_our_loader(int fd, const Elf64_Ehdr *header)
{
    for (unsigned i = 0; header->e_ident[EI_CLASS] == ELFCLASS64 && i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        char loader[1024] = "";
        off_t at = (off_t)(header->e_phoff + i * sizeof segment);
        if (pread(fd, &segment, sizeof segment, at) == sizeof segment &&
            segment.p_type == PT_INTERP)
            return pread(fd, loader, sizeof loader - 1, (off_t)segment.p_offset) > 0 &&
                   strstr(loader, "/ld-linux");
    }
    return false;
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
                 memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || has_our_loader(fd, &header);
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

/* Past the command that starts at AT, with its comment. */
static const char *next_command(const char *at)
{
    char quote = 0;

    for (const char *start = at; *at; at++) {
        if (*at == '\\' && at[1] && quote != '\'')
            at++;
        else if (quote)
            quote = (char)(*at == quote ? 0 : quote);
        else if (*at == '"' || *at == '\'')
            quote = *at;
        else if (*at == '#' && (at == start || strchr(" \t", at[-1])))
            return strchrnul(at, '\n');
        else if (*at == '\n' || *at == ';' || *at == '|' || (*at == '&' && at[1] == '&'))
            return at + 1;
    }
    return at;
}

/* The last part of the path that a command runs, after any assignments; *LENGTH is 0 for none. */
static const char *command_name(const char *at, size_t *length)
{
    for (;; at += *length) {
        at += strspn(at, " \t&(");
        *length = *at == '#' ? 0 : strcspn(at, " \t\r\n;&|<>)");
        if (!memchr(at, '=', *length) && !listed(LEADING, at, *length))
            break;
    }
    const char *slash = memrchr(at, '/', *length), *name = slash ? slash + 1 : at;
    *length -= (size_t)(name - at);
    if (*length && strchr("\"'", name[*length - 1]))
        --*length;
    if (*length && strchr("\"'", *name)) {
        --*length;
        name++;
    }
    return name;
}

/* How many of its commands run NAME. */
static size_t script_names(const char *script, const char *name)
{
    size_t length, runs = 0;

    for (const char *at = script; *at; at = next_command(at)) {
        const char *word = command_name(at, &length);
        runs += length == strlen(name) && memcmp(word, name, length) == 0;
    }
    return runs;
}

void script_last_program(const char *script, char *name, size_t size)
{
    size_t length;

    *name = 0;
    for (const char *at = script; *at; at = next_command(at)) {
        const char *word = command_name(at, &length);
        if (length && !listed(TIDYING, word, length))
            snprintf(name, size, "%.*s", (int)length, word);
    }
    /* What a script was given is known by its arguments. */
    if (script_names(script, name) != 1 || strcmp(name, "exec") == 0 || strpbrk(name, "@*"))
        *name = 0;
}

bool command_runs(char *const *command, const char *name, const char *script)
{
    const char *own = basename(command[0]);

    if (*name == '$')
        return !listed(TIDYING, own, strlen(own)) && !program_is_wrapper(own, "") &&
               !script_names(script, own);
    for (char *const *word = command; *word; word++)
        if (strcmp(basename(*word), name) == 0)
            return word == command || program_is_wrapper(own, "");
    return false;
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
