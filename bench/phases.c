/* Times each operation of the C interface on one job.
 *
 *   phases ECHO_TOOL launch ARGUMENTS... [-- PATH...]
 *   phases ECHO_TOOL attach JOB [-- PATH...]
 *
 * Each PATH, a file, program or directory, is staged twice. A line of output has an operation's
 * name, its milliseconds, the processor milliseconds of the cgroup that BENCH_CGROUP names and
 * those of the agent's loop, and the bytes and packets that the agent has sent and received for it.
 */
#include <linux/tcp.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cti.h"

#include "common/clock.h"
#include "common/files.h"
#include "common/proc.h"
#include "common/strv.h"

#define CHECK(ok) ((ok) ? (void)0 : give_up(#ok))

enum {
    REPEATS = 5 /* of what is so quick that one figure is mostly noise */
};

struct reading {
    double wall, processor, agent, bytes, packets;
};

static struct reading before;
static pid_t agent;

static void give_up(const char *what)
{
    fprintf(stderr, "phases: %s: %s\n", what, cti_error_str());
    exit(1);
}

static void find_agent(void)
{
    AUTO_PIDS struct pid_list owned = proc_owned();

    for (size_t i = 0; i < owned.count; i++) {
        AUTO_STRV char **words = proc_arguments(owned.pids[i]);
        if (strv_count(words) == 2 && strstr(words[0], "/cti-agent") &&
            strtol(words[1], NULL, 10) == getpid())
            agent = owned.pids[i];
    }
}

static double number_after(const char *text, const char *label)
{
    const char *at = text ? strstr(text, label) : NULL;
    return at ? strtod(at + strlen(label), NULL) : 0;
}

static double processor_milliseconds(void)
{
    AUTO_FREE char *path =
        xformat("%s/cpu.stat", getenv("BENCH_CGROUP") ? getenv("BENCH_CGROUP") : "");
    AUTO_FREE char *usage = file_read(path, NULL);

    return number_after(usage, "usage_usec") / 1e3;
}

/* Work goes on after a call has returned, as when released ranks run, and it is that call's. */
static double processor_when_idle(void)
{
    double used = processor_milliseconds(), earlier = 0;

    for (int left = 200; left > 0 && used > earlier + 1; left--) {
        usleep(10000);
        earlier = used;
        used = processor_milliseconds();
    }
    return used;
}

static struct reading take_reading(void)
{
    struct reading reading = {.wall = now() * 1e3};

    reading.processor = processor_when_idle();
    AUTO_FREE char *times = proc_read(agent, "schedstat", NULL);
    AUTO_PIDS struct pid_list numbers = proc_descriptors(agent);
    AUTO_CLOSE int pidfd = proc_open(agent);

    reading.agent = number_after(times, "") / 1e6;
    for (size_t i = 0; i < numbers.count; i++) {
        AUTO_CLOSE int fd = proc_copy_descriptor(pidfd, numbers.pids[i]);
        struct tcp_info info = {0};
        getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
        reading.bytes += (double)(info.tcpi_bytes_sent + info.tcpi_bytes_received);
        reading.packets += info.tcpi_data_segs_out + info.tcpi_data_segs_in;
    }
    return reading;
}

static void print_lap(const char *name, const char *operand, struct reading after)
{
    printf("%s%s %.3f %.3f %.3f %.0f %.0f\n", name, operand, after.wall - before.wall,
           after.processor - before.processor, after.agent - before.agent,
           after.bytes - before.bytes, after.packets - before.packets);
    before = take_reading();
    before.processor = processor_milliseconds();
    before.wall = now() * 1e3;
}

static void lap(const char *name, const char *operand)
{
    print_lap(name, operand, take_reading());
}

static void gather(cti_tool_id_t tool)
{
    cti_replyList_t *list = cti_askTool(tool, NULL, "", 0, 600);

    CHECK(list && list->numReplies == 1 && list->numAbsences == 0);
    cti_destroyReplyList(list);
}

/* Until it has answered from every node. */
static cti_tool_id_t start_tool(cti_session_id_t session, const char *program)
{
    cti_tool_id_t tool = cti_startTool(cti_createManifest(session), program, NULL, NULL);

    CHECK(tool);
    gather(tool);
    return tool;
}

static cti_session_id_t stage(cti_app_id_t app, const char *path)
{
    cti_session_id_t session = cti_createSession(app);
    cti_manifest_id_t manifest = cti_createManifest(session);
    struct stat status;

    CHECK(manifest && stat(path, &status) == 0);
    CHECK((S_ISDIR(status.st_mode)    ? cti_addManifestLibDir
           : status.st_mode & S_IXUSR ? cti_addManifestBinary
                                      : cti_addManifestFile)(manifest, path) == 0);
    CHECK(cti_sendManifest(manifest) == 0);
    return session;
}

static void time_staging(cti_app_id_t app, const char *path)
{
    cti_session_id_t first = stage(app, path);
    lap("stage:", basename(path));
    cti_session_id_t second = stage(app, path);
    lap("stage_again:", basename(path));
    CHECK(cti_destroySession(first) == 0 && cti_destroySession(second) == 0);
    lap("unstage_both:", basename(path));
}

int main(int argc, char **argv)
{
    char **paths = argv + 1;

    CHECK(argc >= 4);
    bool launches = strcmp(argv[2], "launch") == 0;
    while (*paths && strcmp(*paths, "--") != 0)
        paths++;
    if (*paths)
        *paths++ = NULL;

    before = take_reading();
    cti_app_id_t app = launches ? cti_launchAppBarrier((const char *const *)argv + 3, STDERR_FILENO,
                                                       -1, NULL, NULL, NULL)
                                : cti_attachApp(argv[3]);
    CHECK(app);
    struct reading started = take_reading();
    find_agent();
    started.agent = take_reading().agent;
    print_lap(argv[2], "", started);

    cti_session_id_t session = cti_createSession(app);
    cti_tool_id_t tool = start_tool(session, argv[1]);
    lap("first_tool", "");
    start_tool(session, argv[1]);
    lap("next_tool", "");
    for (int i = 0; i < REPEATS; i++) {
        gather(tool);
        lap("gather", "");
    }
    cti_destroyHostsList(cti_getAppHostsPlacement(app));
    lap("placement", "");
    for (; *paths; paths++)
        time_staging(app, *paths);
    if (launches) {
        CHECK(cti_releaseAppBarrier(app) == 0);
        lap("release", "");
    }
    for (int i = 0; i < REPEATS; i++) {
        CHECK(cti_killApp(app, SIGWINCH) == 0);
        lap("signal", "");
    }
    CHECK(cti_destroySession(session) == 0);
    lap("destroy_session", "");

    AUTO_FREE char *status = proc_read(agent, "status", NULL);
    AUTO_PIDS struct pid_list descriptors = proc_descriptors(agent);
    cti_deregisterApp(app);
    agent = 0;
    before.agent = before.bytes = before.packets = 0;
    lap("deregister", "");
    printf("agent_peak_mib %.1f\nagent_descriptors %zu\n", number_after(status, "VmHWM:") / 1024,
           descriptors.count);
    return 0;
}
