#include "daemon/ranks.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "common/proc.h"
#include "common/task.h"
#include "daemon/barrier.h"
#include "daemon/discover.h"

struct rank **ranks;
size_t rank_count;
uint32_t job_size;

static size_t living;

/* Where the rank is, or belongs. */
static size_t position_of(uint32_t number)
{
    size_t low = 0, high = rank_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranks[middle]->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct rank *rank_find(uint32_t number)
{
    size_t at = position_of(number);
    return at < rank_count && ranks[at]->number == number ? ranks[at] : NULL;
}

struct rangeset ranks_numbers(void)
{
    struct rangeset numbers = {0};
    for (size_t i = 0; i < rank_count; i++)
        rangeset_add(&numbers, ranks[i]->number);
    return numbers;
}

bool ranks_all_ended(void)
{
    return living == 0;
}

static void note_ended(struct rank *rank)
{
    barrier_rank_ended(rank);
    if (ranks_all_ended()) {
        AUTO_RANGESET struct rangeset numbers = ranks_numbers();
        notify(fold_text(NOTICE_RANKS_ENDED, 0, ""), &numbers);
    }
}

static void on_ended(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct rank *rank = context;

    watch_end(&rank->alive);
    living--;
    note_ended(rank);
}

struct rank *rank_add(uint32_t number, pid_t first)
{
    struct rank *rank = rank_find(number);
    if (rank)
        return rank;

    size_t at = position_of(number);
    rank = xcalloc(1, sizeof *rank);
    *rank = (struct rank){.number = number, .first = first, .pidfd = -1};
    ranks = xgrow(ranks, rank_count, sizeof(struct rank *));
    memmove(ranks + at + 1, ranks + at, (rank_count++ - at) * sizeof(struct rank *));
    ranks[at] = rank;
    rank_set_program(rank, first);

    int pidfd = proc_open(first);
    if (pidfd >= 0) {
        rank->alive = watch_descriptor(pidfd, on_ended, rank);
        living++;
    } else if (errno == EMFILE || errno == ENFILE) {
        barrier_lacks_descriptors();
    } else {
        note_ended(rank);
    }
    return rank;
}

void ranks_add_listed(struct reader *reader)
{
    while (reader_has_more(reader)) {
        uint32_t number = get_u32(reader);
        rank_add(number, (pid_t)get_u32(reader));
    }
}

void rank_set_program(struct rank *rank, pid_t pid)
{
    if (pid == rank->pid)
        return;
    close_descriptor(&rank->pidfd);
    rank->pid = pid;
    rank->pidfd = pid == rank->first ? -1 : proc_open(pid);
}

void ranks_put(struct writer *writer, bool inner)
{
    put_u32(writer, (uint32_t)rank_count);
    for (size_t i = 0; i < rank_count; i++) {
        put_u32(writer, ranks[i]->number);
        put_u32(writer, (uint32_t)(inner ? proc_inner_pid(ranks[i]->pid) : ranks[i]->pid));
    }
}

static int signal_first(const struct rank *rank, int signal)
{
    return rank->alive ? proc_signal(event_get_fd(rank->alive), signal) : 0;
}

/* bash with a trap on EXIT catches every fatal signal, and then dies of it. */
static bool traps(pid_t script, int signal)
{
    struct proc_status status;

    return proc_status(script, &status) == 0 && status.caught & SIGNAL_BIT(signal) &&
           !(status.caught & SIGNAL_BIT(SIGSYS));
}

/* A script would die of a signal that is meant for its program, so it gets only those that it has
 * asked for. Once the program has ended, the script stands for the rank. */
static int signal_program(const struct rank *rank, int signal)
{
    pid_t pid = node.job.hold == CTI_HOLD_FIRST_PROCESS ? discover_program(rank) : rank->pid;
    AUTO_CLOSE int found = pid == rank->pid ? -1 : proc_open(pid);
    int program = pid == rank->pid ? rank->pidfd : found;

    if (proc_ended(program))
        return signal_first(rank, signal);
    if (traps(rank->first, signal))
        signal_first(rank, signal);
    return proc_signal(program, signal);
}

/* The ranks' descendants. A launcher that finds a job's processes by their parents loses these
 * once the rank has died, and then waits for ever for them to close the job's output. */
struct offspring {
    int *pidfds;
    size_t count;
};

static void offspring_clear(struct offspring *offspring)
{
    for (size_t i = 0; i < offspring->count; i++)
        close_descriptor(&offspring->pidfds[i]);
    free(offspring->pidfds);
}

/* A process that has been sent SIGSTOP completes no fork, so none of its children is missed. */
static void stop_family(int pidfd, pid_t pid, struct offspring *offspring)
{
    if (proc_ended(pidfd) || proc_signal(pidfd, SIGSTOP) < 0)
        return;
    AUTO_PIDS struct pid_list children = proc_children(pid);
    for (size_t i = 0; i < children.count; i++) {
        int child = proc_open(children.pids[i]);
        if (child >= 0) {
            *APPEND(offspring->pidfds, offspring->count) = child;
            stop_family(child, children.pids[i], offspring);
        }
    }
}

/* These two take NULL for all ranks. */
static void stop_whole_ranks(const struct rangeset *chosen, struct offspring *offspring)
{
    for (size_t i = 0; i < rank_count; i++) {
        if (chosen && !rangeset_contains(chosen, ranks[i]->number))
            continue;
        if (ranks[i]->alive)
            stop_family(event_get_fd(ranks[i]->alive), ranks[i]->first, offspring);
        else
            stop_family(ranks[i]->pidfd, ranks[i]->pid, offspring);
    }
}

static void signal_whole_ranks(const struct rangeset *chosen, int signal,
                               const struct offspring *offspring)
{
    for (size_t i = 0; i < rank_count; i++) {
        if (chosen && !rangeset_contains(chosen, ranks[i]->number))
            continue;
        signal_first(ranks[i], signal);
        if (ranks[i]->pidfd >= 0)
            proc_signal(ranks[i]->pidfd, signal);
    }
    for (size_t i = 0; i < offspring->count; i++)
        proc_signal(offspring->pidfds[i], signal);
}

static bool await_process(int pidfd, double deadline)
{
    return proc_ended(pidfd) || task_await_readable(pidfd, deadline);
}

static bool await_ranks(const struct offspring *offspring, double deadline)
{
    if (!AWAIT(ranks_all_ended(), deadline))
        return false;
    for (size_t i = 0; i < rank_count; i++)
        if (!await_process(ranks[i]->pidfd, deadline))
            return false;
    for (size_t i = 0; i < offspring->count; i++)
        if (!await_process(offspring->pidfds[i], deadline))
            return false;
    return true;
}

int ranks_end(double grace)
{
    AUTO(offspring_clear) struct offspring offspring = {0};

    barrier_abandon();
    /* A held rank has nothing to save, and must not be continued. */
    if (!barrier_is_closed()) {
        stop_whole_ranks(NULL, &offspring);
        signal_whole_ranks(NULL, SIGTERM, &offspring);
        signal_whole_ranks(NULL, SIGCONT, &offspring);
        if (await_ranks(&offspring, now() + grace))
            return 0;
    }
    stop_whole_ranks(NULL, &offspring);
    signal_whole_ranks(NULL, SIGKILL, &offspring);
    if (!await_ranks(&offspring, now() + RANK_KILL_SECONDS))
        return await_failure("ranks are still there %d s after SIGKILL", RANK_KILL_SECONDS);
    return 0;
}

int handle_signal(struct work *work)
{
    int signal = (int)get_u32(&work->body), result = 0;
    AUTO_RANGESET struct rangeset chosen = {0};

    get_set(&work->body, &chosen);
    discover_programs();
    /* A script would otherwise go on to its next command. The loop below finds any refusal. */
    if (signal == SIGKILL) {
        AUTO(offspring_clear) struct offspring offspring = {0};
        stop_whole_ranks(&chosen, &offspring);
        signal_whole_ranks(&chosen, SIGKILL, &offspring);
    }
    for (size_t i = 0; i < rank_count; i++) {
        const struct rank *rank = ranks[i];
        if (!rangeset_contains(&chosen, rank->number) || (signal == SIGCONT && rank->stopped))
            continue;
        if (signal_program(rank, signal) < 0 && errno != ESRCH)
            result = failure("cannot signal rank %u: %m", rank->number);
    }
    return result;
}
