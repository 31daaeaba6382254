/* How the nodes can reach this host. */
#ifndef CTI_ADDRESSES_H
#define CTI_ADDRESSES_H

#include "frontend/agent/context.h"

#define ADDRESS_VARIABLE "CTI_HOST_ADDRESS"

/* Numeric addresses for a daemon to try: those of CTI_HOST_ADDRESS, else all that this host has. */
char **addresses_to_offer(const struct context *context);

/* Records an address by which a node has reached us. */
void addresses_note_working(const char *address);

/* The one of our own addresses that nodes are most likely to reach. */
char *addresses_best(void);

#endif
