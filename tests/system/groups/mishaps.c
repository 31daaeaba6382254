/* One fault at a random moment of a tool's work, all picked by SUITE_SEED. Whatever it is, each
 * call ends in time with a result or a message, no rank reaches main before the release, a job that
 * was attached to is unharmed, and nothing is left. */
#include <poll.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/ptrace.h>

#include "hands.h"

/* Seconds. The longest call is a deregistration that waits out a node's limit, the graces of tools
 * and ranks, and a launcher that does not end. */
#define NODE_LIMIT 3
#define START_LIMIT 10
#define CALL_LIMIT 60

enum start {
    LAUNCH_HELD,
    LAUNCH,
    ATTACH
};

enum step {
    START,
    STAGE,
    START_TOOL,
    ASK,
    RELEASE,
    SIGNAL,
    END_SESSION,
    DEREGISTER,
    EXIT,
    STEPS
};

enum victim {
    TOOL,
    AGENT,
    KEEPER,
    LAUNCHER,
    DAEMONS_LAUNCHER,
    DAEMON,
    DAEMON_AND_JANITOR,
    RANK,
    LINK,
    DISK
};

enum {
    FREEZE = -1 /* stopped by a tracer, so that no signal continues it */
};

static const struct fault {
    const char *name;
    enum victim victim;
    int signal;
    bool needs_nodes;
} FAULTS[] = {
    {"kill the tool", TOOL, SIGKILL, false},
    {"stop the tool", TOOL, SIGSTOP, false},
    {"kill the agent", AGENT, SIGKILL, false},
    {"stop the agent", AGENT, SIGSTOP, false},
    {"freeze the agent", AGENT, FREEZE, false},
    {"kill the keeper", KEEPER, SIGKILL, false},
    {"kill the launcher", LAUNCHER, SIGKILL, false},
    {"stop the launcher", LAUNCHER, SIGSTOP, false},
    {"kill the daemons' launcher", DAEMONS_LAUNCHER, SIGKILL, true},
    {"kill a daemon", DAEMON, SIGKILL, false},
    {"stop a daemon", DAEMON, SIGSTOP, false},
    {"kill a daemon and janitor", DAEMON_AND_JANITOR, SIGKILL, false},
    {"kill a rank", RANK, SIGKILL, false},
    {"stop a rank", RANK, SIGSTOP, false},
    {"cut a link", LINK, 0, true},
    {"fill a disk", DISK, 0, true},
};

/* How the processes that take our daemons to the nodes are known. An mpirun's are its own. */
static const struct carrier {
    const char *wlm, *name, *argument;
    bool is_the_jobs, manager_ends_daemons;
} CARRIERS[] = {
    {"slurm", "srun", "cti-daemon", false, true},
    {"flux", "flux-exec", "cti-daemon", false, true},
    {"pals", "palscmd", "cti-daemon", false, false},
    {"generic", "ssh", "", true, false},
    {"localhost", "", "", false, true},
};

/* What the test and its tool, a child, both see. */
static volatile struct progress {
    enum step step;
    bool in_call, go, struck, releasing, failed;
    double call_began, longest_call;
} * progress;

static const struct fault *fault;
static const struct carrier *carrier;
static const char *launcher_becomes;
static enum start start;
static enum step fault_step;
static const char *node;
static struct job *job;
static pid_t tool;

static int below(int limit)
{
    return (int)(random() % limit);
}

/* ---- The tool ---- */

static cti_session_id_t session;
static cti_tool_id_t server;

static bool start_job(void)
{
    if (start == ATTACH)
        job->app = cti_attachApp(text("pid:%d", job->launcher));
    else
        (start == LAUNCH ? try_running : try_held)(job, NULL);
    return job->app && (session = cti_createSession(job->app));
}

static bool stage(void)
{
    cti_manifest_id_t manifest = cti_createManifest(session);
    return manifest && cti_addManifestFile(manifest, "payload") == 0 &&
           cti_sendManifest(manifest) == 0;
}

