/* Other programs, such as a manager's commands, run from a task with their output captured. */
#ifndef CTI_COMMAND_H
#define CTI_COMMAND_H

#include "common/child.h"
#include "common/wire.h"

enum {
    COMMAND_SECONDS = 60 /* for a manager to answer a question */
};

struct capture {
    struct writer text;
    struct event *watch; /* NULL once the stream has ended */
};

struct command {
    char *name;
    struct child *child;
    struct capture out, err;
    struct bufferevent *input;
};

/* Reads FD, which it takes, into CAPTURE. What follows the first 64 MiB is dropped. */
void capture_start(struct capture *capture, int fd);
void capture_add(struct capture *capture, const void *data, size_t size);
void capture_clear(struct capture *capture);
const char *capture_text(const struct capture *capture);

/* The text as it suits a message: trimmed, cut to a few lines' length, with no control codes. */
char *capture_words(const struct capture *capture);

/* DIRECTORY may be NULL. */
struct command *command_start(char *const *argv, char *const *env, const char *directory);

/* Sends a copy of DATA as the whole of its input. Until then its input stays open. */
void command_feed(struct command *command, const void *data, size_t size);

/* Whether it has ended, and what it wrote has been read. */
bool command_finished(struct command *command);

/* Records how it ended and what it said as the failure. */
int command_failure(const struct command *command);

/* Waits for it, destroys it, and returns its output if it succeeded. Takes NULL as a failure. */
char *command_collect(struct command *command, double deadline);

/* Terminates it if it still runs. Takes NULL. */
void command_destroy(struct command *command);

/* All of the above, with no input and a limit of COMMAND_SECONDS. */
char *command_run(char *const *argv, char *const *env);

#endif
