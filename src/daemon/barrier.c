#include "daemon/barrier.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/files.h"
#include "common/log.h"
#include "common/proc.h"
#include "common/task.h"
#include "daemon/catch.h"
#include "daemon/discover.h"
#include "daemon/gate/meeting.h"
#include "daemon/spread.h"
#include "daemon/workdir.h"

/* A connection from the gate. */
struct visitor {
    LIST_ENTRY(visitor) list;
    struct event *watch;
    pid_t pid;
    bool waiting;
};

#define STRAGGLER_SECONDS 0.5
#define VISITORS_IN_A_TURN 256

static struct {
    bool report_due;
    bool closed, abandoned, listed;
    struct event *socket;
    int page; /* its first byte turns to 1 at the release */
    LIST_HEAD(, visitor) visitors;
    size_t held;
} barrier;

void barrier_abandon(void)
{
    barrier.abandoned = true;
}

bool barrier_is_closed(void)
{
    return barrier.closed;
}

/* Arrivals go up together. If some rank keeps the others waiting, those go up without it, so that
 * a launch that runs out of time names only the late. */
static void report_arrivals_soon(void *unused)
{
    (void)unused;
    bool complete = AWAIT(barrier.held == rank_count, now() + STRAGGLER_SECONDS);
    AUTO_RANGESET struct rangeset arrived = {0};

    barrier.report_due = false;
    for (size_t i = 0; !complete && i < rank_count; i++)
        if (ranks[i]->held)
            rangeset_add(&arrived, ranks[i]->number);
    if (!complete)
        notify(fold_text(NOTICE_HELD, job_size, ""), &arrived);
}

void barrier_arrived(struct rank *rank)
{
    if (rank->held)
        return;
    rank->held = true;
    barrier.held++;
    if (!barrier.listed) {
        notify_one(fold_text(NOTICE_HELD, job_size, ""), rank->number);
    } else if (barrier.held == rank_count) {
        AUTO_RANGESET struct rangeset numbers = ranks_numbers();
        notify(fold_text(NOTICE_HELD, job_size, ""), &numbers);
    } else if (!barrier.report_due) {
        barrier.report_due = true;
        task_start(report_arrivals_soon, NULL);
    }
}

bool barrier_missed(struct rank *rank, const char *why)
{
    log_debug("rank %u is not held: %s", rank->number, why);
    if (node.job.hold != CTI_HOLD_FIRST_PROCESS) {
        notify_one(fold_text(NOTICE_NOT_HELD, !rank->alive, why), rank->number);
        return false;
    }
    barrier_arrived(rank);
    return true;
}

void barrier_lacks_descriptors(void)
{
    AUTO_RANGESET struct rangeset known = ranks_numbers();
    AUTO_FREE char *why = xformat("on %s, " TOO_FEW_DESCRIPTORS, node.name);

    if (barrier.closed && !node.lacks_descriptors)
        notify(fold_text(NOTICE_NOT_HELD, 0, why), &known);
    node.lacks_descriptors = true;
}

void barrier_rank_ended(struct rank *rank)
{
    if (!barrier.closed)
        return;
    /* It has never run, so not even a job that is only watched can be said to have started. */
    if (node.job.stopped_at_exec && !rank->greeted) {
        notify_one(fold_text(NOTICE_NOT_HELD, true, "ended before main"), rank->number);
        return;
    }
    barrier_missed(rank, rank->greeted && !rank->held
                             ? "ended with no program to hold, so what it started has run; start "
                               "the program with exec in the script, "
                               "or name its wrapper in CTI_BACKEND_WRAPPER"
                             : "ended before main");
}

static void dismiss(struct visitor *visitor)
{
    LIST_REMOVE(visitor, list);
    watch_end(&visitor->watch);
    free(visitor);
}

static void let_go(struct visitor *visitor, bool with_page)
{
    descriptors_send(event_get_fd(visitor->watch), "", 1, &barrier.page, with_page);
    dismiss(visitor);
}

