#include "cli/probe/lender.h"

#include <unistd.h>

#include "cli/probe/answers.h"
#include "cli/probe/watcher.h"
#include "cli/shared/loan.h"
#include "cli/shared/procfs.h"
#include "common/proc.h"

struct loan {
    pid_t pid;
    int pidfd;
    struct rank *rank;
    int awaited; /* the borrower's connection, and then the pidfd of a debugger that lingers */
    LIST_ENTRY(loan) list;
};

static LIST_HEAD(, loan) loans;
static int listener = -1;

void lender_start(void)
{
    listener = watcher_listen();
}

void lender_list_descriptors(struct pollfd **fds, size_t *count)
{
    const struct loan *loan;

    *APPEND(*fds, *count) = (struct pollfd){listener, POLLIN, 0};
    LIST_FOREACH (loan, &loans, list)
        *APPEND(*fds, *count) = (struct pollfd){loan->awaited, POLLIN, 0};
}

static void lend(pid_t pid, int connection)
{
    struct process *process = tracer_process(pid);

    if (!process || !process->rank || (process->held && !watcher_park(process)))
        return;
    struct loan *loan = xcalloc(1, sizeof *loan);
    *loan = (struct loan){
        .pid = pid, .pidfd = proc_open(pid), .rank = process->rank, .awaited = dup(connection)};
    LIST_INSERT_HEAD(&loans, loan, list);
    tracer_leave(process);
    if (process->held)
        tracer_release(process);
    tracer_await_leave(pid);
}

void answer_debuggable(const struct question *question)
{
    /* Under Yama a rank has named one ancestor for its tracers, and no later tool descends from it.
     */
    int scope = geteuid() ? yama_scope() : 0;

    NODE_FOREACH (rank) {
        const struct process *process = tracer_process(rank->pid);
        bool can_be_lent = rank->parked || (process && process->rank && watcher_can_park(process));
        if (rank_has_ended(rank) || (rank->end_sent && !can_be_lent))
            continue;
        send_reply(question, rank->number,
                   json_pack("{s:o*}", "reason",
                             scope ? json_sprintf("kernel.yama.ptrace_scope is %d", scope) : NULL));
    }
}

static void take_back(struct loan *loan)
{
    close_descriptor(&loan->awaited);
    while (watcher_is_active() && loan->pidfd >= 0 && !proc_ended(loan->pidfd)) {
        pid_t debugger = tracer_of(loan->pid);
        if (!debugger || debugger == getpid()) {
            watcher_take(loan->rank, loan->pid);
            break;
        }
        if ((loan->awaited = proc_open(debugger)) >= 0)
            return;
        if (tracer_of(loan->pid) == debugger)
            break;
    }
    LIST_REMOVE(loan, list);
    close_descriptor(&loan->pidfd);
    free(loan);
}

static void serve_caller(void)
{
    AUTO_CLOSE int connection = watcher_accept(listener);
    AUTO_WRITER struct writer request = {0}, answer = {0};

    if (connection < 0 || frame_receive(connection, &request) < 0)
        return;
    struct reader reader = reader_of(request.data, request.size);
    if (get_u32(&reader) == WATCHER_LEND) {
        lend((pid_t)get_u32(&reader), connection);
    } else {
        json_auto_t *order = json_loads(get_text(&reader), 0, NULL);
        json_auto_t *events = read_ordered_stacks(order);
        AUTO_FREE char *bytes = json_bytes(events);
        put_text(&answer, bytes);
    }
    frame_send(connection, &answer);
}

void lender_work(int fd)
{
    struct loan *loan;

    if (fd == listener) {
        serve_caller();
        return;
    }
    LIST_FOREACH (loan, &loans, list) {
        if (loan->awaited == fd) {
            take_back(loan);
            return;
        }
    }
}