static bool ask_all(void)
{
    cti_replyList_t *list = cti_askTool(server, NULL, "here", 4, NODE_LIMIT);

    if (list)
        assert_true(list->numReplies + list->numAbsences > 0 && summary(list));
    return list;
}

static bool open_barrier(void)
{
    assert_int_equal(marked(job, "main"), 0);
    progress->releasing = true;
    return cti_releaseAppBarrier(job->app) == 0;
}

static bool take_step(enum step step)
{
    switch (step) {
    case START:
        return start_job();
    case STAGE:
        return stage();
    case START_TOOL:
        server = cti_startTool(cti_createManifest(session), probe_path(), LIST("serve"), NULL);
        return server;
    case ASK:
        return ask_all();
    case RELEASE:
        return start != LAUNCH_HELD || open_barrier();
    case SIGNAL:
        return cti_killApp(job->app, SIGWINCH) == 0;
    case END_SESSION:
        return cti_destroySession(session) == 0;
    case DEREGISTER:
        cti_deregisterApp(job->app);
        return true;
    default:
        exit(0);
    }
}

static void await_flag(const volatile bool *flag)
{
    while (!*flag)
        usleep(200);
}

static void time_step(enum step step)
{
    progress->call_began = now();
    progress->in_call = true;
    bool done = take_step(step);
    progress->in_call = false;

    double took = now() - progress->call_began;
    printf("step %d took %.3f s: %s\n", step, took, done ? "done" : cti_error_str());
    if (took > progress->longest_call)
        progress->longest_call = took;
    if (!done && strlen(cti_error_str()) < strlen("job 1 has ended"))
        FAIL("that is no clear message");
    progress->failed |= !done;
}

/* After a failure it goes straight to its end. */
static _Noreturn void be_tool(bool deregisters)
{
    for (enum step step = START;; step++) {
        if ((progress->failed && step < DEREGISTER) || (step == DEREGISTER && !deregisters))
            continue;
        progress->step = step;
        if (step == fault_step)
            await_flag(&progress->go);
        do
            time_step(step);
        while (step == fault_step && (step == ASK || step == SIGNAL) && !progress->struck &&
               !progress->failed);
        if (step == fault_step && !progress->failed)
            await_flag(&progress->struck);
    }
}

/* ---- The fault ---- */

static bool tool_has_ended(int milliseconds)
{
    AUTO_CLOSE int fd = pidfd_open(tool, 0);

    if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, milliseconds) == 1)
        return true;
    if (progress->in_call && now() - progress->call_began > CALL_LIMIT) {
        printf("%s\n", shell("ps -u $USER -o pid,ppid,stat,args"));
        kill(tool, SIGKILL);
        FAIL("hung in step %d", progress->step);
    }
    return false;
}

static const char *victims_host(void)
{
    return fault->victim >= DAEMON ? node : LOGIN;
}

static pid_t find_any_launcher(void)
{
    pid_t found = process_on(LOGIN, "", job->marks);
    return found || !*launcher_becomes ? found : process_on(LOGIN, launcher_becomes, "attach");
}

static pid_t find_victim(void)
{
    switch (fault->victim) {
    case AGENT:
        return process_on(LOGIN, "cti-agent", "");
    case KEEPER:
        return process_on(LOGIN, "cti-keeper", "");
    case LAUNCHER:
        return find_any_launcher();
    case DAEMONS_LAUNCHER:
        return process_on(LOGIN, carrier->name, carrier->argument);
    case DAEMON:
    case DAEMON_AND_JANITOR:
        return process_on(node, "cti-daemon", "");
    case RANK:
        return process_on(node, "rank", "");
    default:
        return tool;
    }
}

static char *filler(void)
{
    return text("/run/hosts/%s/tmp/filler", node);
}

