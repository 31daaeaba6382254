/* A TCP port that accepts links which prove a job's key. */
#ifndef CTI_LISTENER_H
#define CTI_LISTENER_H

#include "common/link.h"

/* FIRST_MESSAGE takes the link, and must hand it over or destroy it. */
struct listener *listener_create(bool loopback_only, const char *key,
                                 void (*first_message)(struct link *, struct blob *, void *),
                                 void *context);
/* While it is paused, connections wait in the kernel's queue. */
void listener_pause(struct listener *listener, bool paused);

int listener_port(const struct listener *listener);
void listener_destroy(struct listener *listener); /* takes NULL */

#endif
