#include "common/command.h"

#include <ctype.h>
#include <errno.h>
#include <event2/bufferevent.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/log.h"
#include "common/strv.h"
#include "common/task.h"

enum {
    CAPTURE_LIMIT = 64 << 20,
    WORDS_LIMIT = 1500,
    TERMINATE_SECONDS = 10
};

void capture_add(struct capture *capture, const void *data, size_t size)
{
    put_raw(&capture->text, data, size);
    put_raw(&capture->text, "", 1);
    capture->text.size--;
}

/* Says whether there may be more to read now. */
static bool capture_read(struct capture *capture)
{
    char block[16384];

    if (!capture->watch)
        return false;
    long got = read(event_get_fd(capture->watch), block, sizeof block);
    if (got > 0 && capture->text.size < CAPTURE_LIMIT) {
        capture_add(capture, block, (size_t)got);
        return true;
    }
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        watch_end(&capture->watch);
    return false;
}

static void on_output(evutil_socket_t fd, short what, void *capture)
{
    (void)fd, (void)what;
    capture_read(capture);
}

void capture_start(struct capture *capture, int fd)
{
    evutil_make_socket_nonblocking(fd);
    capture->watch = watch_descriptor(fd, on_output, capture);
}

void capture_clear(struct capture *capture)
{
    watch_end(&capture->watch);
    writer_clear(&capture->text);
}

const char *capture_text(const struct capture *capture)
{
    return capture->text.data ? capture->text.data : "";
}

char *capture_words(const struct capture *capture)
{
    const char *text = capture_text(capture);

    /* What went wrong is said first or last, and advice of any length may come between. */
    text += strspn(text, " \t\r\n");
    char *words = strlen(text) <= WORDS_LIMIT ? xstrdup(text)
                                              : xformat("%.*s\n[...]\n%s", WORDS_LIMIT / 2, text,
                                                        text + strlen(text) - WORDS_LIMIT / 2);
    size_t length = strlen(words);

    while (length > 0 && isspace((unsigned char)words[length - 1]))
        words[--length] = 0;
    for (char *at = words; *at; at++)
        if (iscntrl((unsigned char)*at) && *at != '\n')
            *at = ' ';
    return words;
}

struct command *command_start(char *const *argv, char *const *env, const char *directory)
{
    int in[2] = {-1, -1}, out[2] = {-1, -1}, err[2] = {-1, -1};
    struct child *child = NULL;
    AUTO_FREE char *line = strv_join(argv, " ");

    log_debug("running %.300s", line);
    if (pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0 || pipe2(err, O_CLOEXEC) < 0)
        error_set("cannot start %s: %m", argv[0]);
    else
        child = child_spawn(&(struct spawn){
            .argv = argv, .env = env, .directory = directory, .fds = {in[0], out[1], err[1]}});
    close_descriptor(&in[0]);
    close_descriptor(&out[1]);
    close_descriptor(&err[1]);
    if (!child) {
        close_descriptor(&in[1]);
        close_descriptor(&out[0]);
        close_descriptor(&err[0]);
        return NULL;
    }

    struct command *command = xcalloc(1, sizeof *command);
    command->name = xstrdup(basename(argv[0]));
    command->child = child;
    capture_start(&command->out, out[0]);
    capture_start(&command->err, err[0]);
    evutil_make_socket_nonblocking(in[1]);
    command->input = bufferevent_socket_new(loop_base(), in[1], BEV_OPT_CLOSE_ON_FREE);
    return command;
}

static void close_input(struct bufferevent *input, void *context)
{
    struct command *command = context;
    if (input)
        bufferevent_free(input);
    command->input = NULL;
}

void command_feed(struct command *command, const void *data, size_t size)
{
    if (!command->input || !size) {
        close_input(command->input, command);
        return;
    }
    bufferevent_setcb(command->input, NULL, close_input, NULL, command);
    bufferevent_write(command->input, data, size);
}

bool command_finished(struct command *command)
{
    /* Not the end of its streams, which something that it left running may hold open. */
    if (!command->child->ended)
        return false;
    while (capture_read(&command->out) || capture_read(&command->err))
        continue;
    return true;
}

int command_failure(const struct command *command)
{
    AUTO_FREE char *words = capture_words(command->err.text.size ? &command->err : &command->out);
    int status = command->child->status;

    if (*words)
        return failure("%s failed: %s", command->name, words);
    if (WIFSIGNALED(status))
        return failure("%s was killed by signal %d", command->name, WTERMSIG(status));
    return failure("%s ended with status %d", command->name, WEXITSTATUS(status));
}

char *command_collect(struct command *command, double deadline)
{
    char *output = NULL;

    if (!command)
        return NULL;
    if (!AWAIT(command_finished(command), deadline))
        (void)await_failure("%s did not answer in time", command->name);
    else if (command->child->status != 0)
        command_failure(command);
    else if (command->out.text.size >= CAPTURE_LIMIT)
        error_set("%s printed more than the limit of %d MiB", command->name, CAPTURE_LIMIT >> 20);
    else
        output = xstrdup(capture_text(&command->out));
    command_destroy(command);
    return output;
}

void command_destroy(struct command *command)
{
    if (!command)
        return;
    UNCANCELLABLE;
    if (!child_terminate(command->child, now() + TERMINATE_SECONDS))
        child_signal(command->child, SIGKILL);

    close_input(command->input, command);
    capture_clear(&command->out);
    capture_clear(&command->err);
    child_release(command->child);
    free(command->name);
    free(command);
}

char *command_run(char *const *argv, char *const *env)
{
    struct command *command = command_start(argv, env, NULL);
    if (command)
        command_feed(command, NULL, 0);
    return command_collect(command, now() + COMMAND_SECONDS);
}
