/* Relays: the programs that an mpirun starts on each node, and that start the ranks there. */
#ifndef CTI_GATE_RELAY_H
#define CTI_GATE_RELAY_H

#include <stdbool.h>
#include <stddef.h>

/* Under -pmi-port, Hydra gives a rank this and no size, so none can tell when all are held. */
#define PMI_PORT_RANK_VARIABLE "PMI_ID"
#define PMI_PORT_REFUSAL "ranks cannot be held under -pmi-port; leave that option out"

bool program_is_relay(const char *path);

/* Whether it has one of the names that such launchers go by. */
bool program_may_be_mpirun(const char *path);

/* If ARGV has some other program start relays, the index of the argument that names the relay;
 * else 0. In a remote shell's command, the host is the argument before that. */
size_t relay_argument(char *const *argv);

/* Whether ARGV has a relay's options after no relay's name, so that its host cannot be told. */
bool relay_is_disguised(char *const *argv);

/* What such a command, or a relay's own, tells the relay about where its launcher is; or NULL. */
const char *relay_contact(char *const *argv);

/* Whether such a command leaves the nodes to Slurm. */
bool relay_is_through_slurm(char *const *argv);

/* Whether a remote shell's option would keep our input from the node. */
bool option_closes_input(const char *option);

#endif
