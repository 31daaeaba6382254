/* cti doctor: tries each thing that the other commands rely on, on a job of one rank. */
#include <fcntl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/naming.h"
#include "cli/output.h"
#include "cli/view.h"
#include "common/clock.h"
#include "common/strv.h"

struct doctor_options {
    char **launcher;
    double timeout;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct doctor_options *options = state->input;

    if (key == 't')
        return option_check(state, parse_duration(argument, &options->timeout));
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    options->launcher = option_take_rest(state);
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"timeout", 't', "DUR", 0, "How long to wait for the job to start; 60s by default", 0},
            {0}},
    .parser = parse_option,
    .args_doc = "[LAUNCHER [OPTION...]]",
    .doc = "Say which manager was found and why, try a job of one rank from end to end, and name "
           "the cure for each thing that fails.\v"
           "Give a launcher if the job needs options, as in `cti doctor srun -n 1 -p debug`.",
};

static void say(const char *style, const char *word, const char *topic, const char *text)
{
    AUTO_FREE char *safe = printable(text, "\n");

    progress_end();
    printf("%s%-7s%s %-9s %s\n", style, word, palette_for(stdout)->plain, topic, safe);
    fflush(stdout);
}

static bool pass(const char *topic, const char *text)
{
    say(palette_for(stdout)->good, "ok", topic, text);
    return true;
}

static bool fail(const char *topic, const char *text, const char *cure)
{
    say(palette_for(stdout)->alarm, "FAILED", topic, text);
    say("", "", "cure:", cure);
    return false;
}

/* The arguments that start one rank under the current manager. */
static char **one_rank(void)
{
    const char *named = env_value(environ, CTI_LAUNCHER_NAME_ENV_VAR);
    cti_wlm_type_t wlm = cti_current_wlm();
    const char *usual = wlm == CTI_WLM_SLURM ? "srun" : wlm == CTI_WLM_FLUX ? "flux" : "mpiexec";
    char **command = NULL;

    if (wlm != CTI_WLM_LOCALHOST)
        strv_add(&command, named ? named : usual);
    if (wlm == CTI_WLM_FLUX)
        strv_add(&command, "run");
    strv_extend(&command, STRV("-n", "1"));
    return command;
}

static bool check_manager(void)
{
    AUTO_FREE char *why = cti_current_wlm() == CTI_WLM_NONE ? NULL : cti_explainWlm();

    if (why)
        return pass("manager", why);
    return fail("manager", cti_error_str(),
                "put the launcher on PATH, or set " CTI_WLM_IMPL_ENV_VAR " to slurm, pals, flux, "
                "generic or localhost");
}

static bool check_launch(struct job *job, const struct doctor_options *options)
{
    AUTO_STRV char **command = options->launcher ? strv_copy(options->launcher) : one_rank();
    AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    AUTO_CLOSE int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    double start = now();
    int status = -1;

    /* It ends by itself if all else fails. */
    strv_extend(&command, STRV("sleep", "600"));
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {(time_t)options->timeout, 1}},
                    NULL);
    cti_setCancelDescriptor(options->timeout ? timer : -1);
    progress_begin("waiting for the job to start");
    cti_app_id_t app = cti_launchCommand((const char *const *)command, CTI_HOLD_PROGRAM, nowhere,
                                         nowhere, -1, NULL, NULL, &status);
    cti_setCancelDescriptor(-1);

    AUTO_FREE char *line = strv_join(command, " ");
    bool started = job_adopt(job, app) == 0;
    AUTO_FREE char *text = started ? xformat("`%s` is job %s, held on %s after %.2f s", line,
                                             job->id, job->hosts[0], now() - start)
                                   : xformat("`%s`: %s", line, error_text());
    if (started)
        return pass("launch", text);
    if (status >= 0)
        return fail("launch", text,
                    "the launcher failed by itself; give the options that it needs here, as in "
                    "`cti doctor srun -n 1 -A ACCOUNT`");
    if (options->timeout && now() >= start + options->timeout)
        return fail("launch", text,
                    "the job did not start in time; run this inside an allocation, or give a "
                    "longer --timeout");
    return fail("launch", text,
                "if the node cannot connect to this host, set CTI_HOST_ADDRESS to an address that "
                "it can reach; " CTI_DBG_ENV_VAR "=1 writes logs to /tmp");
}

static bool check_staging(struct job *job)
{
    if (probe_start(job) == 0)
        return pass("staging", "a program was sent to the node and started there");
    return fail("staging", error_text(),
                "set " CTI_BACKEND_TMPDIR_ENV_VAR " to a directory on the nodes that has room and "
                "allows execution");
}

static bool check_release(const struct job *job)
{
    if (cti_releaseAppBarrier(job->app) == 0)
        return pass("release", "the rank was let go");
    return fail("release", cti_error_str(),
                "run again with " CTI_DBG_ENV_VAR "=1, and read the logs in /tmp");
}

static bool check_stacks(const char *topic, const struct job *job, const char *cure)
{
    json_auto_t *events =
        probe_ask(job, NULL, view_question(&(struct view){0}, ASK_STACKS), ASK_SECONDS);
    const char *reason = "the rank gave no stack";

    name_frames(job, events, false);
    JSON_FOREACH (event, events) {
        size_t depth = json_array_size(json_object_get(event, "frames"));
        AUTO_FREE char *text =
            xformat("the rank's stack was read: %zu frame%s", depth, plural(depth));
        if (depth)
            return pass(topic, text);
        reason = text_or(event, "reason", reason);
    }
    return fail(topic, reason, cure);
}

static bool check_attach(void)
{
    AUTO_FREE char *self = xformat("pid:%d", getpid());
    AUTO_JOB struct job job = {0};

    if (job_attach(&job, self) < 0 || probe_start(&job) < 0)
        return fail("attach", error_text(),
                    "`cti run` works without this; for the other commands, the manager must allow "
                    "a second step beside the job, or SSH to its nodes");
    return check_stacks("attach", &job,
                        "start jobs with `cti run`, or have kernel.yama.ptrace_scope set to 0");
}

static bool check_end(const struct job *job)
{
    if (cti_endApp(job->app, 1) == 0)
        return pass("end", "the job was ended");
    return fail("end", cti_error_str(), "cancel the job by the manager's own command");
}

int cmd_doctor(int argc, char **argv)
{
    struct doctor_options options = {.timeout = 60};
    AUTO_JOB struct job job = {0};

    options_parse(&parser, argc, argv, EXIT_USAGE, &options);
    if ((!check_manager() && !options.launcher) || !check_launch(&job, &options))
        return EXIT_FAILURE;
    bool healthy = check_staging(&job) && check_release(&job);
    if (healthy) {
        healthy &= check_stacks("stacks", &job,
                                "ask for ptrace to be allowed on the nodes: "
                                "kernel.yama.ptrace_scope must be 1 or 0");
        healthy &= check_attach();
    }
    return check_end(&job) && healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}
