/* The launcher, as mpiexec and aprun: starts a shepherd on each node, and speaks MPIR. */
#include <err.h>
#include <errno.h>
#include <event2/bufferevent.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/rangeset.h"
#include "options.h"
#include "wire.h"

#define MPIR __attribute__((visibility("default"), used))

typedef struct {
    char *host_name;
    char *executable_name;
    int pid;
} MPIR_PROCDESC;

MPIR volatile int MPIR_being_debugged;
MPIR volatile int MPIR_debug_state;
MPIR int MPIR_i_am_starter;
MPIR MPIR_PROCDESC *MPIR_proctable;
MPIR int MPIR_proctable_size;
MPIR char *totalview_jobid;
MPIR void MPIR_Breakpoint(void);

__attribute__((noinline)) void MPIR_Breakpoint(void)
{
    __asm__ volatile("" ::: "memory");
}

static struct options options;
static struct {
    char *apid;
    char **hosts; /* those with ranks */
    struct bufferevent **nodes;
    MPIR_PROCDESC *table;
    struct event *input, *start_limit;
    int node_count, forked, arrived, in_init, ended, closed, status;
    bool debugged, break_on_arrival, aborted, finishing;
} job;

static const char *fault(const char *name)
{
    return prefixed_variable("FAKEPALS", name);
}

static bool variable_is(const char *name, const char *value)
{
    const char *actual = prefixed_variable(options.prefix, name);
    return actual && strcmp(actual, value) == 0;
}

static void check_choice(const char *name, char *const *choices)
{
    if (fault(name) && !strv_contains(choices, fault(name)))
        errx(1, "Invalid FAKEPALS_%s '%s'", name, fault(name));
}

/* A misspelt fault would otherwise make a test pass. */
static void check_faults(void)
{
    check_choice("STOP", STRV("ctor", "init", "exec", "preload"));
    check_choice("BREAK", STRV("arrived"));
    check_choice("TOOLS", STRV("linger"));
    for (char *const *name = STRV("LATE", "PRESTOP", "ESCAPE", "SKIP"); *name; name++) {
        AUTO_RANGESET struct rangeset ranks = {0};
        if (fault(*name) && rangeset_parse(&ranks, fault(*name)) < 0)
            errx(1, "Invalid FAKEPALS_%s: %s", *name, error_text());
    }
    if (fault("LATE_MS"))
        whole_number("FAKEPALS_LATE_MS", fault("LATE_MS"));
    job.break_on_arrival = fault("BREAK");
    if (job.break_on_arrival &&
        (fault("LATE") || fault("SKIP") || (fault("STOP") && strcmp(fault("STOP"), "init") == 0)))
        errx(1, "FAKEPALS_BREAK=arrived cannot be used with STOP=init, LATE or SKIP");
}

/* Without --ppn the ranks are dealt round, so those of a node are not consecutive. */
static int node_of(int rank)
{
    return options.ranks_per_node ? rank / options.ranks_per_node
                                  : rank % (int)strv_count(options.hosts);
}

static void tell_all(enum frame_type type, int value)
{
    for (int node = 0; node < job.node_count; node++)
        frame_put(bufferevent_get_output(job.nodes[node]), type, value, NULL, 0);
}

static void publish_table(void)
{
    MPIR_proctable = job.table;
    totalview_jobid = job.apid;
    MPIR_proctable_size = options.ranks;
    MPIR_debug_state = 1;
}

static void meet_debugger(void)
{
    publish_table();
    MPIR_Breakpoint();
    tell_all(SIGNAL, SIGCONT);
}

static void finish(void)
{
    job.finishing = true;
    event_del(job.start_limit);
    tell_all(FINISH, 0);
}

static void rank_forked(int rank, char *const *fields)
{
    job.table[rank] = (MPIR_PROCDESC){job.hosts[node_of(rank)], xstrdup(fields[1]),
                                      whole_number("pid", fields[0])};
    if (++job.forked < options.ranks)
        return;
    event_del(job.start_limit);
    event_add(job.input, NULL);
    if (job.debugged && !job.break_on_arrival)
        meet_debugger();
}

