/* The naive client: `naive LAUNCHER ARGUMENT...` trusts the MPIR breakpoint to mean that the ranks
 * are held, and releases them by detaching. README.md has the dialogue. */
#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/memory.h"

#ifdef __x86_64__
static const unsigned char trap[] = {0xcc};
#define PROGRAM_COUNTER rip
#else
static const unsigned char trap[] = {0x00, 0x00, 0x20, 0xd4};
#define PROGRAM_COUNTER pc
#endif

static pid_t launcher;
static int memory;

static int open_proc(const char *name, int flags)
{
    AUTO_FREE char *path = xformat("/proc/%d/%s", launcher, name);
    int fd = open(path, flags | O_CLOEXEC);
    if (fd < 0)
        err(1, "%s", path);
    return fd;
}

static uint64_t entry_point(void)
{
    AUTO_CLOSE int fd = open_proc("auxv", O_RDONLY);
    for (Elf64_auxv_t item; read(fd, &item, sizeof item) == sizeof item;)
        if (item.a_type == AT_ENTRY)
            return item.a_un.a_val;
    errx(1, "the launcher has no entry point");
}

static off_t address_of(Elf *elf, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        GElf_Sym symbol;
        if (header->sh_type != SHT_DYNSYM)
            continue;
        for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++)
            if (strcmp(elf_strptr(elf, header->sh_link, symbol.st_name), name) == 0)
                return (off_t)(symbol.st_value + entry_point() - elf64_getehdr(elf)->e_entry);
    }
    errx(1, "the launcher has no %s", name);
}

static void peek(off_t address, void *data, size_t size)
{
    if (pread(memory, data, size, address) != (ssize_t)size)
        err(1, "cannot read the launcher's memory");
}

static void poke(off_t address, const void *data, size_t size)
{
    if (pwrite(memory, data, size, address) != (ssize_t)size)
        err(1, "cannot write the launcher's memory");
}

static void wait_for_trap(void)
{
    for (int status; waitpid(launcher, &status, 0) > 0 && WIFSTOPPED(status);) {
        if (WSTOPSIG(status) == SIGTRAP)
            return;
        ptrace(PTRACE_CONT, launcher, NULL, (long)WSTOPSIG(status));
    }
    errx(1, "the launcher ended before its breakpoint");
}

static void run_to(off_t address)
{
    unsigned char original[sizeof trap];
    peek(address, original, sizeof original);
    poke(address, trap, sizeof trap);
    ptrace(PTRACE_CONT, launcher, NULL, NULL);
    wait_for_trap();
    poke(address, original, sizeof original);
    struct user_regs_struct registers;
    struct iovec vector = {&registers, sizeof registers};
    ptrace(PTRACE_GETREGSET, launcher, (long)NT_PRSTATUS, &vector);
    registers.PROGRAM_COUNTER = (uint64_t)address;
    ptrace(PTRACE_SETREGSET, launcher, (long)NT_PRSTATUS, &vector);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: naive LAUNCHER ARGUMENT...");
    launcher = fork();
    if (launcher < 0)
        err(1, "fork");
    if (launcher == 0) {
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execvp(argv[1], argv + 1);
        err(127, "%s", argv[1]);
    }
    wait_for_trap();
    memory = open_proc("mem", O_RDWR);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(open_proc("exe", O_RDONLY), ELF_C_READ_MMAP, NULL);
    poke(address_of(elf, "MPIR_being_debugged"), &(int){1}, sizeof(int));
    run_to(address_of(elf, "MPIR_Breakpoint"));

    off_t text;
    char apid[37] = "";
    peek(address_of(elf, "totalview_jobid"), &text, sizeof text);
    peek(text, apid, sizeof apid - 1);
    dprintf(STDOUT_FILENO, "held %s\n", apid);
    getchar();
    ptrace(PTRACE_DETACH, launcher, NULL, NULL);
    dprintf(STDOUT_FILENO, "released\n");

    int status;
    if (waitpid(launcher, &status, 0) < 0)
        err(1, "waitpid");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
