/* Unwinding a stack. A thread is stopped only while its registers and the top of its stack are
 * copied; the copy is unwound afterwards. */
#ifndef CTI_PROBE_UNWIND_H
#define CTI_PROBE_UNWIND_H

#include "cli/probe/machine.h"
#include "cli/probe/space.h"

struct snapshot {
    double time;
    struct registers registers;
    uint64_t start; /* the address of the copy */
    size_t size;
    char *bytes;
};

/* TID must be in a ptrace stop. */
int snapshot_take(struct snapshot *snapshot, pid_t tid);

/* For a thread that is known to have these REGISTERS. */
void snapshot_copy(struct snapshot *snapshot, pid_t tid, const struct registers *registers);
void snapshot_clear(struct snapshot *snapshot);

struct frame {
    uint64_t pc, sp;
    bool interrupted; /* pc is the next instruction to run, and not a return address */

    uint64_t saved_mark; /* of the registers that it will get back from its call */
};

/* An address within the frame's current instruction. */
uint64_t frame_address(const struct frame *frame);

struct trace {
    struct frame *frames; /* innermost first */
    size_t count;

    /* The stack was deeper than the copy. The rest was read in place, so it is only right if the
     * thread was still stopped. */
    bool outgrew_copy;
};

#define AUTO_TRACE AUTO(trace_clear)
struct trace unwind(struct space *space, const struct snapshot *snapshot);
void trace_clear(struct trace *trace);

#endif
