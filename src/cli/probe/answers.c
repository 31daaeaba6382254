#include "cli/probe/answers.h"

#include <string.h>
#include <unistd.h>

#include "cli/probe/family.h"
#include "cli/probe/motion.h"
#include "cli/probe/watcher.h"
#include "cli/shared/loan.h"
#include "cli/shared/procfs.h"
#include "cli/shared/protocol.h"
#include "common/strv.h"

json_t *read_ordered_stacks(const json_t *order)
{
    AUTO_SURVEY struct survey survey = {
        .style = {.threads = flag_of(order, "threads"), .full = flag_of(order, "full")}};
    json_t *events = json_array();

    JSON_FOREACH (process, json_object_get(order, "processes"))
        survey_add_process(&survey, (int)number_of(process, "rank"),
                           (pid_t)number_of(process, "pid"), flag_of(process, "child"));
    if (flag_of(order, "motion"))
        motion_sample(&survey);
    else
        survey_read(&survey);
    for (size_t i = 0; i < survey.count; i++) {
        const struct specimen *specimen = &survey.specimens[i];
        if (flag_of(order, "final") && watcher_check_handler(specimen, HANDLER_GLIMPSE_SECONDS))
            continue;
        if ((specimen->stack || specimen->refusal) && (specimen->is_main || survey.style.threads))
            json_array_append_new(events,
                                  json_pack("{s:i, s:o}", "rank", specimen->rank, "event",
                                            specimen->stack ? json_incref(specimen->stack)
                                                            : missing_event(specimen->refusal)));
    }
    return events;
}

/* If TRACER is the watcher of a `cti run`, it reads the stacks for us. */
static json_t *ask_tracer(pid_t tracer, const json_t *order)
{
    AUTO_WRITER struct writer request = {0}, answer = {0};
    AUTO_FREE char *bytes = json_bytes(order);

    put_u32(&request, WATCHER_STACKS);
    put_text(&request, bytes);
    AUTO_CLOSE int connection = watcher_call(tracer, &request, &answer);
    struct reader reader = reader_of(answer.data, answer.size);
    return connection < 0 ? NULL : json_loads(get_text(&reader), 0, NULL);
}

/* Adds the rank's processes to ORDERS, which has one for each tracer. */
static void order_rank(json_t *orders, const struct question *question, const struct rank *rank)
{
    AUTO_PIDS struct pid_list family = family_of(rank);
    AUTO_PIDS struct pid_list shown = processes_to_show(&family);

    for (size_t i = 0; i < shown.count; i++) {
        pid_t pid = shown.pids[i];
        AUTO_FREE char *tracer = xformat("%d", tracer_process(pid) ? 0 : tracer_of(pid));
        if (!json_object_get(orders, tracer))
            json_object_set_new(orders, tracer, json_copy(question->body));
        json_array_append_new(array_at(json_object_get(orders, tracer), "processes"),
                              json_pack("{s:i, s:i, s:b}", "rank", rank->number, "pid", pid,
                                        "child", pid != rank->pid));
    }
}

void answer_stacks(const struct question *question)
{
    json_auto_t *orders = json_object();
    const char *key;
    json_t *order;

    NODE_FOREACH (rank) {
        if (!question_is_for(question, rank) || rank->end_sent)
            continue;
        bool ended = rank_has_ended(rank);
        send_reply(question, rank->number,
                   json_pack("{s:s, s:s}", "event", EVENT_STATE, "state",
                             ended ? "exited" : state_name(rank->pid)));
        if (!ended)
            order_rank(orders, question, rank);
    }
    json_object_foreach (orders, key, order) {
        pid_t tracer = (pid_t)strtol(key, NULL, 10);
        json_auto_t *events = tracer ? ask_tracer(tracer, order) : NULL;
        if (!events)
            events = read_ordered_stacks(order);
        JSON_FOREACH (entry, events)
            send_reply(question, (int)number_of(entry, "rank"),
                       json_incref(json_object_get(entry, "event")));
    }
}

static struct module *find_module(const json_t *frame, const struct rank *rank)
{
    AUTO_PIDS struct pid_list family = family_of(rank);
    struct module *module = NULL;

    for (size_t i = 0; i < family.count && !module; i++)
        module = module_of_frame(frame, family.pids[i]);
    return module;
}

void answer_names(const struct question *question)
{
    const json_t *frames = json_object_get(question->body, "frames");

    NODE_FOREACH (rank) {
        if (!question_is_for(question, rank))
            continue;
        struct module *module = find_module(json_array_get(frames, 0), rank);
        json_t *names = json_array();
        for (size_t i = 0; module && i < json_array_size(frames); i++) {
            const json_t *frame = json_array_get(frames, i);
            json_array_append_new(names, module_describe(module, address_of(frame, "offset"),
                                                         flag_of(frame, "lines")));
        }
        send_reply(question, rank->number, json_pack("{s:o}", "names", names));
    }
}

static json_t *usage_of(const struct rank *rank)
{
    AUTO_PIDS struct pid_list family = family_of(rank);
    AUTO_PIDS struct pid_list shown = processes_to_show(&family);
    pid_t program = shown.count ? shown.pids[0] : rank->pid;
    AUTO_FREE char *command = proc_line(program, "comm");
    struct proc_status status;
    uint64_t ticks = 0, pages = 0;

    for (size_t i = 0; i < family.count; i++) {
        if (proc_status(family.pids[i], &status) == 0) {
            ticks += status.ticks;
            pages += status.pages;
        }
    }
    return json_pack("{s:s, s:f, s:I, s:o}", "state", state_name(program), "cpu_seconds",
                     (double)ticks / (double)sysconf(_SC_CLK_TCK), "memory_bytes",
                     (json_int_t)pages * getpagesize(), "command", json_text(command));
}

void answer_usage(const struct question *question)
{
    NODE_FOREACH (rank)
        if (question_is_for(question, rank))
            send_reply(question, rank->number,
                       rank_has_ended(rank) ? json_pack("{s:s}", "state", "exited")
                                            : usage_of(rank));
}
