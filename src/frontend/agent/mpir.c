#include "frontend/agent/mpir.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "common/log.h"
#include "common/proc.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/placement.h"
#include "frontend/agent/tracee.h"
#include "frontend/elf/symbols.h"

enum {
    STOPS = MPIR_SPAWNED + 1,
    DETACH_SECONDS = 10
};

/* A launcher program that some of the tracees run. */
struct image {
    struct image *next;
    struct elf_symbols *symbols;
    uint64_t base;
    struct breakpoint breakpoints[STOPS];
};

struct thread {
    LIST_ENTRY(thread) list;
    struct child *child;
    struct image *image; /* NULL in a wrapper */
    bool vanished;       /* as a thread does when it execs, with no word of its end */
    double stopped_at;   /* by someone else's signal; 0 if it is not */
};

struct mpir {
    struct job *job;
    const char *early_function;
    LIST_HEAD(, thread) threads;
    struct image *images;
    struct thread *current; /* the one at a stop */
    enum mpir_stop stop;
    bool detaching, breakpoint_disabled;
    bool (*is_wanted)(pid_t, void *);
    void *context;
};

/* MPIR_PROCDESC */
struct table_entry {
    uint64_t host, executable;
    int32_t pid;
};

static int seize(pid_t pid, void *context)
{
    (void)context;
    long options =
        PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;

    if (ptrace(PTRACE_SEIZE, pid, 0, options) == 0)
        return 0;
    errno = EPERM;
    return failure("cannot trace the launcher, which is how its ranks are found; ptrace is "
                   "forbidden here (kernel.yama.ptrace_scope above 1), or the tool runs under a "
                   "tracer that follows forks");
}

static void add_thread(struct mpir *mpir, pid_t tid, struct image *image)
{
    struct thread *thread = xcalloc(1, sizeof *thread);

    thread->child = child_watch(tid);
    thread->image = image;
    LIST_INSERT_HEAD(&mpir->threads, thread, list);
}

static void remove_thread(struct thread *thread)
{
    LIST_REMOVE(thread, list);
    child_release(thread->child);
    free(thread);
}

struct mpir *mpir_start(struct job *job, struct launch *launch, const char *early_function)
{
    launch->before_exec = seize;
    int result = launcher_start(job, launch);
    if (!job->launcher)
        return NULL;

    struct mpir *mpir = xcalloc(1, sizeof *mpir);
    mpir->job = job;
    mpir->early_function = early_function;
    add_thread(mpir, job->launcher->child->pid, NULL);
    if (result < 0)
        mpir_finish(&mpir);
    return mpir;
}

void mpir_only_watch(struct mpir *mpir, bool (*is_wanted)(pid_t, void *), void *context)
{
    mpir->is_wanted = is_wanted;
    mpir->context = context;
}

static uint64_t address_of(const struct image *image, const char *symbol)
{
    uint64_t address = symbol ? elf_symbols_address(image->symbols, symbol) : 0;
    return address ? image->base + address : 0;
}

/* If the process has just become a launcher, tells it that it is debugged and sets our traps. */
static struct image *arm(struct mpir *mpir, pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/exe", pid);
    struct elf_symbols *symbols = elf_symbols_open(path);

    if (!symbols || !elf_symbols_address(symbols, "MPIR_Breakpoint") ||
        !elf_symbols_address(symbols, "MPIR_being_debugged")) {
        elf_symbols_close(symbols);
        return NULL;
    }
    struct image *image = xcalloc(1, sizeof *image);
    *image =
        (struct image){.next = mpir->images,
                       .symbols = symbols,
                       .base = proc_auxiliary_value(pid, AT_ENTRY) - elf_symbols_entry(symbols)};
    mpir->images = image;
    tracee_write(pid, address_of(image, "MPIR_being_debugged"), &(int32_t){1}, sizeof(int32_t));
    breakpoint_set(&image->breakpoints[MPIR_EARLY], pid, address_of(image, mpir->early_function));
    breakpoint_set(&image->breakpoints[MPIR_SPAWNED], pid, address_of(image, "MPIR_Breakpoint"));
    if (mpir->breakpoint_disabled)
        breakpoint_leave_return(&image->breakpoints[MPIR_SPAWNED]);
    return image;
}

