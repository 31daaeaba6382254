/* Reading CPython's objects from another process. Any pointer there may be bad. */
#ifndef CTI_PROBE_PYTHON_OBJECTS_H
#define CTI_PROBE_PYTHON_OBJECTS_H

#include "cli/probe/python/interpreter.h"

struct heap {
    const struct interpreter *interpreter;
    pid_t pid;
    bool failed; /* a read gave zeros, or an object made no sense */
};

/* Pages are kept until the next heap is opened, so only one is in use at a time. */
struct heap heap_open(const struct interpreter *interpreter, pid_t pid);

/* The first SIZE bytes of a member, at most 8. */
uint64_t heap_number(struct heap *heap, uint64_t object, enum python_member member, size_t size);
uint64_t heap_pointer(struct heap *heap, uint64_t object, enum python_member member);

/* What an interpreter's FRAME is running, as {function, file, line, language}. NULL if the heap has
 * failed, or if the frame is one that Python's own tracebacks leave out. */
json_t *heap_describe_frame(struct heap *heap, uint64_t frame);

#endif
