#include "frontend/agent/tracee.h"

#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "common/proc.h"
#include "common/wire.h"

#if defined(__x86_64__)
#define PROGRAM_COUNTER(registers) ((registers).rip)
static const uint32_t TRAP = 0xcc, RETURN = 0xc3;
static const size_t INSTRUCTION_SIZE = 1, TRAP_ADVANCE = 1;
#elif defined(__aarch64__)
#define PROGRAM_COUNTER(registers) ((registers).pc)
static const uint32_t TRAP = 0xd4200000, RETURN = 0xd65f03c0;
static const size_t INSTRUCTION_SIZE = 4, TRAP_ADVANCE = 0;
#endif

enum {
    TEXT_LIMIT = 1 << 20,
    TEXT_STEP = 256, /* divides a page, so that no read runs into one that is not mapped */
    SIGNALS_SEEN = 8
};

int tracee_read(pid_t pid, uint64_t address, void *data, size_t size)
{
    struct iovec here = {data, size};
    struct iovec there = {(void *)address, size}; // NOLINT(performance-no-int-to-ptr)

    if (process_vm_readv(pid, &here, 1, &there, 1, 0) != (long)size)
        return failure("cannot read the memory of process %d: %m", pid);
    return 0;
}

char *tracee_text(pid_t pid, uint64_t address)
{
    AUTO_WRITER struct writer text = {0};

    while (text.size < TEXT_LIMIT) {
        char step[TEXT_STEP];
        size_t size = TEXT_STEP - (address + text.size) % TEXT_STEP;
        if (tracee_read(pid, address + text.size, step, size) < 0)
            return NULL;
        put_raw(&text, step, size);
        if (memchr(step, 0, size))
            break;
    }
    return xstrndup(text.data, text.size);
}

void tracee_write(pid_t tid, uint64_t address, const void *data, size_t size)
{
    /* The word that holds them, since the one that they start may reach past the mapping. */
    size_t offset = address % sizeof(long);
    long word = ptrace(PTRACE_PEEKDATA, tid, address - offset, 0);

    memcpy((char *)&word + offset, data, size);
    ptrace(PTRACE_POKEDATA, tid, address - offset, word);
}

bool tracee_trap_pending(pid_t tid)
{
    struct __ptrace_peeksiginfo_args request = {.nr = SIGNALS_SEEN};
    siginfo_t pending[SIGNALS_SEEN];

    for (long left = ptrace(PTRACE_PEEKSIGINFO, tid, &request, pending); left > 0; left--)
        if (pending[left - 1].si_signo == SIGTRAP)
            return true;
    return false;
}

void breakpoint_set(struct breakpoint *breakpoint, pid_t tid, uint64_t address)
{
    if (!address || tracee_read(tid, address, &breakpoint->code, INSTRUCTION_SIZE) < 0)
        return;
    breakpoint->address = address;
    tracee_write(tid, address, &TRAP, INSTRUCTION_SIZE);
}

void breakpoint_remove(const struct breakpoint *breakpoint, pid_t tid)
{
    if (breakpoint->address)
        tracee_write(tid, breakpoint->address, &breakpoint->code, INSTRUCTION_SIZE);
}

bool breakpoint_take(const struct breakpoint *breakpoint, pid_t tid)
{
    struct user_regs_struct registers;
    struct iovec where = {&registers, sizeof registers};

    if (!breakpoint->address || ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &where) < 0 ||
        PROGRAM_COUNTER(registers) != breakpoint->address + TRAP_ADVANCE)
        return false;
    PROGRAM_COUNTER(registers) = breakpoint->address;
    ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &where);
    return true;
}

void breakpoint_leave_return(struct breakpoint *breakpoint)
{
    breakpoint->code = RETURN;
}
