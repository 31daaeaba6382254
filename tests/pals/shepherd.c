/* The shepherd's life: takes the job from the launcher, keeps the spool, and clears up. */
#include "shepherd.h"

#include <err.h>
#include <errno.h>
#include <event2/bufferevent.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct shepherd shepherd;

const char *setting(const char *name)
{
    return env_value(shepherd.settings, name);
}

void tell_launcher(enum frame_type type, int value, const void *data, size_t size)
{
    if (shepherd.launcher)
        frame_put(bufferevent_get_output(shepherd.launcher), type, value, data, size);
}

int write_file(const char *path, mode_t mode, const void *data, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    return fd >= 0 && write(fd, data, size) == (ssize_t)size ? 0 : -1;
}

pid_t fork_child(const int streams[3])
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    if (pid == 0) {
        setsid();
        for (int number = 1; number < NSIG; number++)
            signal(number, SIG_DFL);
        sigemptyset(&before);
        for (int fd = 0; fd < 3; fd++)
            dup2(streams[fd] >= 0 ? streams[fd] : open("/dev/null", O_RDWR | O_CLOEXEC), fd);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static char *make_directory(const char *parent, const char *name)
{
    char *path = xformat("%s/%s", parent, name);
    if (mkdir(path, 0700) < 0)
        err(1, "%s: cannot make %s", setting("host"), path);
    return path;
}

static void make_spool(void)
{
    shepherd.spool =
        make_directory(setting("local") ? setting("local") : SPOOL_ROOT, setting("apid"));
    shepherd.program_directory = make_directory(PROGRAM_ROOT, setting("apid"));
    free(make_directory(shepherd.spool, "files"));
    free(make_directory(shepherd.spool, "tmp"));
    AUTO_FREE char *apinfo = xformat("%s/apinfo", shepherd.spool);
    const int version = 5;
    if (write_file(apinfo, 0600, &version, sizeof version) < 0)
        err(1, "%s", apinfo);
}

static void store_image(const struct frame *frame)
{
    struct command *command = &shepherd.commands[shepherd.command_count - 1];
    AUTO_FREE char *index = xformat("%zu", shepherd.command_count - 1);
    AUTO_FREE char *directory = make_directory(shepherd.program_directory, index);
    free(command->path);
    command->path = xformat("%s/%s", directory, basename(command->arguments[0]));
    /* The link does for a copied program what the system's library path does at a site. */
    AUTO_FREE char *libraries = xformat("%s/lib", standin_root());
    AUTO_FREE char *link = xformat("%s/.pals", directory);
    if (write_file(command->path, 0700, frame->data, frame->size) < 0 ||
        symlink(libraries, link) < 0)
        err(1, "%s: cannot write %s", setting("host"), command->path);
}

/* Orphans come to us, so this also reaches what the ranks and tools left behind. */
static void kill_descendants(void)
{
    AUTO_FREE char *path = xformat("/proc/self/task/%d/children", getpid());
    do {
        FILE *children = fopen(path, "re");
        if (!children)
            return;
        char word[16];
        while (fscanf(children, "%15s", word) == 1) {
            pid_t pid = (pid_t)strtol(word, NULL, 10);
            if (pid > 1)
                kill(pid, SIGKILL);
        }
        fclose(children);
    } while (wait(NULL) > 0 || errno == EINTR);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

static void clear_up(void)
{
    ranks_signal(SIGKILL);
    if (!setting("TOOLS"))
        kill_descendants();
    if (shepherd.spool)
        nftw(shepherd.spool, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    if (shepherd.program_directory)
        nftw(shepherd.program_directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void obey(const struct frame *frame)
{
    switch (frame->type) {
    case SETTINGS:
        shepherd.settings = frame_strings(frame);
        make_spool();
        break;
    case ENVIRONMENT:
        shepherd.environment = frame_strings(frame);
        break;
    case ARGUMENTS:
        *APPEND(shepherd.commands, shepherd.command_count) =
            (struct command){frame_strings(frame), xstrdup(frame->data), frame->value};
        break;
    case IMAGE:
        store_image(frame);
        break;
    case START:
        if (!setting("local"))
            requests_listen();
        ranks_start();
        break;
    case SIGNAL:
        ranks_signal(frame->value);
        break;
    case INPUT:
        input_give(frame->data, frame->size);
        break;
    case ALL_IN_INIT:
        ranks_leave_init();
        break;
    default:
        exit(0);
    }
}

static void on_frames(struct bufferevent *input, void *unused)
{
    (void)unused;
    AUTO_FRAME struct frame frame = {0};
    while (frame_take(bufferevent_get_input(input), &frame))
        obey(&frame);
}

static void on_sent(struct bufferevent *output, void *unused)
{
    (void)output, (void)unused;
    outputs_resume();
}

/* The ranks outlive the launcher. */
static void on_launcher_lost(struct bufferevent *link, short what, void *unused)
{
    (void)link, (void)what, (void)unused;
    shepherd.launcher = NULL;
    if (!ranks_alive())
        exit(0);
    input_give(NULL, 0);
    outputs_resume();
}

static void on_child(int number, short what, void *unused)
{
    (void)number, (void)what, (void)unused;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        ranks_note_status(pid, status);
        if (WIFEXITED(status) || WIFSIGNALED(status))
            tools_note_end(pid);
    }
    if (!shepherd.launcher && !ranks_alive())
        exit(0);
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    if (argc == 2 && strcmp(argv[1], "relay") == 0)
        return relay_run();
    if (argc != 2 || strcmp(argv[1], "run") != 0)
        errx(2, "only the launcher and the utilities start this program");

    closefrom(STDERR_FILENO + 1);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    atexit(clear_up);
    shepherd.base = new_event_base();
    event_add(evsignal_new(shepherd.base, SIGCHLD, on_child, NULL), NULL);
    evutil_make_socket_nonblocking(STDIN_FILENO);
    evutil_make_socket_nonblocking(STDOUT_FILENO);
    struct bufferevent *input = bufferevent_socket_new(shepherd.base, STDIN_FILENO, 0);
    bufferevent_setcb(input, on_frames, NULL, on_launcher_lost, NULL);
    bufferevent_enable(input, EV_READ);
    shepherd.launcher = bufferevent_socket_new(shepherd.base, STDOUT_FILENO, 0);
    bufferevent_setcb(shepherd.launcher, NULL, on_sent, on_launcher_lost, NULL);
    return event_base_dispatch(shepherd.base);
}
