/* Finding ranks that did not come to the gate, by the variables that their launcher gave them. */
#ifndef CTI_DISCOVER_H
#define CTI_DISCOVER_H

#include "daemon/ranks.h"

/* Adds the ranks that the job's probe matches. */
void discover_ranks(void);

/* The rank's first process or, if that is a shell or a wrapper, the program that it now runs. */
pid_t discover_program(const struct rank *rank);

/* Moves each rank that is still a shell or a wrapper on to the program that it has started. */
void discover_programs(void);

int handle_find_ranks(struct work *work);

/* The rank that an environment shows, by the probe's variables. Notes the job's size too. */
bool discover_number(char *const *env, uint32_t *rank);

#endif
