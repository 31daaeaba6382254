/* The ids that the tool knows things by, and the calls that are at work on those things. */
#ifndef CTI_HANDLES_H
#define CTI_HANDLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include "frontend/calls.h"

/* Ids count up from 1 and are never used again. */
uint32_t handle_add(enum handle_kind kind, void *object);
void *handle_find(enum handle_kind kind, uint64_t id);
void handle_remove(enum handle_kind kind, uint32_t id); /* takes 0 */

/* A task's hold on an object, which keeps it from being destroyed. */
struct use {
    LIST_ENTRY(use) list;
    bool *cancel; /* NULL when it holds nothing */
};

LIST_HEAD(users, use);

void use_begin(struct use *use, struct users *users, bool *cancel);
void use_end(struct use *use);

/* Cancels the users, and waits until they have gone. */
void users_expel(struct users *users);

/* Eventfds of the tool's, which all show one condition. */
struct flags {
    int *fds;
    size_t count;
    bool raised;
};

void flags_add(struct flags *flags, int *fd); /* takes *FD */
void flags_set(struct flags *flags, bool raised);

/* Raises them for good, so that nobody polls for something that is gone. */
void flags_clear(struct flags *flags);

#endif
