/* The event loop, and tasks: functions that run on it, each on a stack of its own, and read like
 * blocking code.
 *
 * One thread runs everything, and a task gives way only in AWAIT, so nothing needs a lock. A task
 * waits for a condition and not for a wake-up: the loop tests the condition again after everything
 * that happens. A change can therefore never be missed, and a callback has only to record it. */
#ifndef CTI_TASK_H
#define CTI_TASK_H

#include <event2/event.h>
#include <stdbool.h>

#include "common/clock.h"
#include "common/error.h"

struct event_base *loop_base(void);

/* Runs MAIN as a task, and returns when it has. */
void loop_run(void (*main)(void *), void *context);

void task_start(void (*function)(void *), void *context);

/* Gives way until CONDITION holds. False if the deadline came first or the task was cancelled. */
#define AWAIT(condition, deadline)                                                      \
    __extension__({                                                                     \
        const double await_deadline = (deadline);                                       \
        bool await_met, await_paused = false;                                           \
        while (!(await_met = (condition)) && task_pause(await_deadline, !await_paused)) \
            await_paused = true;                                                        \
        task_moved_on();                                                                \
        await_met;                                                                      \
    })
bool task_pause(double deadline, bool moved_on);
void task_moved_on(void);

/* The failure of an AWAIT: "cancelled" if it was, else the message. */
#define await_failure(...) (task_cancelled() ? failure("cancelled") : failure(__VA_ARGS__))

/* The running task counts as cancelled while *FLAG is true; with NULL, never. Returns the flag that
 * was in force. */
const bool *task_cancel_by(const bool *flag);
bool task_cancelled(void);

/* For the rest of the scope, waits run to their end. */
#define UNCANCELLABLE AUTO(task_restore_cancel) const bool *kept_cancel = task_cancel_by(NULL)
void task_restore_cancel(const bool **kept);

/* For what another task or thread is sure to bring about: no deadline, and no cancelling. */
#define AWAIT_SURELY(condition)        \
    do {                               \
        UNCANCELLABLE;                 \
        (void)AWAIT(condition, NEVER); \
    } while (0)

bool task_await_readable(int fd, double deadline);
bool task_await_descriptor(int fd, short events, double deadline); /* EV_READ, EV_WRITE or both */

/* Paces a loop that asks about something which gives no event. *PAUSE starts at 0 and grows to
 * LONGEST. False once the deadline has passed or the task was cancelled. */
bool task_pace(double *pause, double longest, double deadline);

/* Runs slow work on a thread while the loop goes on, and returns its result. WORK may record a
 * failure, and must touch nothing that other tasks do. */
int task_offload(int (*work)(void *), void *context);

/* Calls back each time that FD is readable, until watch_end, which takes NULL and closes FD. */
struct event *watch_descriptor(int fd, event_callback_fn callback, void *context);
void watch_end(struct event **watch);

/* Calls back for a signal, for the rest of the process's life. */
void watch_signal(int signal, event_callback_fn callback, void *context);

#endif
