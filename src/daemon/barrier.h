/* The daemon's side of the barrier: it counts the ranks that wait at the gate, and opens it. */
#ifndef CTI_BARRIER_H
#define CTI_BARRIER_H

#include "daemon/ranks.h"

/* From here until the release, a rank is never continued to end it, only killed. LISTED: the
 * launcher has named our ranks. */
void barrier_close(bool listed);

/* Puts the gate in place and starts to listen for it. */
int barrier_start(void);

/* The ranks are being ended. If the barrier is closed, so is any that comes from now on. */
void barrier_abandon(void);

bool barrier_is_closed(void);

/* Counts a rank as held. */
void barrier_arrived(struct rank *rank);

/* A rank will not be held, which fails the launch unless it was only to be watched. Says whether
 * the rank may run on. */
bool barrier_missed(struct rank *rank, const char *why);

/* Fails the launch or the attach. */
void barrier_lacks_descriptors(void);

void barrier_rank_ended(struct rank *rank);

int handle_catch_ranks(struct work *work);
int handle_release(struct work *work);

#endif
