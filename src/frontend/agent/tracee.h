/* The memory and breakpoints of a process that we may trace. */
#ifndef CTI_TRACEE_H
#define CTI_TRACEE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Reading needs no stop. */
int tracee_read(pid_t pid, uint64_t address, void *data, size_t size);
char *tracee_text(pid_t pid, uint64_t address);

/* The rest need a thread that is stopped under us. What is written lies within one word. */
void tracee_write(pid_t tid, uint64_t address, const void *data, size_t size);
bool tracee_trap_pending(pid_t tid);

struct breakpoint {
    uint64_t address; /* 0 for none */
    uint32_t code;    /* what belongs there */
};

void breakpoint_set(struct breakpoint *breakpoint, pid_t tid, uint64_t address);
void breakpoint_remove(const struct breakpoint *breakpoint, pid_t tid);

/* If the thread has just hit it, puts the thread back at its address. It stays set. */
bool breakpoint_take(const struct breakpoint *breakpoint, pid_t tid);

/* For one at the start of a function: once it is removed, that function returns at once. */
void breakpoint_leave_return(struct breakpoint *breakpoint);

#endif
