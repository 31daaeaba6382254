#include "daemon/gate/gate.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/wire.h"
#include "daemon/gate/programs.h"
#include "daemon/gate/relay.h"

struct gate gate;

static char **find_variable(char *const *env, const char *name, size_t length)
{
    for (; env && *env; env++)
        if (strncmp(*env, name, length) == 0 && (*env)[length] == '=')
            return (char **)env;
    return NULL;
}

const char *gate_getenv(char *const *env, const char *name)
{
    char **entry = find_variable(env, name, strlen(name));
    return entry ? *entry + strlen(name) + 1 : NULL;
}

/* The value of the first of NAMES that is set. */
static bool read_number(char *const *env, const char *names, uint32_t *number)
{
    for (size_t length; (length = strcspn(names, ",")); names += length + (names[length] != 0)) {
        char **entry = find_variable(env, names, length);
        if (entry) {
            *number = (uint32_t)strtoul(*entry + length + 1, NULL, 10);
            return true;
        }
    }
    return false;
}

/* The entry of ENV for the variable that the condition is about. */
static char **condition_subject(char *const *env)
{
    const char *condition = gate.field[GATE_CONDITION];
    return find_variable(env, condition, strcspn(condition, "="));
}

void gate_locate(struct place *place, char *const *env)
{
    char **subject = condition_subject(env);

    if (*gate.field[GATE_CONDITION] &&
        (!subject || strcmp(*subject, gate.field[GATE_CONDITION]) != 0))
        return;
    /* A task's prolog has all of the task's variables, and they have the task's pid. */
    const char *task = gate_getenv(env, "SLURM_TASK_PID");
    if (strstr(gate.field[GATE_RANK_VARIABLES], "SLURM_") && task &&
        strtol(task, NULL, 10) != getpid() && gate_getenv(env, "SLURM_SCRIPT_CONTEXT"))
        return;
    place->in_rank = read_number(env, gate.field[GATE_RANK_VARIABLES], &place->rank);
    read_number(env, gate.field[GATE_SIZE_VARIABLES], &place->size);
    place->heir = getpid();
}

void gate_describe(const struct place *place, char *assignment)
{
    char *end = stpcpy(assignment, GATE_VARIABLE "=");

    for (int i = 0; i < GATE_PLACE; i++)
        end = stpcpy(stpcpy(end, gate.field[i]), ";");
    if (place->in_rank)
        sprintf(end, "%u,%u,%d", place->rank, place->size, place->heir);
}

static bool read_instructions(void)
{
    enum {
        ROOM_FOR_PLACE = 64
    };
    const char *value = gate_getenv(environ, GATE_VARIABLE);
    char *rest = gate.text;
    Dl_info self;
    struct stat file;

    if (!value || strlen(value) + ROOM_FOR_PLACE >= sizeof gate.text || !dladdr(&gate, &self))
        return false;
    gate.path = self.dli_fname;
    gate.owner = stat(gate.path, &file) == 0 ? file.st_uid : getuid();
    stpcpy(gate.text, value);
    for (int i = 0; i < GATE_FIELDS; i++)
        if (!(gate.field[i] = strsep(&rest, ";")))
            return false;

    char *at = (char *)gate.field[GATE_PLACE];
    gate.place.in_rank = *at != 0;
    if (gate.place.in_rank) {
        gate.place.rank = (uint32_t)strtoul(at, &at, 10);
        gate.place.size = (uint32_t)strtoul(at + (*at != 0), &at, 10);
        gate.place.heir = (pid_t)strtol(at + (*at != 0), NULL, 10);
    }
    return true;
}

/* Wiped as well as removed, since /proc shows the original strings. */
static void remove_variable(char **entry)
{
    memset(*entry, 0, strlen(*entry));
    do
        entry[0] = entry[1];
    while (*entry++);
}

/* In place, and not by unsetenv: a shell has one of its own, and main is given this very array. */
void gate_leave_no_trace(void)
{
    char **entry = find_variable(environ, GATE_VARIABLE, strlen(GATE_VARIABLE));
    if (entry)
        remove_variable(entry);

    entry = find_variable(environ, "LD_PRELOAD", strlen("LD_PRELOAD"));
    if (entry) {
        char *value = *entry + strlen("LD_PRELOAD=");
        size_t before = strlen(value);
        preload_without_gate(value, value);
        memset(value + strlen(value), 0, before - strlen(value));
        if (!*value)
            remove_variable(entry);
    }
    gate_close_directory();
}

