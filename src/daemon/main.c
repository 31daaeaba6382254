/* The node daemon: one on each node, for as long as the tool has the job.
 *
 *   cti-daemon ADDRESSES PORT NAME PLACE...
 *
 * ADDRESSES are the agent's, with commas between. NAME is the node's: itself, $VARIABLE, or empty
 * for the host's name. PLACES are the directories that we may be told to work in. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/command.h"
#include "common/link.h"
#include "common/log.h"
#include "common/strv.h"
#include "common/task.h"
#include "daemon/barrier.h"
#include "daemon/channel.h"
#include "daemon/detach.h"
#include "daemon/discover.h"
#include "daemon/intake.h"
#include "daemon/janitor.h"
#include "daemon/native.h"
#include "daemon/survey.h"
#include "daemon/uplink.h"
#include "daemon/workdir.h"

enum {
    ARGUMENT_ADDRESSES = 1,
    ARGUMENT_PORT,
    ARGUMENT_NAME,
    ARGUMENT_PLACES
};

struct node node;

static char key[KEY_TEXT_SIZE];
static bool stop, cleaned, terminated, evicted;
static double continued_at = -NEVER;

static int clean_up(bool with_ranks)
{
    if (node.closing) {
        task_cancel_by(NULL);
        AWAIT(cleaned, NEVER);
        return 0;
    }
    node.closing = true;
    task_cancel_by(NULL);
    /* Tools first: a debugger would keep SIGTERM from the ranks that it traces. */
    int result = tools_end(NULL);
    if ((with_ranks || barrier_is_closed()) && ranks_end(RANK_GRACE_SECONDS) < 0)
        result = -1;
    workdir_release();
    stop = cleaned = true;
    return result;
}

static int handle_setup(struct work *work)
{
    /* The job's strings stay in this copy for good. */
    static struct writer kept;

    put_raw(&kept, work->body.at, (size_t)(work->body.end - work->body.at));
    struct reader reader = reader_of(kept.data, kept.size);
    struct job_setup job = {0};
    get_job_setup(&reader, &job);
    if (reader.failed) {
        job_setup_clear(&job);
        return failure("a request is malformed");
    }
    node.job = job;
    node.name = xstrdup(get_text(&work->part));
    if (*job.log_directory)
        log_open(job.log_directory, "daemon");
    log_debug("node %u of job %s is %s", node.number, job.job_id, node.name);

    bool listed = reader_has_more(&work->part);
    ranks_add_listed(&work->part);
    if (job.hold != CTI_HOLD_NONE)
        barrier_close(listed);
    if ((*job.directory && workdir_claim(job.directory) < 0) ||
        (job.hold != CTI_HOLD_NONE && barrier_start() < 0))
        return -1;
    if (job.native_barrier)
        native_start(work->deadline);
    detach_reached(DETACH_WHEN_SET_UP);
    return 0;
}

static int handle_settle(struct work *work)
{
    node.job.job_id = xstrdup(get_text(&work->body));
    node.job.directory = xstrdup(get_text(&work->body));
    return workdir_claim(node.job.directory);
}

static int handle_run(struct work *work)
{
    AUTO_STRV char **argv = get_strv(&work->body);
    AUTO_FREE char *output = argv && *argv ? command_run(argv, environ) : NULL;

    put_text(&work->answer, output);
    return output ? 0 : -1;
}

static int handle_end_ranks(struct work *work)
{
    return ranks_end(get_double(&work->body));
}

static int handle_quit(struct work *work)
{
    return clean_up(get_u32(&work->body));
}

static int handle(enum operation operation, struct work *work)
{
    static int (*const handlers[OP_COUNT])(struct work *) = {
        [OP_SETUP] = handle_setup,
        [OP_CATCH_RANKS] = handle_catch_ranks,
        [OP_FIND_RANKS] = handle_find_ranks,
        [OP_SETTLE] = handle_settle,
        [OP_SURVEY] = handle_survey,
        [OP_RUN] = handle_run,
        [OP_RELEASE] = handle_release,
        [OP_SIGNAL] = handle_signal,
        [OP_END_RANKS] = handle_end_ranks,
        [OP_QUIT] = handle_quit,
        [OP_CREATE_SESSION] = handle_create_session,
        [OP_DESTROY_SESSION] = handle_destroy_session,
        [OP_OFFER] = handle_offer,
        [OP_CHUNK] = handle_chunk,
        [OP_COMMIT] = handle_commit,
        [OP_START_TOOL] = handle_start_tool,
        [OP_STOP_TOOL] = handle_stop_tool,
        [OP_ASK] = handle_ask,
    };
    if (operation != OP_QUIT && node.closing)
        return failure("the job is ending there");
    if (operation != OP_QUIT && (operation == OP_SETUP) == (node.job.directory != NULL))
        return failure("a request came out of turn");
    int result = handlers[operation](work);
    if (result < 0 && evicted)
        return failure(
            "%s; our files there were removed on SIGCONT and SIGTERM, which is how Slurm "
            "ends a job. If it lives on, attach again",
            error_text());
    return node.lacks_descriptors && operation != OP_QUIT ? failure(TOO_FEW_DESCRIPTORS) : result;
}

