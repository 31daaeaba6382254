/* cti-local, the launcher of ranks on this machine:
 *
 *   cti-local [-n N] PROGRAM [ARGUMENT]... [: [-n N] PROGRAM [ARGUMENT]...]...
 *
 * Once every rank has exec'd, it writes to LOCAL_REPORT_FD whether they are stopped, then their
 * pids, all as decimal text. */
#ifndef CTI_LOCAL_LAUNCHER_H
#define CTI_LOCAL_LAUNCHER_H

#define LOCAL_LAUNCHER "cti-local"

/* What it gives the ranks. */
#define LOCAL_RANK_VARIABLE "CTI_RANK"
#define LOCAL_SIZE_VARIABLE "CTI_SIZE"

/* What it takes: the ranks' LD_PRELOAD. If GATE_VARIABLE is set too, it stops them at exec. */
#define LOCAL_PRELOAD_VARIABLE "CTI_LOCAL_PRELOAD"

/* The pid of the daemon's ancestor. Each rank names it to Yama ahead of its exec, since one that is
 * static or not held has no gate to name the daemon. */
#define LOCAL_TRACER_VARIABLE "CTI_LOCAL_TRACER"

enum {
    LOCAL_REPORT_FD = 3,
    LOCAL_RANKS_LIMIT = 65536
};

#endif
