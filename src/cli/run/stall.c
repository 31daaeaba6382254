#include "cli/run/stall.h"

#include "cli/ask.h"
#include "common/clock.h"

/* How often to look within the limit, and the bounds on the time between looks. */
static const double looks_per_stall = 10, least_look_seconds = 0.05, most_look_seconds = 10;

/* A node that does not answer may be working, and a job with all ranks stopped is suspended. */
static bool is_still(const struct job *job, const struct rangeset *ended)
{
    json_auto_t *replies = probe_ask(job, NULL, json_pack("{s:s}", "ask", ASK_MOTION), ASK_SECONDS);

    JSON_FOREACH (reply, replies) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(reply);
        if (flag_of(reply, "absent"))
            rangeset_subtract(&ranks, ended);
        if (ranks.count && !flag_of(reply, "waiting"))
            return false;
    }
    JSON_FOREACH (reply, replies)
        if (flag_of(reply, "waiting"))
            return true;
    return false;
}

double stall_look(struct stall *stall, const struct job *job, const struct rangeset *ended,
                  double limit)
{
    double asked = now(), pause = earlier(limit / looks_per_stall, most_look_seconds);

    if (!is_still(job, ended))
        stall->last_motion = now();
    pause = pause < least_look_seconds ? least_look_seconds : pause;
    stall->next_look = earlier(now() + pause, stall->last_motion + (limit < pause ? pause : limit));
    return asked - stall->last_motion;
}
