/* A barrier launch of a shape that SUITE_SEED picks, while other processes fight for the CPUs. */
#include <sched.h>

#include "suite.h"

static unsigned seed;

static int below(int limit)
{
    return rand_r(&seed) / 16 % limit;
}

#define ONE_OF(...) LIST(__VA_ARGS__)[below((int)COUNT_OF(LIST(__VA_ARGS__)) - 1)]

static void load_processors(void)
{
    cpu_set_t allowed;
    OK(sched_getaffinity(0, sizeof allowed, &allowed));
    pid_t test = getpid();
    for (int i = 0; i < CPU_COUNT(&allowed) && i < 4; i++) {
        if (fork() != 0)
            continue;
        while (getppid() == test)
            ;
        _exit(0);
    }
}

TEST(launch, .in_rounds = true)
{
    seed = (unsigned)to_int(GOT(getenv("SUITE_SEED"))) * 2654435761U;
    write_script("wrap", "uname >/dev/null; exec \"$@\"");
    int nodes = 1 + below(4), per_node = 1 + below(4);
    const char *options = below(4) ? "" : ask_launcher("echo \"$without_environment\"");
    const char *outer = ONE_OF("", "", "./wrap", "/usr/bin/taskset ffffffff", "/usr/bin/env -i");
    const char *inner = ONE_OF("", "", "./wrap", "/usr/bin/env -i");
    const char *rank = ONE_OF("@rank", "@rank", "@rank-static", "@rank-asan");
    const char *disturbance = ONE_OF("", "", "kill -CONT $PIDS", "probe resume");
    if (strcmp(rank, "@rank-static") == 0 && strstr(ask_launcher("echo $lacks"), "static"))
        rank = "@rank";
    setenv("CTI_TREE_FANOUT", ONE_OF("1", "2", "32"), 1);
    char *command = text("%s %s %s %s", options, outer, inner, rank);
    printf("%d by %d, fan-out %s: %s; then: %s\n", nodes, per_node, getenv("CTI_TREE_FANOUT"),
           command, disturbance);

    load_processors();
    struct job *job = held(nodes, per_node, command);
    if (*disturbance) {
        on_nodes(job, disturbance);
        assert_held(job);
    }
    assert_int_equal(marked(job, "main"), 0);
    OK(cti_releaseAppBarrier(job->app));
    await_main(job);
    assert_int_equal(finish(job), 0);
}
