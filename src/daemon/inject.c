/* The process maps the stub's page itself, by a system call instruction that we lay over its entry
 * point for a moment. We follow it by system call stops, because a single step or a breakpoint
 * would reset an inherited SIG_IGN for SIGTRAP. Its signals are blocked meanwhile, so the kernel
 * keeps them. */
#include "daemon/inject.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/error.h"
#include "daemon/inject_stub.h"

#if defined(__x86_64__)
#define SYSCALL_INSTRUCTION 0x050fUL
#define PC(registers) (registers).rip
#define RESULT(registers) (registers).rax

static void prepare_mmap(struct user_regs_struct *registers, size_t size, int protection, int flags)
{
    registers->rax = SYS_mmap;
    registers->rdi = 0;
    registers->rsi = size;
    registers->rdx = protection;
    registers->r10 = flags;
    registers->r8 = -1;
    registers->r9 = 0;
}
#elif defined(__aarch64__)
#define SYSCALL_INSTRUCTION 0xd4000001UL
#define PC(registers) (registers).pc
#define RESULT(registers) (registers).regs[0]

static void prepare_mmap(struct user_regs_struct *registers, size_t size, int protection, int flags)
{
    registers->regs[8] = SYS_mmap;
    registers->regs[0] = 0;
    registers->regs[1] = size;
    registers->regs[2] = protection;
    registers->regs[3] = flags;
    registers->regs[4] = -1;
    registers->regs[5] = 0;
}
#endif

extern const char inject_stub[], inject_stub_end[];

struct parameters {
    uint64_t entry, address_length, hello_size;
    char hello[INJECT_HELLO_MAX];
    struct sockaddr_un address;
};

_Static_assert(offsetof(struct parameters, entry) == STUB_ENTRY &&
                   offsetof(struct parameters, address_length) == STUB_ADDRESS_LENGTH &&
                   offsetof(struct parameters, hello_size) == STUB_HELLO_SIZE &&
                   offsetof(struct parameters, hello) == STUB_HELLO &&
                   offsetof(struct parameters, address) == STUB_ADDRESS,
               "the stub's offsets");
_Static_assert(STUB_AF_UNIX == AF_UNIX && STUB_SOCKET_TYPE == (SOCK_SEQPACKET | SOCK_CLOEXEC) &&
                   STUB_MSG_NOSIGNAL == MSG_NOSIGNAL && STUB_EINTR == EINTR &&
                   STUB_SIGKILL == SIGKILL,
               "the stub's constants");

/* The si_code of stops that are not for a signal. */
enum {
    SYSCALL_STOP = SIGTRAP | 0x80,
    EXEC_STOP = SIGTRAP | PTRACE_EVENT_EXEC << 8
};

/* ptrace as the kernel has it: all arguments are words, and no result looks like a failure. */
static int trace(int request, pid_t pid, uintptr_t address, uintptr_t data)
{
    if (syscall(SYS_ptrace, (long)request, (long)pid, address, data) == 0)
        return 0;
    return errno == ESRCH ? failure("it has ended") : failure("ptrace: %m");
}

static int move_registers(int request, pid_t pid, struct user_regs_struct *registers)
{
    struct iovec vector = {registers, sizeof *registers};

    if (trace(request, pid, NT_PRSTATUS, (uintptr_t)&vector) < 0)
        return -1;
    if (vector.iov_len != sizeof *registers)
        return failure("it is a 32-bit program; build it for 64 bits");
    return 0;
}

/* Runs to the next entry to, or exit from, a system call. A signal that was on its way is passed
 * on: being blocked, it is queued again. SIGSTOP takes effect when we detach. */
static int run_to_syscall_stop(pid_t pid)
{
    siginfo_t stop, event;

    if (trace(PTRACE_GETSIGINFO, pid, 0, (uintptr_t)&stop) < 0)
        return -1;
    do {
        bool for_signal = stop.si_code < SYSCALL_STOP;
        if (trace(PTRACE_SYSCALL, pid, 0, for_signal ? stop.si_signo : 0) < 0)
            return -1;
        /* Resuming clears a stop, so nothing has to be collected, and a death stays the caller's.
         */
        while (waitid(P_PID, pid, &event, WEXITED | WSTOPPED | WNOWAIT | __WALL) < 0)
            if (errno != EINTR)
                return failure("waitid: %m");
        if (trace(PTRACE_GETSIGINFO, pid, 0, (uintptr_t)&stop) < 0)
            return -1;
    } while (stop.si_code != SYSCALL_STOP);
    return 0;
}

/* At the exec event the kernel has yet to store execve's result, which would spoil our registers.
 */