/* The stop that a SIGTRAP stands for, or -1 if it is not ours. */
static int take_trap(struct thread *thread)
{
    for (int stop = 0; thread->image && stop < STOPS; stop++)
        if (breakpoint_take(&thread->image->breakpoints[stop], thread->child->pid))
            return stop;
    return -1;
}

static void let_go(struct thread *thread, int signal)
{
    for (int stop = 0; thread->image && stop < STOPS; stop++)
        breakpoint_remove(&thread->image->breakpoints[stop], thread->child->pid);
    ptrace(PTRACE_DETACH, thread->child->pid, 0, (long)signal);
    remove_thread(thread);
}

/* Deals with a thread's stop. Returns the stop of ours at which it stays, or -1. */
static int handle_stop(struct mpir *mpir, struct thread *thread)
{
    pid_t tid = thread->child->pid;
    int event = thread->child->stop >> 16, signal = WSTOPSIG(thread->child->stop), stop = -1;
    unsigned long born;

    thread->child->stop = 0;
    thread->stopped_at = event == PTRACE_EVENT_STOP && signal != SIGTRAP ? now() : 0;
    if (event == PTRACE_EVENT_EXEC && mpir->is_wanted)
        stop = mpir->is_wanted(tid, mpir->context) ? MPIR_EXECUTED : -1;
    else if (event == PTRACE_EVENT_EXEC)
        thread->image = mpir->detaching ? NULL : arm(mpir, tid);
    else if (event && event != PTRACE_EVENT_STOP && ptrace(PTRACE_GETEVENTMSG, tid, 0, &born) == 0)
        add_thread(mpir, (pid_t)born, thread->image);
    else if (!event && signal == SIGTRAP)
        stop = take_trap(thread);

    int passed = event || stop >= 0 ? 0 : signal;
    /* A trap that is still to be delivered would kill the launcher once we are gone. */
    if (mpir->detaching && !tracee_trap_pending(tid))
        let_go(thread, passed);
    else if (stop >= 0 && !mpir->detaching)
        return stop;
    else if (thread->stopped_at && !mpir->detaching)
        ptrace(PTRACE_LISTEN, tid, 0, 0);
    else
        ptrace(PTRACE_CONT, tid, 0, (long)passed);
    return -1;
}

static struct thread *needs_attention(const struct mpir *mpir)
{
    struct thread *thread;
    LIST_FOREACH (thread, &mpir->threads, list)
        if (thread->child->stop || thread->child->ended || thread->vanished)
            return thread;
    return NULL;
}

void mpir_resume(struct mpir *mpir)
{
    const struct thread *thread = mpir->current;

    if (!thread)
        return;
    if (thread->image)
        breakpoint_remove(&thread->image->breakpoints[mpir->stop], thread->child->pid);
    ptrace(PTRACE_CONT, thread->child->pid, 0, 0);
    mpir->current = NULL;
}

/* A launcher may wait in a queue for any time, but one that is stopped is getting nowhere. */
static double sooner_if_stopped(const struct mpir *mpir, double deadline)
{
    const struct thread *thread;

    LIST_FOREACH (thread, &mpir->threads, list)
        if (thread->stopped_at && thread->stopped_at + mpir->job->start_seconds < deadline)
            deadline = thread->stopped_at + mpir->job->start_seconds;
    return deadline;
}

int mpir_run(struct mpir *mpir, double deadline)
{
    const struct launcher *launcher = mpir->job->launcher;
    struct thread *thread = NULL;

    mpir_resume(mpir);
    while (AWAIT(launcher->child->ended || (thread = needs_attention(mpir)),
                 sooner_if_stopped(mpir, deadline))) {
        if (launcher->child->ended)
            return failure("%s ended with status %d before the ranks had started", launcher->name,
                           shell_status(launcher->child->status));
        if (thread->child->ended) {
            remove_thread(thread);
            continue;
        }
        int stop = handle_stop(mpir, thread);
        if (stop >= 0) {
            log_debug("the launcher is at stop %d", stop);
            mpir->current = thread;
            mpir->stop = stop;
            return stop;
        }
    }
    if (sooner_if_stopped(mpir, deadline) < deadline)
        return await_failure("%s has been stopped by a signal for %g s", launcher->name,
                             mpir->job->start_seconds);
    return await_failure("%s has not started the ranks within %g s; raise CTI_START_TIMEOUT if it "
                         "is only slow",
                         launcher->name, mpir->job->start_seconds);
}

