/* This node's ranks, and sending on their behalf. */
#ifndef CTI_PROBE_NODE_H
#define CTI_PROBE_NODE_H

#include "cli/probe/faults.h"
#include "cli/shared/json.h"
#include "cti.h"

struct rank {
    int number;
    pid_t pid;
    int pidfd;

    /* The watcher's. */
    bool end_sent;
    double held_until; /* 0 unless it is held */
    struct oom_counter *oom_counter;
    bool lost_memory; /* its first process was killed for lack of it */

    /* How its first process crashed, if it did. */
    pid_t faulted_thread;
    struct fault fault;
    bool parked; /* stopped by a signal in place of the fatal one, so that a debugger can attach */
};

extern struct rank *node_ranks;
extern size_t node_rank_count;

#define NODE_FOREACH(rank) \
    for (struct rank * (rank) = node_ranks; (rank) < node_ranks + node_rank_count; (rank)++)

int node_load(void);

/* Once it has, its pid may be another's. */
bool rank_has_ended(const struct rank *rank);

struct question {
    const cti_question_t *raw;
    json_t *body;
    struct rangeset ranks;
};

bool question_is_for(const struct question *question, const struct rank *rank);

/* These take MESSAGE. */
void send_reply(const struct question *question, int rank, json_t *message);
void send_notice(int rank, json_t *message);

json_t *missing_event(const char *reason);

#endif
