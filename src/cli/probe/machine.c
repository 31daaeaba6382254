#include "cli/probe/machine.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/ucontext.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "cli/shared/procfs.h"
#include "common/strv.h"

enum {
    RESTART_UNLESS_HANDLED = -514 /* the kernel's ERESTARTNOHAND */
};

size_t memory_read(pid_t pid, uint64_t address, void *buffer, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is the other process's pointer */
    struct iovec local = {buffer, size}, remote = {(void *)address, size};
    ssize_t count = process_vm_readv(pid, &local, 1, &remote, 1, 0);

    return count < 0 ? 0 : (size_t)count;
}

static bool code_is(pid_t pid, uint64_t address, const char *code, size_t size)
{
    char found[16];
    return memory_read(pid, address, found, size) == size && memcmp(found, code, size) == 0;
}

#define CODE_IS(pid, address, literal) code_is(pid, address, literal, sizeof(literal) - 1)

static int transfer(enum __ptrace_request request, pid_t tid, struct user_regs_struct *raw)
{
    struct iovec buffer = {raw, sizeof *raw};

    /* A 32-bit process has a smaller set. */
    return ptrace(request, tid, NT_PRSTATUS, &buffer) < 0 || buffer.iov_len != sizeof *raw ? -1 : 0;
}

/* Where the SIZE bytes of an INSTRUCTION are in the vDSO, or 0. */
static uint64_t find_in_vdso(pid_t pid, uint64_t vdso, const char *instruction, size_t size)
{
    char code[8192];
    const char *found = memmem(code, memory_read(pid, vdso, code, sizeof code), instruction, size);

    return found ? vdso + (uint64_t)(found - code) : 0;
}

int call_glimpse(pid_t tid, struct call *call)
{
    struct proc_call seen;

    if (proc_call(tid, &seen) < 0 || seen.number < 0)
        return -1;
    *call = (struct call){.number = seen.number, .sp = seen.sp, .pc = seen.pc};
    memcpy(call->arguments, seen.arguments, sizeof call->arguments);
    return 0;
}

#if defined(__x86_64__)

int registers_read(pid_t tid, struct registers *registers)
{
    struct user_regs_struct r = {0};

    if (transfer(PTRACE_GETREGSET, tid, &r) < 0)
        return -1;
    *registers =
        (struct registers){.pc = r.rip,
                           .general = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                                       r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15},
                           .syscall = (long)r.orig_rax};
    return 0;
}

static void overwrite(struct user_regs_struct *r, const struct registers *registers)
{
    unsigned long long *general[] = {&r->rax, &r->rdx, &r->rcx, &r->rbx, &r->rsi, &r->rdi,
                                     &r->rbp, &r->rsp, &r->r8,  &r->r9,  &r->r10, &r->r11,
                                     &r->r12, &r->r13, &r->r14, &r->r15};

    r->rip = registers->pc;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        *general[i] = registers->general[i];
}

int registers_leave_call(pid_t pid, struct registers *registers)
{
    uint64_t top = registers->general[REGISTER_SP];

    registers->general[REGISTER_SP] += sizeof top;
    return memory_read(pid, top, &registers->pc, sizeof top) == sizeof top ? 0 : -1;
}

