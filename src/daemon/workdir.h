/* The directories that daemons make on a node, and their removal, also after a daemon's death.
 *
 * A daemon holds a lock on a marker of its own in each. A directory goes when its last marker does,
 * so one on a shared file system outlives every node that uses it. */
#ifndef CTI_WORKDIR_H
#define CTI_WORKDIR_H

#include "common/wire.h"

/* For the hello: the room in each of PLACES, and why it is of no use, if so. */
void workdir_survey(struct writer *facts, char *const *places);

int workdir_claim(const char *path);

/* Takes on a file that the manager carried here for us, to remove it with the rest. */
void workdir_adopt_file(const char *path);

/* Gives up every directory that was claimed. */
void workdir_release(void);

/* Removes from PLACES what this user's dead daemons have left. */
void workdir_sweep(char *const *places);

/* The first of the surveyed places that this node can use, or NULL. */
const char *workdir_best_place(void);

#endif