static void greet(struct visitor *visitor, const struct gate_hello *hello)
{
    bool passes = hello->intent == GATE_PASSING || hello->intent == GATE_STARTING;

    if (!barrier.closed || hello->intent == GATE_RELAYING) {
        let_go(visitor, passes || hello->intent == GATE_RELAYING);
        return;
    }
    if (barrier.abandoned) {
        dismiss(visitor);
        return;
    }
    struct rank *rank = rank_add(hello->rank, visitor->pid);
    rank->greeted |= hello->intent != GATE_STARTING;
    if (hello->size)
        job_size = hello->size;

    if (passes) {
        let_go(visitor, true);
    } else if (hello->intent == GATE_EXECUTING) {
        if (catch_at_exec(rank, visitor->pid))
            let_go(visitor, false);
    } else {
        /* A second program of one rank waits too, but the first stays the rank. */
        visitor->waiting = true;
        if (!rank->held)
            rank_set_program(rank, visitor->pid);
        barrier_arrived(rank);
    }
}

static void follow(struct visitor *visitor, const char *host)
{
    AUTO_CLOSE int line = barrier.closed ? spread_to(host, visitor->pid) : -1;

    descriptors_send(event_get_fd(visitor->watch), "", 1, &line, line >= 0);
    dismiss(visitor);
}

static void on_hello(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct gate_reach message;
    long got = recv(fd, &message, sizeof message, 0);

    message.host[sizeof message.host - 1] = 0;
    if (got == sizeof message.hello && message.hello.rank <= RANGESET_MAX)
        greet(context, &message.hello);
    else if (got == sizeof message && message.hello.intent == GATE_REACHING)
        follow(context, message.host);
    else if (got >= 0 || errno != EAGAIN)
        dismiss(context);
}

static void on_visitor(evutil_socket_t socket, short what, void *context)
{
    (void)what, (void)context;
    int fd = 0;

    /* Not until the queue is empty: another user could keep it from ever being. */
    for (int left = VISITORS_IN_A_TURN;
         left > 0 && (fd = accept4(socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;
         left--) {
        pid_t pid = gate_peer(fd);
        if (pid <= 0) {
            close(fd);
            continue;
        }
        struct visitor *visitor = xcalloc(1, sizeof *visitor);
        visitor->pid = pid;
        visitor->watch = watch_descriptor(fd, on_hello, visitor);
        LIST_INSERT_HEAD(&barrier.visitors, visitor, list);
    }
    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
        barrier_lacks_descriptors();
        watch_end(&barrier.socket);
    }
}

/* Wakes the gates that were here before us. */
static void ring_bells(void)
{
    AUTO_FREE char *sockets = file_read("/proc/net/unix", NULL);
    AUTO_FREE char *prefix = xformat("@" GATE_SOCKET_PREFIX "%s.", node.job.gate_token);

    for (char *at = sockets; at && (at = strstr(at, prefix));) {
        struct sockaddr_un address;
        int bell = (int)strtol(at + strlen(prefix), &at, 10);
        AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        socklen_t size = gate_address(&address, node.job.gate_token, bell);
        if (bell)
            sendto(fd, "", 1, 0, (struct sockaddr *)&address, size);
    }
}

/* The ranks were told the gate's path before anyone knew where it could be run from. If that is
 * somewhere else, a link leads there. */
static int install_gate(void)
{
    AUTO_FREE char *path = xstrdup(node.job.gate_path);
    const char *promised = dirname(path), *place = workdir_best_place();
    AUTO_FREE char *directory = *node.job.directory ? xstrdup(node.job.directory)
                                : place             ? xformat("%s%s", place, strrchr(promised, '/'))
                                                    : xstrdup(promised);
    AUTO_FREE char *real = xformat("%s/" GATE_FILE, directory);

    if (workdir_claim(directory) < 0 ||
        file_replace(real, node.job.gate_image, node.job.gate_size, S_IRUSR | S_IXUSR) < 0)
        return -1;
    if (strcmp(directory, promised) == 0)
        return 0;
    if (workdir_claim(promised) < 0)
        return -1;
    if (symlink(real, node.job.gate_path) < 0 && errno != EEXIST)
        return failure("cannot make %s: %m", node.job.gate_path);
    return 0;
}

static int listen_for_gates(void)
{
    struct sockaddr_un address;
    socklen_t size = gate_address(&address, node.job.gate_token, 0);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    barrier.page = memfd_create("cti-barrier", MFD_CLOEXEC);
    if (fd < 0 || barrier.page < 0 || ftruncate(barrier.page, 1) < 0 ||
        bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, INT16_MAX) < 0) {
        close_descriptor(&fd);
        /* The launcher has come to this host twice, and the other daemon has its ranks. */
        if (errno == EADDRINUSE && node.job.probe.has_relays)
            return 0;
        return failure("cannot listen for the ranks: %m");
    }
    barrier.socket = watch_descriptor(fd, on_visitor, NULL);
    return 0;
}

