/* How the launcher and the utilities reach a node, and what they say to its shepherd. */
#ifndef PALS_WIRE_H
#define PALS_WIRE_H

#include <event2/buffer.h>
#include <event2/event.h>
#include <stdint.h>

#include "common/strv.h"

#define SPOOL_ROOT "/var/run/palsd"
#define PROGRAM_ROOT "/var/run/palsd-programs"
#define AUTO_FRAME AUTO(frame_clear)

enum frame_type {
    /* From the launcher. The first four describe the job, in this order. */
    SETTINGS,    /* NAME=VALUE strings */
    ENVIRONMENT, /* of the ranks */
    ARGUMENTS,   /* of the next program */
    IMAGE,       /* that program's file, if it is transferred */
    START,
    SIGNAL, /* value: its number */
    INPUT,  /* for rank 0; empty at the end */
    ALL_IN_INIT,
    FINISH,

    /* To the launcher. */
    FORKED, /* value: rank; data: pid and path, as strings */
    ARRIVED,
    IN_INIT,
    INPUT_TAKEN,
    OUTPUT, /* value: descriptor */
    ENDED,  /* value: rank; data: wait status, as a string */

    /* From a utility. SELECT names the application that the next request is for. */
    SELECT,
    ASK_ALL,
    ASK_STATUS,
    ASK_NODES,
    ASK_TABLE,
    ASK_STATES,
    ASK_SIGNAL, /* value: its number */
    ASK_TOOL,   /* value: count of arguments; data: tool id, arguments, environment */
    ASK_COPY,   /* value: whether this host leads the list; data: name, NUL, contents */
    REPLY       /* value: 0, or 1 for a refusal; data: text */
};

struct frame {
    uint32_t type;
    int32_t value;
    uint32_t size;
    char *data; /* followed by a NUL */
};

void frame_clear(struct frame *frame);
void frame_put(struct evbuffer *out, enum frame_type type, int value, const void *data,
               size_t size);
void frame_put_strings(struct evbuffer *out, enum frame_type type, int value, char *const *strings);
char **frame_strings(const struct frame *frame);

/* Replaces FRAME with the next one, if the whole of it is there. */
bool frame_take(struct evbuffer *in, struct frame *frame);

/* These block, and give false if the peer has gone. */
bool frame_receive(int fd, struct frame *frame);
bool send_buffer(int fd, struct evbuffer *out);

/* Starts `shepherd MODE` on HOST, or here for NULL, and gives a socket to its input and output.
 * The connection ends with the caller. */
int node_connect(const char *host, const char *mode, bool show_errors);

/* The stand-in's top directory, found from the running program. */
const char *standin_root(void);

/* Host lists hold long names, each once. */
char *long_name(const char *host);
char **hosts_from_list(const char *list);
char **hosts_from_file(const char *path);
char **hosts_from_allocation(const char *prefix); /* NULL outside one */

const char *prefixed_variable(const char *prefix, const char *name);
char *random_uuid(void);
_Noreturn void exit_with_version(void);

/* These end the program when they fail. */
int whole_number(const char *what, const char *text);
void add_file(struct evbuffer *out, const char *path);
struct event_base *new_event_base(void);

#endif