void gate_end_rank(const struct place *place, const char *why)
{
    dprintf(STDERR_FILENO, "cti: rank %u ends before main: %s\n", place->rank, why);
    kill(getpid(), SIGKILL);
    _exit(1);
}

static int connect_to_daemon(void)
{
    struct sockaddr_un address;
    socklen_t size = gate_address(&address, gate.field[GATE_TOKEN], 0);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    pid_t daemon = -1;

    if (fd >= 0 && TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, size)) == 0)
        daemon = gate_peer(fd);
    if (daemon < 0) {
        close(fd);
        return -1;
    }
    /* Under Yama, this lets the daemon's descendants attach, and nobody else. */
    if (daemon > 0)
        prctl(PR_SET_PTRACER, daemon);
    return fd;
}

static time_t seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec;
}

/* The bell is up before the second try, so a daemon that starts after that try finds it. */
static int await_daemon(void)
{
    int fd = connect_to_daemon();
    if (fd >= 0)
        return fd;

    struct sockaddr_un address;
    socklen_t size = gate_address(&address, gate.field[GATE_TOKEN], getpid());
    int bell = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    time_t deadline = seconds_now() + strtol(gate.field[GATE_SECONDS], NULL, 10);
    /* Pids repeat across containers. Without a bell, it looks again every second. */
    int patience_ms = bind(bell, (struct sockaddr *)&address, size) == 0 ? 5000 : 1000;

    while ((fd = connect_to_daemon()) < 0 && seconds_now() <= deadline) {
        char ring;
        if (poll(&(struct pollfd){.fd = bell, .events = POLLIN}, 1, patience_ms) == 1)
            recv(bell, &ring, 1, 0);
    }
    close(bell);
    return fd;
}

void gate_ask(const struct place *place, enum gate_intent intent)
{
    /* Further down a rank the daemon has been met already, and will not come back if it is gone. */
    bool met = *gate.field[GATE_PLACE] || gate.released;
    int fd = met || intent == GATE_RELAYING ? connect_to_daemon() : await_daemon(), page;
    struct gate_hello hello = {intent, place->rank, place->size};
    char answer;

    if (fd < 0 && (intent == GATE_RELAYING || (met && intent == GATE_PASSING)))
        return;
    if (fd < 0)
        gate_end_rank(place, met ? "the tool has gone" : "no tool came for it in time");
    if (descriptors_send(fd, &hello, sizeof hello, NULL, 0) < 0 ||
        descriptors_receive(fd, &answer, 1, &page, 1) != 1)
        gate_end_rank(place, "the tool has gone");
    close(fd);
    if (page >= 0) {
        void *memory = mmap(NULL, 1, PROT_READ, MAP_SHARED, page, 0);
        gate.released = memory == MAP_FAILED ? NULL : memory;
        close(page);
    }
}

int gate_reach(const char *host)
{
    struct gate_reach reach = {.hello.intent = GATE_REACHING};
    int fd = connect_to_daemon(), line = -1;
    char answer;

    if (fd < 0)
        return -1;
    snprintf(reach.host, sizeof reach.host, "%s", host);
    if (descriptors_send(fd, &reach, sizeof reach, NULL, 0) >= 0)
        descriptors_receive(fd, &answer, 1, &line, 1);
    close(fd);
    return line;
}

static const struct link_map *loaded_as(const char *name)
{
    const struct link_map *map = _r_debug.r_map;
    while (map && strcmp(basename(map->l_name), basename(name)) != 0)
        map = map->l_next;
    return map;
}

/* By what the program itself needs. A profiler that is preloaded brings MPI into every command. */
static bool links_parallel_library(void)
{
    const struct link_map *needed[1024] = {_r_debug.r_map};

    for (size_t next = 0, count = 1; next < count; next++) {
        const char *names = NULL;
        for (const ElfW(Dyn) *entry = needed[next]->l_ld; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == DT_STRTAB) // NOLINTNEXTLINE(performance-no-int-to-ptr)
                names = (const char *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < needed[next]->l_addr
                                                                ? needed[next]->l_addr
                                                                : 0));
        for (const ElfW(Dyn) *entry = needed[next]->l_ld; names && entry->d_tag != DT_NULL;
             entry++) {
            if (entry->d_tag != DT_NEEDED)
                continue;
            if (library_is_parallel(names + entry->d_un.d_val))
                return true;
            const struct link_map *map = loaded_as(names + entry->d_un.d_val);
            size_t at = 0;
            while (at < count && needed[at] != map)
                at++;
            if (map && at == count && count < COUNT_OF(needed))
                needed[count++] = map;
        }
    }
    return false;
}