static bool fill_disk(void)
{
    AUTO_CLOSE int fd = open_file(filler(), O_WRONLY | O_CREAT);
    off_t filled = 0;

    for (off_t size = 16 << 20; size >= 4096; size /= 2)
        while (fallocate(fd, 0, filled, size) == 0)
            filled += size;
    return filled > 0;
}

static bool strike(pid_t victim)
{
    if (fault->victim == LINK)
        return order(node, "cut");
    if (fault->victim == DISK)
        return fill_disk();
    if (fault->signal == FREEZE)
        return ptrace(PTRACE_SEIZE, victim, 0, 0) == 0 &&
               ptrace(PTRACE_INTERRUPT, victim, 0, 0) == 0;
    if (fault->victim == DAEMON_AND_JANITOR)
        order(node, "signal KILL %d", process_on(node, "cti-janitor", ""));
    if (strcmp(victims_host(), LOGIN) == 0)
        return kill(victim, fault->signal) == 0;
    return order(node, "signal %s %d", sigabbrev_np(fault->signal), victim);
}

/* Spread evenly over the powers of two, since the steps' lengths differ as widely. */
static useconds_t random_delay(void)
{
    int span = 64 << below(fault_step == START ? 12 : fault_step >= DEREGISTER ? 9 : 6);
    return (useconds_t)(span + below(span));
}

/* Gives the process that was struck, or 0 if the tool was through before there was one. */
static pid_t strike_in_step(bool *in_call)
{
    pid_t victim = 0;

    while (progress->step < fault_step && !tool_has_ended(1))
        ;
    if (fault_step > START)
        victim = find_victim();
    progress->go = true;
    for (double end = now() + START_LIMIT; !victim && now() < end && !tool_has_ended(1);)
        victim = find_victim();
    usleep(random_delay());
    *in_call = progress->in_call;
    /* The agent forks once as it starts. */
    if (victim && !strike(victim) && (!(victim = find_victim()) || !strike(victim)))
        victim = 0;
    progress->struck = true;
    return victim;
}

/* What no program could put right. A stopped process of ours, or of a job that we launched, stays
 * stopped: the product must be rid of it. */
static void lift_fault(pid_t victim)
{
    if (fault->victim == LINK)
        assert_true(order(node, "mend"));
    else if (fault->victim == DISK)
        unlink(filler());
    else if (fault->signal == FREEZE && victim && waitpid(victim, NULL, __WALL) == victim)
        ptrace(PTRACE_DETACH, victim, 0, 0);
    else if (start == ATTACH && (fault->victim == RANK || fault->victim == LAUNCHER))
        order(victims_host(), "signal CONT %d", victim);
    else if (fault->victim == DAEMON && !carrier->manager_ends_daemons &&
             !process_on(node, "cti-janitor", ""))
        order(node, "signal CONT %d", victim); /* it was stopped before anything could watch it */
}

/* ---- The run ---- */

static void read_description(void)
{
    const char *wlm = ask_launcher("echo \"$wlm\"");

    for (carrier = CARRIERS; strcmp(carrier->wlm, wlm) != 0;)
        assert_true(++carrier < CARRIERS + COUNT_OF(CARRIERS));
    launcher_becomes = ask_launcher("echo \"$becomes\"");
}

static void choose_scene(bool has_nodes)
{
    static const char *const STARTS[] = {"a held launch", "a launch", "an attach"};
    static const char *const STEP_NAMES[STEPS] = {
        "the start", "staging",         "the tool's start", "a question", "the release",
        "a signal",  "a session's end", "deregistering",    "the exit"};

    do
        fault = &FAULTS[below(COUNT_OF(FAULTS))];
    while (fault->needs_nodes && !has_nodes);
    /* An attached job has no keeper, and its launcher's death would be none of our doing. */
    bool launched = fault->victim == KEEPER ||
                    (fault->victim == LAUNCHER && fault->signal == SIGKILL) ||
                    (fault->victim == DAEMONS_LAUNCHER && carrier->is_the_jobs);
    start = (enum start[]){LAUNCH_HELD, LAUNCH_HELD, LAUNCH, ATTACH}[below(launched ? 3 : 4)];
    fault_step = below(4) ? below(STEPS) : START;
    if (fault_step == RELEASE)
        start = LAUNCH_HELD;
    node = has_nodes ? text("n%d", 1 + below(3)) : LOGIN;
    job = plan(3, 1 + below(2), "@rank");
    setenv("CTI_TREE_FANOUT", below(2) ? "1" : "32", 1);
    printf("%s (%s) in %s of %s, fan-out %s\n", fault->name, victims_host(), STEP_NAMES[fault_step],
           STARTS[start], getenv("CTI_TREE_FANOUT"));
}

