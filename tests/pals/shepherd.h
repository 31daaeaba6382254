/* The shepherd looks after one application on one node. */
#ifndef PALS_SHEPHERD_H
#define PALS_SHEPHERD_H

#include <sys/types.h>

#include "wire.h"

struct command {
    char **arguments;
    char *path;
    int ranks; /* in the whole application */
};

struct shepherd {
    struct event_base *base;
    struct bufferevent *launcher; /* NULL once it has gone */
    char **settings;              /* in capitals, the launcher's FAKEPALS_ variables */
    char **environment;
    struct command *commands;
    size_t command_count;
    char *spool, *program_directory;
};

extern struct shepherd shepherd;

/* shepherd.c */
const char *setting(const char *name); /* NULL if unset or empty */
void tell_launcher(enum frame_type type, int value, const void *data, size_t size);
int write_file(const char *path, mode_t mode, const void *data, size_t size);

/* Forks a child with a session of its own, default signal handling and these standard streams. */
pid_t fork_child(const int streams[3]);

/* ranks.c */
void ranks_start(void);
void ranks_signal(int number);
void ranks_leave_init(void);
void ranks_note_status(pid_t pid, int wait_status);
bool ranks_alive(void);
void ranks_print_table(struct evbuffer *out);
void ranks_print_states(struct evbuffer *out);

/* streams.c. The open functions give the rank's end. */
struct stream;
int input_open(void);
void input_give(const char *data, size_t size);
int output_open(struct stream **stream, int rank, int descriptor);
void output_drain(struct stream *stream);
void outputs_resume(void);

/* requests.c */
void requests_listen(void);
void tools_note_end(pid_t pid);

/* relay.c: the node's end of a utility's connection. */
struct sockaddr_un;
void spool_address(struct sockaddr_un *address, const char *apid);
int relay_run(void);

#endif
