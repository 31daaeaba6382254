/* The job's ranks on this node. */
#ifndef CTI_RANKS_H
#define CTI_RANKS_H

#include "daemon/node.h"

struct rank {
    uint32_t number;
    pid_t first;         /* the process that the launcher started */
    struct event *alive; /* watches that one, and is NULL once it has ended */
    pid_t pid;           /* the real program: the same, or a descendant */
    int pidfd;

    bool greeted; /* the gate has spoken from it */
    bool held;
    bool stopped; /* held only by its launcher's stop, as it takes no gate */
};

/* In rising order of number. */
extern struct rank **ranks;
extern size_t rank_count;

/* The job's size, where a rank's environment has told it; else 0. */
extern uint32_t job_size;

struct rank *rank_find(uint32_t number);

/* The rank of that number, which is added with FIRST as its process if it is new. */
struct rank *rank_add(uint32_t number, pid_t first);

/* Adds the (rank, pid) pairs that READER has left. */
void ranks_add_listed(struct reader *reader);

void rank_set_program(struct rank *rank, pid_t pid);

/* Writes a count, then (rank, pid) pairs. INNER asks for the pids inside their containers. */
void ranks_put(struct writer *writer, bool inner);

struct rangeset ranks_numbers(void);
bool ranks_all_ended(void);

/* SIGTERM, then SIGKILL for what is left after GRACE seconds. */
int ranks_end(double grace);

int handle_signal(struct work *work);

#endif