/* A rank that starts without the gate says nothing, so it has to be looked for. This only makes the
 * failure prompt: such a rank is never counted as held. */
static void look_for_strays(void *context)
{
    (void)context;
    double pause = 0.05;

    task_cancel_by(&node.closing);
    while (task_pace(&pause, 2, NEVER) && barrier.closed) {
        discover_ranks();
        for (size_t i = 0; i < rank_count; i++) {
            struct rank *rank = ranks[i];
            const char *why = rank->alive && !rank->held ? catch_why_stray(rank) : NULL;
            if (why)
                barrier_missed(rank, why);
        }
        if (rank_count && barrier.held == rank_count && (barrier.listed || pause >= 2))
            return;
    }
}

void barrier_close(bool listed)
{
    barrier.closed = true;
    barrier.listed = listed;
}

/* One that has greeted us was woken by someone else, and has found the gate by itself. */
static void take_listed_ranks(void)
{
    for (size_t i = 0; i < rank_count; i++) {
        if (!ranks[i]->alive)
            barrier_rank_ended(ranks[i]);
        else if (node.job.stopped_at_exec && !ranks[i]->greeted)
            catch_stopped(ranks[i]);
    }
}

int handle_catch_ranks(struct work *work)
{
    barrier.listed = true;
    ranks_add_listed(&work->part);
    take_listed_ranks();
    return 0;
}

int barrier_start(void)
{
    if (!node.job.gate_size && gate_is_copy(node.job.gate_path))
        workdir_adopt_file(node.job.gate_path);
    if ((node.job.gate_size && install_gate() < 0) || listen_for_gates() < 0)
        return -1;
    take_listed_ranks();
    if (!node.job.stopped_at_exec)
        ring_bells();
    task_start(look_for_strays, NULL);
    return 0;
}

int handle_release(struct work *work)
{
    bool forget = get_u32(&work->body);

    if (!barrier.closed)
        return 0;
    /* First, so that a script finds it set when its program has ended. */
    if (pwrite(barrier.page, "\1", 1, 0) != 1)
        return failure("cannot open the barrier: %m");
    barrier.closed = false;

    for (struct visitor *visitor = LIST_FIRST(&barrier.visitors), *next; visitor; visitor = next) {
        next = LIST_NEXT(visitor, list);
        if (visitor->waiting)
            let_go(visitor, false);
    }
    for (size_t i = 0; i < rank_count; i++) {
        if (ranks[i]->stopped && ranks[i]->alive)
            proc_signal(event_get_fd(ranks[i]->alive), SIGCONT);
        ranks[i]->stopped = false;
        ranks[i]->held &= !forget;
    }
    if (forget)
        node.job.hold = CTI_HOLD_NONE;
    return 0;
}
