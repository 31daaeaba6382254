/* Reading what squeue and scontrol print. */
#ifndef CTI_SLURM_QUEUE_H
#define CTI_SLURM_QUEUE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include "common/memory.h"

#define AUTO_QUEUE AUTO(slurm_queue_clear)

#define SLURM_ALLOCATION_FORMAT \
    "JobID:|,JobArrayID:|,HetJobID:|,HetJobOffset:|,UserID:|,State:|,TimeLeft:|"
#define SLURM_STEP_FORMAT "StepID:|,JobID:|,NumTasks:|,Nodes:|,StartTime:|,StepName:|"

/* The name of our daemons' steps. */
#define SLURM_DAEMON_STEP "cti-daemon"

/* A job, one task of an array, or one component of a heterogeneous job. */
struct slurm_allocation {
    uint32_t number;
    uint32_t leader; /* of a heterogeneous job; else the number */
    uint32_t family; /* what sbatch printed for it */
    int group;       /* -1 unless heterogeneous */
    uid_t user;
    bool running, over;
    double seconds_left; /* negative for no limit */
};

/* A user's step, or one part of a heterogeneous one. */
struct slurm_step {
    char *id; /* as squeue prints it, without its part */
    uint32_t job, step, tasks;
    char *nodes, *name;
    time_t started;
};

struct slurm_queue {
    struct slurm_allocation *allocations;
    size_t allocation_count;
    struct slurm_step *steps;
    size_t step_count;
};

/* These add to QUEUE, and pass over lines that they do not understand. */
void slurm_parse_allocations(struct slurm_queue *queue, const char *text);
void slurm_parse_steps(struct slurm_queue *queue, const char *text);
void slurm_queue_clear(struct slurm_queue *queue);

const struct slurm_allocation *slurm_allocation_of(const struct slurm_queue *queue,
                                                   uint32_t number);

/* The value of a field in a line of `scontrol --oneliner`, or NULL. */
char *slurm_field(const char *line, const char *name);

#endif