bool is_signal_trampoline(pid_t pid, uint64_t pc)
{
    return CODE_IS(pid, pc, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"); /* mov $15, %rax; syscall */
}

bool is_in_bare_stub(pid_t pid, uint64_t pc)
{
    (void)pid, (void)pc;
    return false;
}

uint64_t bare_signal_context(pid_t pid, uint64_t pc, uint64_t sp)
{
    (void)pid, (void)pc, (void)sp;
    return 0;
}

uint64_t strip_signature(uint64_t address)
{
    return address;
}

/* Where the displacement in the four bytes before END leads. */
static uint64_t relative_target(pid_t pid, uint64_t end)
{
    int32_t displacement = 0;

    memory_read(pid, end - sizeof displacement, &displacement, sizeof displacement);
    return end + (uint64_t)(int64_t)displacement;
}

uint64_t call_target(pid_t pid, uint64_t return_address)
{
    uint64_t slot = relative_target(pid, return_address), target = 0;

    if (CODE_IS(pid, return_address - 5, "\xe8")) { /* a call to a stub that jumps through a slot */
        uint64_t stub = slot;
        stub += CODE_IS(pid, stub, "\xf3\x0f\x1e\xfa") ? 4 : 0; /* endbr64 */
        stub += CODE_IS(pid, stub, "\xf2") ? 1 : 0;             /* bnd */
        if (!CODE_IS(pid, stub, "\xff\x25"))
            return 0;
        slot = relative_target(pid, stub + 6);
    } else if (!CODE_IS(pid, return_address - 6, "\xff\x15")) { /* a call through a slot */
        return 0;
    }
    memory_read(pid, slot, &target, sizeof target);
    return target;
}

int divert_to_syscall(pid_t tid, uint64_t vdso, long number, const uint64_t arguments[3])
{
    struct user_regs_struct r = {0};

    if (transfer(PTRACE_GETREGSET, tid, &r) < 0 ||
        !(r.rip = find_in_vdso(tid, vdso, "\x0f\x05", 2)))
        return -1;
    r.rax = (unsigned long long)number;
    r.rdi = arguments[0];
    r.rsi = arguments[1];
    r.rdx = arguments[2];
    return transfer(PTRACE_SETREGSET, tid, &r);
}

int call_read(pid_t tid, struct call *call)
{
    struct user_regs_struct r = {0};

    if (transfer(PTRACE_GETREGSET, tid, &r) < 0)
        return -1;
    *call = (struct call){.number = (long)r.orig_rax,
                          .result = (long)r.rax,
                          .arguments = {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9},
                          .sp = r.rsp,
                          .pc = r.rip};
    return 0;
}

void call_restart(pid_t tid, const struct call *call)
{
    call_set_result(tid, call, RESTART_UNLESS_HANDLED);
}

void call_set_result(pid_t tid, const struct call *call, long result)
{
    (void)call;
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax), result);
}

#else

enum {
    REGISTER_LEAVING = 7, /* at a system call stop, 0 on the way in */
    REGISTER_SYSCALL = 8,
    REGISTER_LINK = 30
};

#define SYSCALL_INSTRUCTION "\x01\0\0\xd4"

int registers_read(pid_t tid, struct registers *registers)
{
    struct user_regs_struct r = {0};

    if (transfer(PTRACE_GETREGSET, tid, &r) < 0)
        return -1;
    *registers = (struct registers){.pc = r.pc, .syscall = (long)r.regs[REGISTER_SYSCALL]};
    memcpy(registers->general, r.regs, sizeof r.regs);
    registers->general[REGISTER_SP] = r.sp;
    return 0;
}

static void overwrite(struct user_regs_struct *r, const struct registers *registers)
{
    memcpy(r->regs, registers->general, sizeof r->regs);
    r->sp = registers->general[REGISTER_SP];
    r->pc = registers->pc;
}

int registers_leave_call(pid_t pid, struct registers *registers)
{
    (void)pid;
    registers->pc = registers->general[REGISTER_LINK];
    return 0;
}

bool is_signal_trampoline(pid_t pid, uint64_t pc)
{
    return CODE_IS(pid, pc, "\x68\x11\x80\xd2\x01\0\0\xd4"); /* mov x8, #139; svc #0 */
}

/* Reads the first two instructions of what may be a PLT entry: adrp x16; ldr x17, [x16, #N]. */
static bool read_stub(pid_t pid, uint64_t at, uint32_t stub[2])
{
    return memory_read(pid, at, stub, 2 * sizeof *stub) == 2 * sizeof *stub &&
           (stub[0] & 0x9f00001f) == 0x90000010 && (stub[1] & 0xffc003ff) == 0xf9400211;
}

static uint64_t skip_landing_pad(pid_t pid, uint64_t at)
{
    return at + (CODE_IS(pid, at, "\x5f\x24\x03\xd5") ? 4 : 0); /* bti c */
}

bool is_in_bare_stub(pid_t pid, uint64_t pc)
{
    uint32_t stub[2];

    pc = skip_landing_pad(pid, pc);
    for (uint64_t back = 0; back <= 16; back += 4) /* then add, perhaps autia1716, and br */
        if (read_stub(pid, pc - back, stub))
            return back < 16 || CODE_IS(pid, pc, "\x20\x02\x1f\xd6"); /* br x17 */
    return false;
}

uint64_t bare_signal_context(pid_t pid, uint64_t pc, uint64_t sp)
{
    return is_signal_trampoline(pid, pc)
               ? sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs)
               : 0;
}

