#include "cli/probe/privileges.h"

#include <elf.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/probe/machine.h"
#include "common/memory.h"
#include "common/proc.h"

bool program_is_privileged(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/exe", pid);
    struct stat file;

    return geteuid() != 0 && stat(path, &file) == 0 &&
           ((file.st_mode & S_ISUID && file.st_uid != geteuid()) ||
            (file.st_mode & S_ISGID && file.st_gid != getegid()) ||
            getxattr(path, "security.capability", NULL, 0) > 0);
}

/* Not so for a script, or for a program that was run from a descriptor. */
static bool names_own_executable(pid_t pid, uint64_t name_address)
{
    char name[PATH_MAX] = "";
    struct stat named, running;

    memory_read(pid, name_address, name, sizeof name - 1);
    AUTO_FREE char *path = xformat("/proc/%d/%s/%s", pid, *name == '/' ? "root" : "cwd", name);
    AUTO_FREE char *executable = xformat("/proc/%d/exe", pid);
    return stat(path, &named) == 0 && stat(executable, &running) == 0 &&
           named.st_dev == running.st_dev && named.st_ino == running.st_ino;
}

int repeat_exec(pid_t pid)
{
    uint64_t name = proc_auxiliary_value(pid, AT_EXECFN), argc;
    struct registers registers;

    if (!names_own_executable(pid, name) || registers_read(pid, &registers) < 0 ||
        !memory_read(pid, registers.general[REGISTER_SP], &argc, sizeof argc))
        return -1;
    uint64_t argv = registers.general[REGISTER_SP] + sizeof argc;
    const uint64_t arguments[] = {name, argv, argv + (argc + 1) * sizeof argv};
    return divert_to_syscall(pid, proc_auxiliary_value(pid, AT_SYSINFO_EHDR), SYS_execve,
                             arguments);
}
