#include "common/task.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <ucontext.h>
#include <unistd.h>

#include "common/memory.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#else
#define __sanitizer_start_switch_fiber(save, bottom, size) (void)(save) // NOLINT
#define __sanitizer_finish_switch_fiber(save, bottom, size) (void)0     // NOLINT
#define __asan_unpoison_memory_region(address, size) (void)0            // NOLINT
#define __lsan_register_root_region(address, size) (void)0              // NOLINT
#define __lsan_unregister_root_region(address, size) (void)0            // NOLINT
#endif

enum {
    STACK_SIZE = 512 << 10,
    GUARD_SIZE = 64 << 10,
    SPARE_STACKS = 8,
    KEPT_MEMORY = 8 << 20
};

struct task {
    TAILQ_ENTRY(task) list;
    ucontext_t context;
    const void *stack;
    size_t stack_size;
    void (*function)(void *);
    void *argument;
    double deadline;
    const bool *cancel;
    bool finished;
    char error[ERROR_SIZE];
};

static TAILQ_HEAD(, task) tasks = TAILQ_HEAD_INITIALIZER(tasks);
static struct task scheduler, *running;
static char *spare_stacks[SPARE_STACKS];
static size_t spare_count;
static struct event_base *base;
static bool moved; /* a task has done something that another may be waiting for */

struct event_base *loop_base(void)
{
    if (!base && !(base = event_base_new()))
        abort();
    return base;
}

/* Not swapcontext, which AddressSanitizer intercepts and then cannot follow. */
static void switch_to(struct task *from, struct task *to)
{
    volatile bool returned = false;
    void *saved = NULL;

    getcontext(&from->context);
    if (!returned) {
        returned = true;
        __sanitizer_start_switch_fiber(from->finished ? NULL : &saved, to->stack, to->stack_size);
        setcontext(&to->context);
    }
    __sanitizer_finish_switch_fiber(saved, NULL, NULL);
}

static void task_main(void)
{
    __sanitizer_finish_switch_fiber(NULL, &scheduler.stack, &scheduler.stack_size);
    running->function(running->argument);
    running->finished = moved = true;
    switch_to(running, &scheduler);
}

static void prepare_context(ucontext_t *context, char *stack)
{
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    makecontext(context, task_main, 0);
}

static char *take_stack(void)
{
    if (spare_count)
        return spare_stacks[--spare_count];

    char *memory = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

    if (memory == MAP_FAILED || mprotect(memory, GUARD_SIZE, PROT_NONE) < 0)
        abort();
    return memory + GUARD_SIZE;
}

void task_start(void (*function)(void *), void *context)
{
    struct task *task = xcalloc(1, sizeof *task);
    char *stack = take_stack();

    task->stack = stack;
    task->stack_size = STACK_SIZE;
    task->function = function;
    task->argument = context;
    __lsan_register_root_region(task->stack, STACK_SIZE);
    prepare_context(&task->context, stack);
    TAILQ_INSERT_TAIL(&tasks, task, list);
    moved = true;
}

static void task_destroy(struct task *task)
{
    TAILQ_REMOVE(&tasks, task, list);
    __lsan_unregister_root_region(task->stack, STACK_SIZE);
    __asan_unpoison_memory_region(task->stack, STACK_SIZE);
    if (spare_count < SPARE_STACKS)
        spare_stacks[spare_count++] = (char *)task->stack;
    else
        munmap((char *)task->stack - GUARD_SIZE, GUARD_SIZE + STACK_SIZE);
    free(task);
}

/* Gives every task a turn, oldest first. Returns the nearest deadline. */
static double run_tasks(void)
{
    double nearest = NEVER;

    for (struct task *task = TAILQ_FIRST(&tasks), *next; task; task = next) {
        running = task;
        error_redirect(task->error);
        switch_to(&scheduler, task);
        error_redirect(NULL);
        running = NULL;
        next = TAILQ_NEXT(task, list);
        if (task->finished)
            task_destroy(task);
        else if (task->deadline < nearest)
            nearest = task->deadline;
    }
    return nearest;
}

static void note_event(evutil_socket_t fd, short what, void *flag)
{
    (void)fd, (void)what;
    if (flag)
        *(bool *)flag = true;
}

