/* Ranks that the gate cannot hold by itself. A program that takes no preload gets a stub that does
 * the gate's waiting (inject.h), put there in the moment between its exec and its first
 * instruction. */
#ifndef CTI_CATCH_H
#define CTI_CATCH_H

#include "daemon/ranks.h"

/* Takes over a rank that its launcher stopped at exec, and sends it on to wait at the barrier. */
void catch_stopped(struct rank *rank);

/* Catches the next exec of PID. Says whether it may go ahead with that exec. */
bool catch_at_exec(struct rank *rank, pid_t pid);

/* Why a running rank can be seen never to come to the gate, or NULL if it still may. */
const char *catch_why_stray(const struct rank *rank);

#endif
