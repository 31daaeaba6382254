/* Reading the stacks of processes, as the events of protocol.h. */
#ifndef CTI_PROBE_STACKS_H
#define CTI_PROBE_STACKS_H

#include "cli/probe/faults.h"

struct stack_style {
    bool threads; /* not only each process's main one */
    bool full;    /* the frames inside MPI too */
    bool motion;  /* what motion.h needs too */
};

/* One thread, and what was found in it. */
struct specimen {
    int rank;
    pid_t pid, tid;
    bool is_main, is_descendant;

    json_t *stack; /* NULL if it could not be read */
    char *refusal; /* NULL then if it has ended */

    /* The fault whose handler it is in, and the stack where that happened. */
    struct fault fault;
    json_t *fault_stack;

    uint64_t call_mark; /* the same throughout one MPI call, and 0 outside any */
    bool serves_runtime;
};

struct survey {
    struct stack_style style;
    struct specimen *specimens; /* those of a process are together */
    size_t count;
};

#define AUTO_SURVEY AUTO(survey_clear)
void survey_clear(struct survey *survey);

void survey_add_process(struct survey *survey, int rank, pid_t pid, bool is_descendant);

void survey_read(struct survey *survey);

/* The whole stack at a fault. Its thread must not have gone back below it. */
json_t *stack_at_fault(const struct specimen *specimen, const struct fault *fault);

#endif
