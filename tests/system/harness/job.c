#include "suite.h"

void plan_more(struct job *job, int nodes, int per_node, const char *command)
{
    int most = to_int(GOT(getenv("SUITE_NODES")));
    if (nodes > most) {
        per_node = per_node * nodes / most;
        nodes = most;
    }
    job->nodes = nodes > job->nodes ? nodes : job->nodes;
    job->ranks += nodes * per_node;

    AUTO_STRV char **words = NULL;
    if (nodes > 0)
        OK(strv_add_words(
            &words, ask_launcher("%sshape %d %d", job->argv ? "further_" : "", nodes, per_node)));
    OK(strv_add_words(&words, command));

    char **argv = strv_copy(job->argv);
    if (job->argv)
        strv_add(&argv, ":");
    for (size_t i = 0; i < strv_count(words); i++) {
        if (words[i][0] == '@')
            strv_extend(&argv, STRV(program(words[i] + 1), job->marks));
        else
            strv_add(&argv, words[i]);
    }
    job->argv = keep_list(argv);
}

struct job *plan(int nodes, int per_node, const char *command)
{
    struct job *job = keep(xcalloc(1, sizeof *job));
    job->marks = GOT(mkdtemp(here("jobXXXXXX")));
    job->output = write_file(text("%s/output", job->marks), "");
    plan_more(job, nodes, per_node, command);
    return job;
}

cti_app_id_t try_held(struct job *job, const char *const *env)
{
    AUTO_CLOSE int fd = open_file(job->output, O_WRONLY | O_APPEND);
    return job->app = cti_launchAppBarrier(ARGV(job), fd, fd, NULL, NULL, env);
}

cti_app_id_t try_running(struct job *job, const char *const *env)
{
    AUTO_CLOSE int fd = open_file(job->output, O_WRONLY | O_APPEND);
    return job->app = cti_launchApp(ARGV(job), fd, fd, NULL, NULL, env);
}

static char **whole_command(const struct job *job)
{
    char **command = NULL;
    OK(strv_add_words(&command, ask_launcher("echo \"$launcher\"")));
    strv_extend(&command, job->argv);
    return keep_list(command);
}

cti_app_id_t try_command(struct job *job, cti_hold_t hold, int *status)
{
    AUTO_CLOSE int fd = open_file(job->output, O_WRONLY | O_APPEND);
    char **command = cti_current_wlm() == CTI_WLM_LOCALHOST ? job->argv : whole_command(job);
    job->app =
        cti_launchCommand((const char *const *)command, hold, fd, fd, -1, NULL, NULL, status);
    return job->app;
}

struct job *held(int nodes, int per_node, const char *command)
{
    struct job *job = plan(nodes, per_node, command);
    GOT(try_held(job, NULL));
    return job;
}

struct job *running(int nodes, int per_node, const char *command)
{
    struct job *job = plan(nodes, per_node, command);
    GOT(try_running(job, NULL));
    await_main(job);
    return job;
}

struct job *start_by_hand(struct job *job)
{
    job->launcher = start_child(whole_command(job), job->output);
    await_main(job);
    return job;
}

int marked(const struct job *job, const char *mark)
{
    return count_files(text("%s/%s.*", job->marks, mark));
}

int signalled(const struct job *job, int signal)
{
    return marked(job, text("signal%d", signal));
}

void await_main(const struct job *job)
{
    for (double deadline = now() + PATIENCE; marked(job, "main") != job->ranks;)
        if (!pause_before(deadline))
            FAIL("stuck: %d of %d ranks have reached main", marked(job, "main"), job->ranks);
}

void assert_held(const struct job *job)
{
    allow_time();
    if (marked(job, "main") > 0)
        FAIL("early: %d ranks have reached main", marked(job, "main"));
}

void release(const struct job *job)
{
    assert_held(job);
    OK(cti_releaseAppBarrier(job->app));
    await_main(job);
}

int finish(const struct job *job)
{
    write_file(text("%s/finish", job->marks), "");
    if (job->launcher)
        return wait_child(job->launcher);
    int status;
    OK(cti_waitApp(job->app, PATIENCE, &status));
    return status;
}

void assert_unharmed(const struct job *job)
{
    allow_time();
    assert_int_equal(finish(job), 0);
    assert_int_equal(marked(job, "done"), job->ranks);
}

/* A rank's mark is named main.HOST.PID, and holds its rank if the launcher has told it. */
static void check_rank(const struct job *job, const char *kernel_name, int rank, pid_t pid)
{
    char *mark = text("%s/main.%s.%d", job->marks, kernel_name, pid);
    if (!exists(mark))
        FAIL("rank %d is not pid %d on %s", rank, pid, kernel_name);
    if (*read_file(mark))
        assert_int_equal(to_int(read_file(mark)), rank);
}

void assert_true_table(const struct job *job)
{
    assert_int_equal(cti_getNumAppPEs(job->app), job->ranks);
    assert_int_equal(cti_getNumAppNodes(job->app), job->nodes);
    char **names = keep_list(GOT(cti_getAppHostsList(job->app)));
    cti_hostsList_t *placement = GOT(cti_getAppHostsPlacement(job->app));
    cti_process_t *processes = keep(GOT(cti_getAppProcesses(job->app)));
    assert_int_equal(strv_count(names), job->nodes);
    assert_int_equal(placement->numHosts, job->nodes);

    char *seen = on_nodes(job, "echo $NODE $(uname -n) $COUNT $FIRST $RANKS $PIDS");
    char **lines = keep_list(strv_split(seen, "\n"));
    int total = 0;
    for (int node = 0; node < job->nodes; node++) {
        char **words = keep_list(strv_split(lines[node], " "));
        int count = to_int(words[2]);
        char **ranks = words + 4, **pids = ranks + count;
        assert_string_equal(words[0], names[node]);
        assert_string_equal(words[0], placement->hosts[node].hostname);
        assert_int_equal(count, placement->hosts[node].numPes);
        assert_int_equal(strv_count(ranks), 2 * count);
        assert_string_equal(words[3], ranks[0]);
        for (int i = 0; i < count; i++) {
            int rank = to_int(ranks[i]);
            assert_in_range(rank, i > 0 ? to_int(ranks[i - 1]) + 1 : 0, job->ranks - 1);
            assert_int_equal(processes[rank].host, node);
            assert_int_equal(processes[rank].pid, to_int(pids[i]));
            check_rank(job, words[1], rank, processes[rank].pid);
        }
        total += count;
    }
    assert_int_equal(total, job->ranks);
    cti_destroyHostsList(placement);
}

struct job *plan_exactly(int nodes, int ranks, const char *arguments)
{
    need_nodes(nodes);
    struct job *job = plan(0, 0, arguments);
    job->nodes = nodes;
    job->ranks = ranks;
    return job;
}

void launch_and_check(struct job *job)
{
    GOT(try_held(job, NULL));
    release(job);
    assert_true_table(job);
}