static void executable_of(pid_t pid, char path[PATH_MAX])
{
    char link[64] = "/proc/self/exe";
    if (pid)
        sprintf(link, "/proc/%d/exe", pid);
    long length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
}

static bool is_child_of_named_wrapper(void)
{
    char parent[PATH_MAX];

    if (!*gate.field[GATE_WRAPPER])
        return false;
    executable_of(getppid(), parent);
    return strcmp(basename(parent), basename(gate.field[GATE_WRAPPER])) == 0;
}

static void read_script(char *const *arguments)
{
    static char script[64 << 10];
    bool inline_script = false;

    for (arguments++; *arguments && **arguments == '-'; arguments++)
        inline_script |= (*arguments)[1] != '-' && strchr(*arguments, 'c');
    if (!*arguments)
        return;
    if (!inline_script) {
        /* pread, so that a script on a pipe is left for the shell. */
        int fd = open(*arguments, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        long length = fd < 0 ? -1 : pread(fd, script, sizeof script, 0);
        if (fd >= 0)
            close(fd);
        if (length <= 0 || length == sizeof script)
            return;
    }
    script_read(&gate.script, inline_script ? *arguments : script);
}

static void pass_through(const char *self, char *const *arguments)
{
    static char assignment[GATE_TEXT_SIZE];
    char **entry = find_variable(environ, GATE_VARIABLE, strlen(GATE_VARIABLE));

    gate.active = true;
    gate_describe(&gate.place, assignment);
    if (entry)
        *entry = assignment;
    if (gate.place.heir == getpid()) {
        gate.arguments = arguments;
        if (program_is_shell(self))
            read_script(arguments);
    }
}

void gate_hold(void)
{
    int saved = errno;

    gate_ask(&gate.place, GATE_HOLDING);
    gate_leave_no_trace();
    errno = saved;
}

static void enter_rank(const char *self, char *const *arguments)
{
    if (gate.place.heir == HEIR_NEXT || is_child_of_named_wrapper())
        gate.place.heir = getpid();

    if (strcmp(gate.field[GATE_HOLDS], "first") != 0 &&
        program_is_wrapper(self, gate.field[GATE_WRAPPER])) {
        gate_ask(&gate.place, GATE_PASSING);
        if (gate.released && !*gate.released) {
            gate_enter_container(self, arguments);
            pass_through(self, arguments);
        } else {
            gate_leave_no_trace();
        }
    } else if (gate.place.heir == getpid() ||
               (links_parallel_library() && !program_describes_mpi(self))) {
        if (!gate_postpone_hold())
            gate_hold();
    } else if (program_queues_jobs(self)) {
        gate_leave_no_trace();
    } else {
        pass_through(self, arguments);
    }
}

/* Of the launchers that a script runs, the one that removes the ticket is the first. */
static bool is_later_launcher(const char *self, char *const *arguments)
{
    char **entry = find_variable(environ, TICKET_VARIABLE, strlen(TICKET_VARIABLE));

    if (!entry || !program_is_launcher(self) || !arguments[1] || !arguments[2])
        return false;
    bool later = unlink(*entry + strlen(TICKET_VARIABLE "=")) < 0;
    remove_variable(entry);
    return later;
}

__attribute__((constructor)) static void enter_gate(int count, char **arguments)
{
    int saved = errno;
    char self[PATH_MAX];

    if (count > 0 && read_instructions()) {
        executable_of(0, self);
        /* A relay that srun has started may have a rank of its own. */
        if (!gate.place.in_rank && !(*gate.field[GATE_RELAYS] && program_is_relay(arguments[0])))
            gate_locate(&gate.place, environ);
        if (gate.place.in_rank)
            enter_rank(self, arguments);
        else if ((*gate.field[GATE_CONDITION] && condition_subject(environ)) ||
                 program_queues_jobs(self) || is_later_launcher(self, arguments))
            gate_leave_no_trace();
        else
            gate.active = true;
        /* So that it can tell a release from a launch that has failed, once the daemon is gone. */
        if (gate.active && !gate.place.in_rank && *gate.field[GATE_RELAYS]) {
            gate_ask(&gate.place, GATE_RELAYING);
            if (!gate.released &&
                (program_is_relay(arguments[0]) || program_may_be_mpirun(arguments[0])))
                gate_end_rank(&gate.place, "the tool has gone");
        }
    }
    errno = saved;
}
