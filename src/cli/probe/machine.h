/* What depends on the processor. */
#ifndef CTI_PROBE_MACHINE_H
#define CTI_PROBE_MACHINE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/procfs.h>
#include <sys/types.h>

/* Registers are numbered as in DWARF. */
#if defined(__x86_64__)
enum {
    MACHINE_IN_ELF = EM_X86_64,
    REGISTER_SP = 7,
    REGISTER_COUNT = 16,
    REGISTERS_SAVED = 0xf048, /* a bit for each that a call leaves as it was */
    CALL_REWIND = 0           /* bytes by which call_restart may move the pc back */
};
#elif defined(__aarch64__)
enum {
    MACHINE_IN_ELF = EM_AARCH64,
    REGISTER_SP = 31,
    REGISTER_COUNT = 32,
    REGISTERS_SAVED = 0x3ff80000,
    CALL_REWIND = 4
};
#else
#error "cti supports x86-64 and aarch64"
#endif

struct registers {
    uint64_t pc;
    uint64_t general[REGISTER_COUNT];
    long syscall; /* the one that the thread is in */
    bool partial; /* only pc and the stack pointer are known */
};

/* Returns how many of the bytes could be read. */
size_t memory_read(pid_t pid, uint64_t address, void *buffer, size_t size);

/* TID must be in a ptrace stop. */
int registers_read(pid_t tid, struct registers *registers);

/* The same as a core file has them, but with the values in EARLIER unless that is NULL. */
int registers_export(pid_t tid, const struct registers *earlier, elf_gregset_t *set);

/* For a thread that has just called a bad address: the registers as they were in its caller. */
int registers_leave_call(pid_t pid, struct registers *registers);

/* Whether PC is in a PLT entry that has no rules for unwinding. It too has just been called. */
bool is_in_bare_stub(pid_t pid, uint64_t pc);

/* Where a signal frame that has no such rules keeps the general registers and then the pc; or 0. */
uint64_t bare_signal_context(pid_t pid, uint64_t pc, uint64_t sp);

/* A return address without the signature that a function may have put in its high bits. */
uint64_t strip_signature(uint64_t address);

/* Whether PC is the code that a signal handler returns to. */
bool is_signal_trampoline(pid_t pid, uint64_t pc);

/* The function in another module that the call before RETURN_ADDRESS went to, or 0. */
uint64_t call_target(pid_t pid, uint64_t return_address);

/* Makes a stopped thread go on with that system call, by an instruction in its vDSO. */
int divert_to_syscall(pid_t tid, uint64_t vdso, long number, const uint64_t arguments[3]);

struct call {
    long number; /* negative if the thread is in none */
    long result;
    uint64_t arguments[6];
    uint64_t sp, pc;

    /* The kernel is done with it. So it is started again even if a handler runs first, and if one
     * has run already, the first argument is that of the handler's return. */
    bool is_over;
};

/* The system call of a stopped thread. Its result is -ENOSYS on the way in. */
int call_read(pid_t tid, struct call *call);

/* The same with no stop and no result, for a thread that sleeps in one. */
int call_glimpse(pid_t tid, struct call *call);

/* Has the call made again, unless a handler runs first. */
void call_restart(pid_t tid, const struct call *call);

/* Has it return that, even after call_restart. */
void call_set_result(pid_t tid, const struct call *call, long result);

#endif