static int finish_exec(pid_t pid)
{
    siginfo_t stop;

    if (trace(PTRACE_GETSIGINFO, pid, 0, (uintptr_t)&stop) < 0)
        return -1;
    return stop.si_code == EXEC_STOP ? run_to_syscall_stop(pid) : 0;
}

static int call_mmap(pid_t pid, struct user_regs_struct registers, size_t size, uintptr_t *page)
{
    prepare_mmap(&registers, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS);
    if (move_registers(PTRACE_SETREGSET, pid, &registers) < 0)
        return -1;
    for (int stops = 0; stops < 2; stops++) /* entry, then exit */
        if (run_to_syscall_stop(pid) < 0)
            return -1;
    if (move_registers(PTRACE_GETREGSET, pid, &registers) < 0)
        return -1;
    *page = RESULT(registers);
    if ((intptr_t)*page >= 0)
        return 0;
    errno = (int)-*page;
    return failure("it cannot map a page: %m");
}

/* Leaves the code and the registers as they were. */
static int map_page(pid_t pid, struct user_regs_struct *registers, size_t size, uintptr_t *page)
{
    uintptr_t entry = PC(*registers), original;

    if (trace(PTRACE_PEEKTEXT, pid, entry, (uintptr_t)&original) < 0 ||
        trace(PTRACE_POKETEXT, pid, entry, SYSCALL_INSTRUCTION) < 0)
        return -1;
    int result = call_mmap(pid, *registers, size, page);
    if (trace(PTRACE_POKETEXT, pid, entry, original) < 0 ||
        move_registers(PTRACE_SETREGSET, pid, registers) < 0)
        return -1;
    return result;
}

/* ptrace writes to a page that is not writable, and flushes the instruction cache. */
static int write_words(pid_t pid, uintptr_t to, const void *from, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uintptr_t)) {
        uintptr_t word;
        memcpy(&word, (const char *)from + at, sizeof word);
        if (word && trace(PTRACE_POKETEXT, pid, to + at, word) < 0) /* the page starts zeroed */
            return -1;
    }
    return 0;
}

static int install_stub(pid_t pid, struct parameters *parameters)
{
    size_t stub_size = (uintptr_t)inject_stub_end - (uintptr_t)inject_stub;
    struct user_regs_struct registers;
    uintptr_t page;

    if (finish_exec(pid) < 0 || move_registers(PTRACE_GETREGSET, pid, &registers) < 0 ||
        map_page(pid, &registers, stub_size + sizeof *parameters, &page) < 0)
        return -1;
    parameters->entry = PC(registers);
    PC(registers) = page;
    if (write_words(pid, page, inject_stub, stub_size) < 0 ||
        write_words(pid, page + stub_size, parameters, sizeof *parameters) < 0)
        return -1;
    return move_registers(PTRACE_SETREGSET, pid, &registers);
}

static int install_undisturbed(pid_t pid, struct parameters *parameters)
{
    uint64_t mask, all = UINT64_MAX;

    if (trace(PTRACE_GETSIGMASK, pid, sizeof mask, (uintptr_t)&mask) < 0 ||
        trace(PTRACE_SETSIGMASK, pid, sizeof all, (uintptr_t)&all) < 0)
        return -1;
    int result = install_stub(pid, parameters);
    return trace(PTRACE_SETSIGMASK, pid, sizeof mask, (uintptr_t)&mask) < 0 ? -1 : result;
}

int inject_seize(pid_t pid)
{
    uintptr_t options = PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD;

    if (trace(PTRACE_SEIZE, pid, 0, options) == 0)
        return 0;
    return failure("cannot trace process %d: %s%s", pid, error_text(),
                   errno == EPERM ? "; it may be set-uid or have a debugger, or "
                                    "kernel.yama.ptrace_scope may forbid it"
                                  : "");
}

int inject_gate(pid_t pid, const struct sockaddr_un *address, socklen_t length, const void *hello,
                size_t hello_size)
{
    struct parameters parameters;

    if (length > sizeof parameters.address || hello_size > sizeof parameters.hello)
        return failure("cannot hold process %d: the gate's address or message is too long", pid);
    memset(&parameters, 0, sizeof parameters); /* padding too, since it is copied out */
    parameters.address_length = length;
    parameters.hello_size = hello_size;
    memcpy(&parameters.address, address, length);
    memcpy(parameters.hello, hello, hello_size);

    if (install_undisturbed(pid, &parameters) < 0 || trace(PTRACE_DETACH, pid, 0, 0) < 0)
        return failure("cannot hold process %d: %s", pid, error_text());
    return 0;
}