/* Our own addresses have as many bits. Processors that sign nothing ignore the instruction. */
uint64_t strip_signature(uint64_t address)
{
    register uint64_t link __asm__("x30") = address;

    __asm__("hint #7" : "+r"(link)); /* xpaclri */
    return link;
}

uint64_t call_target(pid_t pid, uint64_t return_address)
{
    uint32_t call = 0, stub[2];
    uint64_t target = 0;

    memory_read(pid, return_address - 4, &call, sizeof call);
    if (call >> 26 != 0x25) /* bl */
        return 0;
    uint64_t at = return_address - 4 + (uint64_t)((int64_t)(int32_t)(call << 6) / 16);
    at = skip_landing_pad(pid, at);
    if (!read_stub(pid, at, stub))
        return 0;
    uint32_t pages = (stub[0] >> 5 & 0x7ffff) << 2 | (stub[0] >> 29 & 3);
    uint64_t page = (at & ~0xfffULL) + (uint64_t)((int64_t)(int32_t)(pages << 11) * 2);
    memory_read(pid, page + (uint64_t)(stub[1] >> 10 & 0xfff) * 8, &target, sizeof target);
    return target;
}

int divert_to_syscall(pid_t tid, uint64_t vdso, long number, const uint64_t arguments[3])
{
    struct user_regs_struct r = {0};

    if (transfer(PTRACE_GETREGSET, tid, &r) < 0)
        return -1;
    r.pc = find_in_vdso(tid, vdso, SYSCALL_INSTRUCTION, 4);
    r.regs[REGISTER_SYSCALL] = (unsigned long long)number;
    memcpy(r.regs, arguments, 3 * sizeof *arguments);
    return r.pc && r.pc % 4 == 0 ? transfer(PTRACE_SETREGSET, tid, &r) : -1;
}

/* The result has replaced the first argument. The kernel shows its copy of that only at a stop on
 * the way into a call, which it knows by the stop's code. So that is changed for a moment. */
static int read_arguments(pid_t tid, struct call *call)
{
    struct __ptrace_syscall_info info = {0};
    siginfo_t stop;

    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &stop) < 0)
        return -1;
    siginfo_t entry = stop;
    entry.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &entry);
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &stop);
    memcpy(call->arguments, info.seccomp.args, sizeof call->arguments);
    return info.op == PTRACE_SYSCALL_INFO_SECCOMP ? 0 : -1;
}

int call_read(pid_t tid, struct call *call)
{
    struct user_regs_struct r = {0};
    int number = -1; /* the kernel drops it ahead of a stop for a signal */

    if (transfer(PTRACE_GETREGSET, tid, &r) < 0 ||
        ptrace(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, &(struct iovec){&number, sizeof number}) <
            0)
        return -1;
    *call =
        (struct call){.number = number,
                      .result = number < 0 || r.regs[REGISTER_LEAVING] ? (long)r.regs[0] : -ENOSYS,
                      .sp = r.sp,
                      .pc = r.pc,
                      .is_over = number < 0};
    if (call->is_over && call->result == -EINTR &&
        CODE_IS(tid, r.pc - CALL_REWIND, SYSCALL_INSTRUCTION))
        call->number = (long)r.regs[REGISTER_SYSCALL];
    return call->number < 0 ? 0 : read_arguments(tid, call);
}

static void go_on_at(pid_t tid, uint64_t pc, uint64_t first_register)
{
    struct user_regs_struct r = {0};

    if (transfer(PTRACE_GETREGSET, tid, &r) < 0)
        return;
    r.pc = pc;
    r.regs[0] = first_register;
    transfer(PTRACE_SETREGSET, tid, &r);
}

void call_restart(pid_t tid, const struct call *call)
{
    if (call->is_over)
        go_on_at(tid, call->pc - CALL_REWIND, call->arguments[0]);
    else
        call_set_result(tid, call, RESTART_UNLESS_HANDLED);
}

void call_set_result(pid_t tid, const struct call *call, long result)
{
    go_on_at(tid, call->pc, (uint64_t)result);
}

#endif

int registers_export(pid_t tid, const struct registers *earlier, elf_gregset_t *set)
{
    struct user_regs_struct r = {0};

    if (transfer(PTRACE_GETREGSET, tid, &r) < 0)
        return -1;
    if (earlier)
        overwrite(&r, earlier);
    memcpy(*set, &r, sizeof *set);
    return 0;
}
