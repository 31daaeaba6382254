/* The Python calls that one thread is in, and their places among its native frames.
 *
 * Each run of CPython's evaluation loop keeps a record among its own local variables: a cframe
 * until 3.12, and an entry frame from then on. We call its address the anchor of the Python frames
 * which that run evaluates. The native frame whose part of the stack holds the anchor is their
 * caller, so no symbol is needed to place them. */
#ifndef CTI_PROBE_PYTHON_CALLS_H
#define CTI_PROBE_PYTHON_CALLS_H

#include "cli/probe/python/interpreter.h"
#include "cli/probe/unwind.h"

struct python_call {
    uint64_t anchor;
    json_t *frame;
    uint64_t address; /* of the interpreter's record of it */
};

struct python_thread {
    struct interpreter interpreter;
    pid_t tid, own_tid; /* they differ if it has a pid namespace of its own */
    uint64_t stack_end;

    struct python_call *calls; /* innermost first */
    size_t count;
    bool is_damaged;
};

#define AUTO_PYTHON AUTO(python_thread_clear)
void python_thread_clear(struct python_thread *thread);

/* Prepares to read the thread whose stack has the address IN_STACK. Says whether there can be
 * anything to read; if not, the functions below are still safe. */
bool python_thread_find(struct python_thread *thread, struct space *space, pid_t tid,
                        uint64_t in_stack);

/* Reads the calls above the stack pointer SP. The thread must stand still; the others may run. */
void python_thread_read(struct python_thread *thread, uint64_t sp);

/* Goes outward through a thread's native frames, perhaps skipping some. */
struct python_weaver {
    const struct python_thread *thread;
    const struct trace *trace;
    bool full;
    size_t next;
    bool has_noted;
};

/* Adds to FRAMES what belongs just inside the native frame at DEPTH, which is in MODULE. Says
 * whether that frame is itself worth showing: the interpreter's own are not, unless FULL. */
bool python_weave(struct python_weaver *weaver, json_t *frames, size_t depth,
                  const struct module *module);

/* Adds the calls that lie beyond where unwinding ended. */
void python_weave_rest(struct python_weaver *weaver, json_t *frames);

#endif
