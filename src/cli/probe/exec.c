/* For `cti exec`: runs a staged program, and replies with what it wrote. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/probe/answers.h"
#include "common/clock.h"
#include "common/proc.h"
#include "common/spawn.h"
#include "common/strv.h"
#include "common/wire.h"

enum {
    OUTPUT_LIMIT = CTI_MESSAGE_LIMIT - 4096 /* for both streams */
};

struct output {
    struct writer streams[2];
    bool too_long, too_slow;
    double deadline;
};

static char **environment_with_ranks(void)
{
    char **env = strv_copy(environ);
    AUTO_STRV char **ranks = NULL, **pids = NULL;

    NODE_FOREACH (rank) {
        strv_addf(&ranks, "%d", rank->number);
        strv_addf(&pids, "%d", rank->pid);
    }
    AUTO_FREE char *rank_list = strv_join(ranks, " "), *pid_list = strv_join(pids, " ");
    env_set(&env, "CTI_RANKS", rank_list);
    env_set(&env, "CTI_PIDS", pid_list);
    return env;
}

/* Reads until the program has ended and the pipes are empty: a child that it left running may keep
 * them open for ever. */
static void collect(struct output *output, const int pipes[2], pid_t child)
{
    AUTO_CLOSE int pidfd = proc_open(child);
    struct pollfd fds[] = {{pipes[0], POLLIN, 0}, {pipes[1], POLLIN, 0}, {pidfd, POLLIN, 0}};
    char buffer[1 << 16];

    while (poll(fds, COUNT_OF(fds), milliseconds_until(output->deadline)) >= 0) {
        for (int i = 0; i < 2; i++) {
            ssize_t size = fds[i].revents ? read(fds[i].fd, buffer, sizeof buffer) : -1;
            if (size == 0)
                fds[i].fd = -1;
            if (size > 0)
                put_raw(&output->streams[i], buffer, (size_t)size);
            if (output->streams[0].size + output->streams[1].size > OUTPUT_LIMIT) {
                output->streams[i].size -= (size_t)size;
                output->too_long = true;
                kill(child, SIGKILL);
                return;
            }
        }
        if (fds[2].revents && !fds[0].revents && !fds[1].revents)
            return;
        if (now() >= output->deadline) {
            output->too_slow = !fds[2].revents;
            kill(child, SIGKILL);
            return;
        }
    }
}

/* Returns the exit status as a shell would, or -1 with a cause. */
static int run(char *const *argv, struct output *output)
{
    AUTO_STRV char **env = environment_with_ranks();
    AUTO_FREE char *directory = cti_be_getFileDir();
    int out[2], err[2], status = 0;

    if (pipe2(out, O_CLOEXEC) < 0 || pipe2(err, O_CLOEXEC) < 0)
        return failure("cannot make a pipe: %m");
    pid_t child = spawn(&(struct spawn){
        .argv = argv, .env = env, .directory = directory, .fds = {0, out[1], err[1]}});
    close(out[1]);
    close(err[1]);
    if (child > 0) {
        collect(output, (int[]){out[0], err[0]}, child);
        /* One that is too slow may be blocked in the kernel, where not even SIGKILL ends it. */
        waitpid(child, &status, output->too_slow ? WNOHANG : 0);
    }
    close(out[0]);
    close(err[0]);
    return child <= 0 ? -1 : output->too_slow ? EXIT_TIMED_OUT : shell_status(status);
}

/* Directories are staged among the libraries, but belong beside the files. */
static int link_directories(json_t *names)
{
    AUTO_FREE char *libraries = cti_be_getLibDir(), *files = cti_be_getFileDir();

    JSON_FOREACH (name, names) {
        AUTO_FREE char *target = xformat("%s/%s", libraries, json_string_value(name));
        AUTO_FREE char *link = xformat("%s/%s", files, json_string_value(name));
        char found[PATH_MAX] = "";
        /* Nodes that share the place all make the same link. */
        if (symlink(target, link) < 0 &&
            (errno != EEXIST || readlink(link, found, sizeof found - 1) < 0 ||
             strcmp(found, target) != 0))
            return failure("the directory %s cannot be put in place: %m", json_string_value(name));
    }
    return 0;
}

void answer_exec(const struct question *question)
{
    AUTO_STRV char **argv = proc_arguments(getpid());
    AUTO_WRITER struct writer reply = {0};
    double seconds = json_number_value(json_object_get(question->body, "seconds"));
    struct output output = {.deadline = seconds ? now() + seconds : NEVER};

    int status = link_directories(json_object_get(question->body, "directories"));
    if (status == 0)
        status = strv_count(argv) > 1 ? run(argv + 1, &output) : failure("no program was given");
    if (output.too_long)
        error_set("it was ended for writing more than %d MiB", CTI_MESSAGE_LIMIT >> 20);
    if (output.too_slow)
        error_set("it timed out after %g s", seconds);
    put_u32(&reply, status < 0 ? EXIT_CANNOT_RUN : (uint32_t)status);
    put_text(&reply, status < 0 || output.too_long || output.too_slow ? error_text() : "");
    for (int i = 0; i < 2; i++) {
        put_bytes(&reply, output.streams[i].data, output.streams[i].size);
        writer_clear(&output.streams[i]);
    }
    cti_be_reply(question->raw, NULL, reply.data, reply.size);
}