static int read_symbol(const struct mpir *mpir, const char *symbol, void *value, size_t size)
{
    uint64_t address = address_of(mpir->current->image, symbol);

    if (!address || tracee_read(mpir->current->child->pid, address, value, size) < 0)
        return failure("cannot read %s in %s", symbol, mpir->job->launcher->name);
    return 0;
}

char *mpir_text(const struct mpir *mpir, const char *symbol)
{
    uint64_t address;

    if (read_symbol(mpir, symbol, &address, sizeof address) < 0)
        return NULL;
    return tracee_text(mpir->current->child->pid, address);
}

char **mpir_environment(const struct mpir *mpir)
{
    pid_t pid = mpir->current->child->pid;
    uint64_t list, entry;
    char **env = NULL;

    if (read_symbol(mpir, "environ", &list, sizeof list) < 0)
        return NULL;
    for (; tracee_read(pid, list, &entry, sizeof entry) == 0 && entry; list += sizeof entry) {
        AUTO_FREE char *text = tracee_text(pid, entry);
        if (text)
            strv_add(&env, text);
    }
    return env;
}

int mpir_read_table(const struct mpir *mpir, struct job *job)
{
    pid_t pid = mpir->current->child->pid;
    uint64_t address;
    uint32_t count;

    if (read_symbol(mpir, "MPIR_proctable_size", &count, sizeof count) < 0 ||
        read_symbol(mpir, "MPIR_proctable", &address, sizeof address) < 0 ||
        placement_grow(job, count) < 0)
        return -1;
    AUTO_FREE struct table_entry *table = xcalloc(count, sizeof *table);
    if (!count || tracee_read(pid, address, table, count * sizeof *table) < 0)
        return failure("%s has listed no ranks", job->launcher->name);

    struct node *node = NULL;
    for (uint32_t rank = 0; rank < count; rank++) {
        if (!table[rank].host)
            return failure("%s could not start rank %u", job->launcher->name, rank);
        if (!node || table[rank].host != table[rank - 1].host) {
            AUTO_FREE char *host = tracee_text(pid, table[rank].host);
            if (!host)
                return -1;
            node = tree_expect(job->tree, host);
        }
        if (placement_set(job, rank, node, table[rank].pid) < 0)
            return -1;
    }
    return 0;
}

void mpir_disable_breakpoint(struct mpir *mpir)
{
    mpir->breakpoint_disabled = true;
}

void mpir_finish(struct mpir **finished)
{
    struct mpir *mpir = *finished;
    struct thread *thread;

    if (!mpir)
        return;
    KEEP_FAILURE;
    UNCANCELLABLE;
    double deadline = now() + DETACH_SECONDS;

    mpir->detaching = true;
    if (mpir->current)
        let_go(mpir->current, 0);
    LIST_FOREACH (thread, &mpir->threads, list)
        if (!thread->child->stop && ptrace(PTRACE_INTERRUPT, thread->child->pid, 0, 0) < 0)
            thread->vanished = true;
    while (AWAIT(LIST_EMPTY(&mpir->threads) || (thread = needs_attention(mpir)), deadline) &&
           !LIST_EMPTY(&mpir->threads)) {
        if (thread->child->ended || thread->vanished)
            remove_thread(thread);
        else
            handle_stop(mpir, thread);
    }
    for (struct thread *next = LIST_FIRST(&mpir->threads); (thread = next);) {
        next = LIST_NEXT(thread, list);
        remove_thread(thread);
    }
    while (mpir->images) {
        AUTO_FREE struct image *image = mpir->images;
        mpir->images = image->next;
        elf_symbols_close(image->symbols);
    }
    free(mpir);
    *finished = NULL;
}
