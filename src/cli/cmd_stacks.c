/* cti stacks */
#include <poll.h>

#include "cli/command.h"
#include "cli/naming.h"
#include "cli/output.h"
#include "cli/view.h"
#include "common/clock.h"

enum {
    OPTION_SAMPLES = 0x100,
    OPTION_INTERVAL
};

struct stacks_options {
    const char *job, *ranks;
    int samples;
    double interval;
    struct view view;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct stacks_options *options = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->view;
        return 0;
    case 'r':
        options->ranks = argument;
        return option_check(state, parse_ranks(argument));
    case OPTION_SAMPLES:
        return option_check(state, parse_count(argument, &options->samples));
    case OPTION_INTERVAL:
        return option_check(state, parse_duration(argument, &options->interval));
    case ARGP_KEY_ARG:
        return option_take_operand(state, argument, &options->job);
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"ranks", 'r', "SET", 0, "Only these ranks, such as 0-3,8", 0},
            {"samples", OPTION_SAMPLES, "N", 0,
             "Read the stacks N times, and say how often each was seen and if it is stuck", 0},
            {"interval", OPTION_INTERVAL, "DUR", 0, "The time between samples; 0.1s by default", 0},
            {0}},
    .parser = parse_option,
    .args_doc = "[JOB]",
    .doc = "Print the merged stacks of a running job, which runs on.\v" HELP_JOB
           " The status is 1 if any rank could not be read.",
    .children = view_parsers,
};

/* Stops asking the nodes that do not answer, and returns whether any rank gave a stack. */
static bool review_sample(json_t *sample, struct rangeset *ranks)
{
    bool alive = false;

    JSON_FOREACH (event, sample) {
        AUTO_RANGESET struct rangeset its = ranks_of(event);
        if (flag_of(event, "absent"))
            rangeset_subtract(ranks, &its);
        alive |= text_is(event, "event", EVENT_STACK);
    }
    return alive;
}

/* Returns how many samples were taken before the job ended. */
static int take_samples(const struct job *job, const struct stacks_options *options,
                        const struct rangeset *chosen, json_t *events)
{
    AUTO_RANGESET struct rangeset ranks = {0};
    double start = now();
    int taken = 0;

    rangeset_unite(&ranks, chosen);
    for (; taken < options->samples && ranks.count; taken++) {
        poll(NULL, 0, milliseconds_until(start + taken * options->interval));
        json_t *question = view_question(&options->view, ASK_STACKS);
        json_object_set_new(question, "motion", json_boolean(options->samples > 1));
        json_auto_t *sample = probe_ask(job, &ranks, question, ASK_SECONDS);
        JSON_FOREACH (event, taken ? NULL : sample)
            json_object_del(event, "moving"); /* there was nothing to compare with */
        if (!review_sample(sample, &ranks) && taken > 0)
            break;
        json_array_extend(events, sample);
    }
    return taken;
}

/* A group is stuck if all of its ranks were there every time, and none moved in between. */
static void mark_motion(const json_t *report)
{
    size_t samples = (size_t)number_of(report, "samples");

    JSON_FOREACH (group, samples > 1 ? json_object_get(report, "groups") : NULL) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(group);
        if (text_of(group, "motion"))
            continue;
        bool stayed = (size_t)number_of(group, "samples") >= samples * rangeset_size(&ranks);
        json_object_set_new(group, "motion", json_string(stayed ? "stuck" : "moving"));
    }
}

int cmd_stacks(int argc, char **argv)
{
    struct stacks_options options = {.samples = 1, .interval = 0.1};
    AUTO_RANGESET struct rangeset ranks = {0};
    AUTO_JOB struct job job = {0};

    options_parse(&parser, argc, argv, EXIT_USAGE, &options);
    if (job_attach(&job, options.job) < 0 || job_select_ranks(&job, options.ranks, &ranks) < 0 ||
        probe_start(&job) < 0)
        return complain_of_error();

    json_auto_t *events = json_array();
    progress_begin("reading stacks");
    int samples = take_samples(&job, &options, &ranks, events);
    json_auto_t *report = options.view.format->print == print_text
                              ? report_create_brief(&job, events, &ranks)
                              : report_create(&job, "running");
    json_object_set_new(report, "samples", json_integer(samples));
    progress_begin("looking up names");
    name_frames(&job, events, options.view.full);
    progress_end();
    report_add_stacks(report, &job, events, &ranks);
    mark_motion(report);
    options.view.format->print(stdout, report);
    fflush(stdout);
    return report_complain_of_missing(report, options.view.format->print != print_text);
}
