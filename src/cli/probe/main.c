/* cti-probe: the cti command's program on each node. It answers the questions of protocol.h until
 * its channel closes. */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/probe/answers.h"
#include "cli/probe/core.h"
#include "cli/probe/lender.h"
#include "cli/probe/motion.h"
#include "cli/probe/watcher.h"
#include "cli/shared/protocol.h"
#include "cli/shared/signals.h"
#include "common/clock.h"
#include "common/spawn.h"

static void answer_watch(const struct question *question)
{
    lender_start();
    watcher_begin(question);
}

static void answer_leave(const struct question *question)
{
    (void)question;
    watcher_end();
}

static const struct {
    const char *name;
    void (*answer)(const struct question *question);
} answers[] = {
    {ASK_STACKS, answer_stacks}, {ASK_NAMES, answer_names},
    {ASK_USAGE, answer_usage},   {ASK_EXEC, answer_exec},
    {ASK_WATCH, answer_watch},   {ASK_RESUME, watcher_resume},
    {ASK_LEAVE, answer_leave},   {ASK_MOTION, answer_motion},
    {ASK_CORE, answer_core},     {ASK_DEBUGGABLE, answer_debuggable},
};

/* Returns false once the command has gone. */
static bool answer_question(void)
{
    AUTO_FREE cti_question_t *raw = cti_be_readQuestion();

    if (!raw)
        return false;
    struct question question = {.raw = raw, .body = json_loadb(raw->data, raw->size, 0, NULL)};
    rangeset_parse(&question.ranks, raw->ranks);
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        if (text_is(question.body, "ask", answers[i].name))
            answers[i].answer(&question);
    watcher_work(); /* so that the news of a rank that ended meanwhile comes before the finish */
    cti_be_finishAnswer(raw);
    rangeset_clear(&question.ranks);
    json_decref(question.body);
    return true;
}

/* Waits for something to do, and does it. Returns false when it is time to end. */
static bool serve(int channel)
{
    enum {
        CHANNEL,
        TRACER,
        FIXED
    };
    const int fixed[FIXED] = {channel, tracer_descriptor()};
    double deadline = watcher_work();
    AUTO_FREE struct pollfd *fds = NULL;
    size_t count = 0;

    for (size_t i = 0; i < FIXED; i++)
        *APPEND(fds, count) = (struct pollfd){fixed[i], POLLIN, 0};
    lender_list_descriptors(&fds, &count);
    size_t lender_end = count;
    NODE_FOREACH (rank)
        if (watcher_is_blind_to(rank))
            *APPEND(fds, count) = (struct pollfd){rank->pidfd, POLLIN, 0};

    poll(fds, count, milliseconds_until(deadline));
    if (fds[TRACER].revents)
        tracer_collect();
    for (size_t i = FIXED; i < lender_end; i++)
        if (fds[i].revents)
            lender_work(fds[i].fd);
    return !fds[CHANNEL].revents || answer_question();
}

int main(void)
{
    int channel = cti_be_getChannelDescriptor();

    block_node_signals();
    spawn_raise_descriptor_limit();
    if (channel < 0 || node_load() < 0) {
        fputs("cti-probe: this is part of the cti command, which starts it on a job's nodes\n",
              stderr);
        return EXIT_FAILURE;
    }
    tracer_start(&watcher_hooks);
    while (serve(channel))
        continue;
    watcher_end();
    return EXIT_SUCCESS;
}