static void rank_ended(int rank, int wait_status)
{
    bool killed = WIFSIGNALED(wait_status);
    int code = killed ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
    int status = killed ? 128 + code : code;
    if (status > job.status)
        job.status = status;
    if (status) {
        fprintf(stderr, "%s: rank %d %s %d\n", job.hosts[node_of(rank)], rank,
                killed ? "died from signal" : "exited with code", code);
        if (options.abort_on_failure && !job.aborted)
            tell_all(SIGNAL, SIGTERM);
        job.aborted = true;
    }
    if (++job.ended == options.ranks)
        finish();
}

static void on_frames(struct bufferevent *node, void *host)
{
    (void)host;
    AUTO_FRAME struct frame frame = {0};
    while (frame_take(bufferevent_get_input(node), &frame)) {
        if (frame.type == FORKED) {
            AUTO_STRV char **fields = frame_strings(&frame);
            rank_forked(frame.value, fields);
        } else if (frame.type == ARRIVED) {
            if (++job.arrived == options.ranks && job.debugged && job.break_on_arrival)
                meet_debugger();
        } else if (frame.type == IN_INIT) {
            if (++job.in_init % options.ranks == 0)
                tell_all(ALL_IN_INIT, 0);
        } else if (frame.type == INPUT_TAKEN) {
            event_add(job.input, NULL);
        } else if (frame.type == OUTPUT) {
            FILE *stream = frame.value == STDOUT_FILENO ? stdout : stderr;
            bool lost = fwrite(frame.data, 1, frame.size, stream) < frame.size || fflush(stream);
            if (lost && errno == EPIPE)
                tell_all(SIGNAL, SIGPIPE);
        } else if (frame.type == ENDED) {
            rank_ended(frame.value, whole_number("status", frame.data));
        }
    }
}

static void on_closed(struct bufferevent *node, short what, void *host)
{
    if (!(what & BEV_EVENT_READING))
        return;
    if (!job.finishing) {
        warnx("launch failed on %s: lost its shepherd", (char *)host);
        job.status = job.status ? job.status : 1;
        finish();
    }
    if (++job.closed == job.node_count)
        event_base_loopbreak(bufferevent_get_base(node));
}

/* One block is in flight at a time, so a rank that does not read holds back the source. */
static void on_input(int fd, short what, void *unused)
{
    (void)what, (void)unused;
    char block[1 << 16];
    ssize_t got = read(fd, block, sizeof block);
    frame_put(bufferevent_get_output(job.nodes[0]), INPUT, 0, block, got > 0 ? (size_t)got : 0);
}

static void on_signal(int number, short what, void *unused)
{
    (void)what, (void)unused;
    tell_all(SIGNAL, number);
}

static void on_second(int fd, short what, void *unused)
{
    (void)fd, (void)what, (void)unused;
    if (MPIR_being_debugged && !job.debugged && job.forked == options.ranks)
        publish_table();
}

static void on_start_limit(int fd, short what, void *unused)
{
    (void)fd, (void)what, (void)unused;
    warnx("RPC timeout while starting the ranks");
    job.status = 1;
    finish();
}

static char *find_program(const char *name)
{
    AUTO_STRV char **path = strv_split(strchr(name, '/') ? "." : getenv("PATH"), ":");
    for (char **directory = path; directory && *directory; directory++) {
        char *file = *name == '/' ? xstrdup(name) : xformat("%s/%s", *directory, name);
        struct stat status;
        if (access(file, X_OK) == 0 && stat(file, &status) == 0 && S_ISREG(status.st_mode))
            return file;
        free(file);
    }
    errx(127, "Couldn't find executable %s", name);
}

static struct evbuffer *describe_programs(void)
{
    struct evbuffer *out = evbuffer_new();
    frame_put_strings(out, ENVIRONMENT, 0, options.environment);
    for (size_t i = 0; i < options.program_count; i++) {
        frame_put_strings(out, ARGUMENTS, options.programs[i].ranks, options.programs[i].arguments);
        if (!options.transfer)
            continue;
        AUTO_FREE char *file = find_program(options.programs[i].arguments[0]);
        struct evbuffer *image = evbuffer_new();
        add_file(image, file);
        frame_put(out, IMAGE, 0, evbuffer_pullup(image, -1), evbuffer_get_length(image));
        evbuffer_free(image);
    }
    frame_put(out, START, 0, NULL, 0);
    return out;
}