/* Slurm ends a job with SIGCONT and SIGTERM, and SIGKILL soon after, so the files go while they
 * can. Any other SIGTERM may be meant for the ranks, and they may live through it. This is a task
 * so that it runs after the callbacks of two signals that came together, whatever their order. */
static void take_termination(void *context)
{
    (void)context;
    static const double TOGETHER_SECONDS = 2;

    terminated = true;
    if (now() - continued_at < TOGETHER_SECONDS) {
        evicted = true;
        workdir_release();
    }
}

static void on_signal(evutil_socket_t signal, short what, void *context)
{
    (void)what, (void)context;
    if (signal == SIGCONT)
        continued_at = now();
    else
        task_start(take_termination, NULL);
}

static void stop_with_ranks(void *context)
{
    (void)context;
    AWAIT(terminated && ranks_all_ended(), NEVER);
    stop = true;
}

static void serve(void *context)
{
    char **argv = context;
    AUTO_STRV char **addresses = strv_split(argv[ARGUMENT_ADDRESSES], ",");
    AUTO_WRITER struct writer facts = {0};

    watch_signal(SIGTERM, on_signal, NULL);
    watch_signal(SIGCONT, on_signal, NULL);
    workdir_survey(&facts, argv + ARGUMENT_PLACES);
    if (uplink_join(addresses, (int)strtol(argv[ARGUMENT_PORT], NULL, 10), key, &facts, handle) <
        0) {
        fprintf(stderr, DAEMON_FAILED "%s: %s\n", node.name, error_text());
        return;
    }
    detach_reached(DETACH_WHEN_JOINED);
    task_start(stop_with_ranks, NULL);
    enum uplink_end end = uplink_serve(&stop);
    /* With no agent to sweep up after us, the files go before the job's end can take us. */
    if (end == UPLINK_AGENT_DEAD && node.job.killed_with_job)
        workdir_release();
    clean_up(end == UPLINK_AGENT_DEAD && node.job.launched);
    uplink_leave();
    if (node.job.native_barrier)
        native_see_out();
}

/* Before the fork, so that /proc shows it for neither process. */
static bool take_key(void)
{
    char *given = getenv(KEY_VARIABLE);

    if (!given || strlen(given) != sizeof key - 1)
        return false;
    memcpy(key, given, sizeof key);
    node.key = key;
    explicit_bzero(given, sizeof key);
    return unsetenv(KEY_VARIABLE) == 0;
}

static void name_node(const char *given)
{
    static struct utsname host;

    uname(&host);
    node.name = *given == '$' ? getenv(given + 1) : given;
    if (!node.name || !*node.name)
        node.name = host.nodename;
    unsetenv(NAME_VARIABLE);
}

/* Managers pass a job's signals to all of its steps, ours included. */
static void ignore_signals(void)
{
    static const int KEPT[] = {SIGCHLD, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t kept, none;

    sigemptyset(&kept);
    for (size_t i = 0; i < COUNT_OF(KEPT); i++)
        sigaddset(&kept, KEPT[i]);
    for (int number = 1; number < NSIG; number++)
        if (!sigismember(&kept, number))
            signal(number, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int main(int argc, char **argv)
{
    if (argc <= ARGUMENT_PLACES || !take_key()) {
        fputs("cti-daemon is started by the cti library, not by hand\n", stderr);
        return 2;
    }
    closefrom(STDERR_FILENO + 1);
    close(STDIN_FILENO);
    if (open("/dev/null", O_RDWR) != STDIN_FILENO || chdir("/") < 0)
        return 1;
    umask(S_IRWXG | S_IRWXO);
    ignore_signals();
    name_node(argv[ARGUMENT_NAME]);
    detach_begin();
    janitor_start(argv + ARGUMENT_PLACES);

    prctl(PR_SET_NAME, "cti-daemon");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    spawn_raise_descriptor_limit();
    loop_run(serve, argv);
    return 0;
}
