/* Most system calls go on by themselves after a stop. A few, such as epoll_wait, fail with EINTR,
 * and under a tracer even a signal that is ignored is a stop. We start these again. That renews
 * their time-out, and the kernel does not tell how much was left, so this also sees to it that no
 * time-out is put off again and again.
 *
 * On aarch64 the kernel is done with such a call by the time of the stop. There we set the thread
 * back to the instruction ourselves, and leave it the error wherever a handler may have run. */
#ifndef CTI_PROBE_WAITS_H
#define CTI_PROBE_WAITS_H

#include "cli/probe/tracer.h"

/* For a thread that we are about to ask to stop. */
void wait_expect_stop(const struct thread *thread);

/* For a thread that has stopped for a signal or at our request. */
void wait_resume(struct thread *thread);

/* Whether the thread is to stop at system calls, each of which goes to wait_follow. */
bool wait_is_followed(pid_t tid);
void wait_follow(struct thread *thread);
void wait_stop_following(pid_t tid);

/* Takes a snapshot with no stop, if the thread still sleeps in a call that we started again. */
bool wait_snapshot(struct snapshot *snapshot, pid_t tid);

void wait_forget(pid_t tid);

#endif