struct main_task {
    void (*function)(void *);
    void *context;
    bool returned;
};

static void run_main(void *context)
{
    struct main_task *main_task = context;
    main_task->function(main_task->context);
    main_task->returned = true;
}

void loop_run(void (*main)(void *), void *context)
{
    static const double LONGEST_SLEEP = 86400;
    struct main_task main_task = {.function = main, .context = context};
    struct event *alarm = evtimer_new(loop_base(), note_event, NULL);

    /* Or malloc gives each chunk of a transfer back to the kernel, and the next faults it in again.
     */
    mallopt(M_MMAP_THRESHOLD, KEPT_MEMORY / 4);
    mallopt(M_TRIM_THRESHOLD, KEPT_MEMORY);
    task_start(run_main, &main_task);
    for (;;) {
        moved = false;
        double sleep = run_tasks() - now();
        if (main_task.returned)
            break;
        if (moved || sleep <= 0) {
            event_base_loop(base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
            continue;
        }
        long microseconds = (long)((sleep < LONGEST_SLEEP ? sleep : LONGEST_SLEEP) * 1e6) + 1;
        evtimer_add(alarm, (&(struct timeval){microseconds / 1000000, microseconds % 1000000}));
        event_base_loop(base, EVLOOP_ONCE);
    }
    event_free(alarm);
}

bool task_pause(double deadline, bool moved_on)
{
    if (task_cancelled() || now() >= deadline)
        return false;
    moved |= moved_on;
    running->deadline = deadline;
    switch_to(running, &scheduler);
    return true;
}

void task_moved_on(void)
{
    moved = true;
}

const bool *task_cancel_by(const bool *flag)
{
    const bool *previous = running->cancel;
    running->cancel = flag;
    return previous;
}

void task_restore_cancel(const bool **kept)
{
    task_cancel_by(*kept);
}

bool task_cancelled(void)
{
    return running && running->cancel && *running->cancel;
}

bool task_await_descriptor(int fd, short events, double deadline)
{
    bool ready = false;
    struct event *event = event_new(loop_base(), fd, events, note_event, &ready);

    event_add(event, NULL);
    AWAIT(ready, deadline);
    event_free(event);
    return ready;
}

bool task_await_readable(int fd, double deadline)
{
    return task_await_descriptor(fd, EV_READ, deadline);
}

bool task_pace(double *pause, double longest, double deadline)
{
    if (now() >= deadline)
        return false;
    *pause = *pause > 0 ? 1.5 * *pause : 0.005;
    if (*pause > longest)
        *pause = longest;
    AWAIT(false, now() + *pause < deadline ? now() + *pause : deadline);
    return !task_cancelled();
}

struct offload {
    int (*work)(void *);
    void *context;
    char *error;
    int result, done;
};

static void *run_offload(void *context)
{
    struct offload *offload = context;

    error_redirect(offload->error);
    offload->result = offload->work(offload->context);
    eventfd_write(offload->done, 1);
    return NULL;
}

int task_offload(int (*work)(void *), void *context)
{
    AUTO_CLOSE int done = eventfd(0, EFD_CLOEXEC);
    struct offload offload = {work, context, running->error, -1, done};
    pthread_t thread;

    if (done < 0)
        return failure("cannot make a descriptor: %m");
    int cause = pthread_create(&thread, NULL, run_offload, &offload);
    if (cause)
        return failure("cannot start a thread: %s; check `ulimit -u`", strerror(cause));

    UNCANCELLABLE;
    task_await_readable(done, NEVER);
    pthread_join(thread, NULL);
    return offload.result;
}

struct event *watch_descriptor(int fd, event_callback_fn callback, void *context)
{
    struct event *watch = event_new(loop_base(), fd, EV_READ | EV_PERSIST, callback, context);
    if (!watch || event_add(watch, NULL) < 0)
        abort();
    return watch;
}

void watch_end(struct event **watch)
{
    if (!*watch)
        return;
    int fd = event_get_fd(*watch);
    event_free(*watch);
    close(fd);
    *watch = NULL;
}

void watch_signal(int signal, event_callback_fn callback, void *context)
{
    struct event *watch = evsignal_new(loop_base(), signal, callback, context);
    if (!watch || event_add(watch, NULL) < 0)
        abort();
}
