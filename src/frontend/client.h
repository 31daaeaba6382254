/* Calls from the library to its agent, which the first of them starts. */
#ifndef CTI_CLIENT_H
#define CTI_CLIENT_H

#include "cti.h"

#include "common/wire.h"
#include "frontend/calls.h"

struct call {
    struct writer request, reply;
    struct reader results;
    int fds[3];
    size_t fd_count;
    bool cancellable;
    bool unanswered; /* it failed, but the agent may have acted on it */
};

/* Declares a call and begins its request. */
#define CALL(name, number) AUTO(call_clear) struct call name = call_begin(number)

/* The same for a call whose first argument is an id. */
#define CALL_ON(name, number, id) \
    CALL(name, number);           \
    put_u64(&(name).request, (uint64_t)(id))

struct call call_begin(enum call_number number);
void call_clear(struct call *call);

/* Sends the request and waits for the results, which a failed call can have too. */
int call_make(struct call *call);

/* Makes a call, and gives its result in the form that the interface does. */
int call_for_status(struct call *call);
int64_t call_for_id(struct call *call);
char *call_for_text(struct call *call);
int call_for_descriptor(struct call *call);
int call_for_end(struct call *call, double seconds, int *status);

int handle_is_valid(enum handle_kind kind, int64_t id);

/* These record a failure for NULL, and the second for an empty string too. */
bool is_present(const void *pointer, const char *what);
bool is_given(const char *text, const char *what);

/* MEMORY, having recorded a failure if it is NULL. */
void *allocated(void *memory);

#endif