static bool product_is_gone(void)
{
    for (const char *const *host = LIST(LOGIN, "n1", "n2", "n3"); *host; host++)
        if (process_on(*host, "cti-daemon", "") || process_on(*host, "cti-janitor", "") ||
            process_on(*host, "cti-agent", ""))
            return false;
    return true;
}

static void check_aftermath(void)
{
    EVENTUALLY(product_is_gone());
    if (start == ATTACH && fault->victim == RANK && fault->signal == SIGKILL)
        finish(job);
    else if (start == ATTACH)
        assert_unharmed(job);

    /* Slurm kills a step outright when its srun is ended, as it is when a node is out of reach. */
    if (fault->victim == DAEMON_AND_JANITOR || fault->victim == DAEMONS_LAUNCHER ||
        fault->victim == LINK) {
        unsetenv("CTI_START_TIMEOUT");
        unsetenv("CTI_NODE_TIMEOUT");
        unsetenv("CTI_AGENT_TIMEOUT");
        cti_deregisterApp(held(3, 1, "@rank")->app);
    }
    assert_nothing_left();
    if (start == LAUNCH_HELD && !progress->releasing && marked(job, "main") > 0)
        FAIL("early: %d ranks have reached main", marked(job, "main"));
}

TEST(one, .in_rounds = true)
{
    need_hands();
    setvbuf(stdout, NULL, _IOLBF, 0);
    srandom((unsigned)to_int(GOT(getenv("SUITE_SEED"))));
    progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    setenv("CTI_NODE_TIMEOUT", text("%d", NODE_LIMIT), 1);
    setenv("CTI_AGENT_TIMEOUT", text("%d", NODE_LIMIT), 1);
    setenv("CTI_START_TIMEOUT", text("%d", START_LIMIT), 1);
    setenv("CTI_BACKEND_TMPDIR", "/tmp", 1);
    setenv("CTI_DEDUPLICATE_FILES", "0", 1);
    setenv("PATH", text("%s:%s", getenv("PATH"), here(".")), 1);
    OK(truncate(write_file("payload", ""), 1 << 20));
    read_description();
    choose_scene(to_int(GOT(getenv("SUITE_NODES"))) > 1);
    if (start == ATTACH)
        start_by_hand(job);

    bool in_call, deregisters = fault_step == DEREGISTER || (fault_step < EXIT && below(2));
    assert_true((tool = fork()) >= 0);
    if (tool == 0)
        be_tool(deregisters);
    pid_t victim = strike_in_step(&in_call);
    if (fault->victim == TOOL && fault->signal == SIGSTOP) {
        tool_has_ended(below(1500 * NODE_LIMIT));
        kill(tool, SIGCONT);
    }
    while (!tool_has_ended(500))
        ;
    lift_fault(victim);
    int status = wait_child(tool);
    if (status != 0 && (status != 128 + SIGKILL || fault->victim != TOOL))
        FAIL("the tool ended with status %d", status);
    check_aftermath();

    AUTO_CLOSE int tally = open_file(GOT(getenv("SUITE_TALLY")), O_WRONLY | O_APPEND);
    dprintf(tally, "%s\t%d\t%d\t%f\n", victim ? fault->name : "none: too late", victim && in_call,
            progress->failed, progress->longest_call);
}