static bool is_local_launch(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    AUTO_FREE char *own = long_name(name);
    return job.node_count == 1 && strcmp(job.hosts[0], own) == 0 &&
           !variable_is("LOCAL_LAUNCH", "0");
}

static char **node_settings(int node)
{
    AUTO_RANGESET struct rangeset ranks = {0};
    for (int rank = 0; rank < options.ranks; rank++)
        if (node_of(rank) == node)
            rangeset_add(&ranks, (uint32_t)rank);
    AUTO_FREE char *rank_text = rangeset_format(&ranks);
    AUTO_FREE char *hosts = strv_join(job.hosts, ",");
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *temporary = env_value(environ, "TMPDIR");
    const char *job_id = env_value(environ, "PBS_JOBID");

    char **settings = NULL;
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "FAKEPALS_", strlen("FAKEPALS_")) == 0)
            strv_add(&settings, *variable + strlen("FAKEPALS_"));
    env_set(&settings, "apid", job.apid);
    env_set(&settings, "job", job_id ? job_id : "");
    env_set(&settings, "host", job.hosts[node]);
    env_set(&settings, "hosts", hosts);
    env_set(&settings, "ranks", rank_text);
    env_set(&settings, "pmi", options.pmi);
    env_set(&settings, "directory", here ? here : "/");
    env_set(&settings, "wdir", options.directory ? options.directory : ".");
    strv_addf(&settings, "node=%d", node);
    strv_addf(&settings, "size=%d", options.ranks);
    strv_addf(&settings, "depth=%d", options.depth);
    if (is_local_launch())
        env_set(&settings, "local", temporary ? temporary : "/tmp");
    if (job.debugged || variable_is("STARTUP_BARRIER", "1"))
        strv_add(&settings, "armed=1");
    if (options.label)
        strv_add(&settings, "label=1");
    if (options.label || options.line_buffer)
        strv_add(&settings, "lines=1");
    return settings;
}

static void start_shepherds(struct event_base *base)
{
    struct evbuffer *programs = describe_programs();
    for (int node = 0; node < job.node_count; node++) {
        int fd = node_connect(is_local_launch() ? NULL : job.hosts[node], "run", true);
        evutil_make_socket_nonblocking(fd);
        job.nodes[node] = bufferevent_socket_new(base, fd, 0);
        bufferevent_setcb(job.nodes[node], on_frames, NULL, on_closed, job.hosts[node]);
        bufferevent_enable(job.nodes[node], EV_READ);
        AUTO_STRV char **settings = node_settings(node);
        frame_put_strings(bufferevent_get_output(job.nodes[node]), SETTINGS, 0, settings);
        bufferevent_write(job.nodes[node], evbuffer_pullup(programs, -1),
                          evbuffer_get_length(programs));
    }
    evbuffer_free(programs);
}

int main(int argc, char **argv)
{
    options_read(&options, argc, argv);
    check_faults();
    job.debugged = MPIR_being_debugged;
    job.apid = random_uuid();
    for (int rank = 0; rank < options.ranks; rank++)
        if (node_of(rank) == job.node_count)
            strv_add(&job.hosts, options.hosts[job.node_count++]);
    job.nodes = xcalloc((size_t)job.node_count, sizeof(struct bufferevent *));
    job.table = xcalloc((size_t)options.ranks, sizeof *job.table);
    if (options.verbose)
        fprintf(stderr, "Launching application %s\n", job.apid);

    const char *limit = prefixed_variable(options.prefix, "RPC_TIMEOUT");
    struct timeval start_limit = {.tv_sec = limit ? whole_number("RPC timeout", limit) : 60};
    struct event_base *base = new_event_base();
    start_shepherds(base);
    signal(SIGPIPE, SIG_IGN);
    static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        event_add(evsignal_new(base, passed_on[i], on_signal, NULL), NULL);
    job.input = event_new(base, STDIN_FILENO, EV_READ, on_input, NULL);
    job.start_limit = evtimer_new(base, on_start_limit, NULL);
    event_add(job.start_limit, &start_limit);
    event_add(event_new(base, -1, EV_PERSIST, on_second, NULL), &(struct timeval){.tv_sec = 1});
    event_base_dispatch(base);
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    return job.status;
}
