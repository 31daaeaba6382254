/* What the cluster's second user, bob, can do to a job through us: nothing. His side is
 * tests/faults/stranger. */
#include <sys/stat.h>

#include "hands.h"

#define EACH_HOST(host) for (const char *const *host = LIST(LOGIN, "n1"); *(host); (host)++)

/* Starts shell commands as bob, and gives the file that has their output. */
static char *start_as_bob(const char *host, const char *commands)
{
    char *output = write_file(text("%s/output", GOT(mkdtemp(here("bobXXXXXX")))), "");
    shell("chmod go+rx .. . $(dirname %s); chmod go+w %s", output, output);
    char *script =
        write_script(text("%s.sh", output), text("exec >>%s 2>&1\n%s", output, commands));

    assert_true(order(host, "bob %s", script));
    return output;
}

static char *await_word(const char *output, const char *word)
{
    for (double deadline = now() + PATIENCE; !strstr(read_file(output), word);)
        if (!pause_before(deadline))
            FAIL("bob has not said '%s': %s", word, read_file(output));
    return read_file(output);
}

static char *as_bob(const char *host, const char *commands)
{
    return await_word(start_as_bob(host, text("%s; echo finished", commands)), "finished");
}

/* Those that the agent or the daemon on HOST listens at. */
static char *our_ports(const char *host)
{
    bool login = strcmp(host, LOGIN) == 0;
    char *proc = text("%s/proc/%d", login ? "" : text("/run/hosts/%s", host),
                      GOT(process_on(host, login ? "cti-agent" : "cti-daemon", "")));
    char *ports = shell("cd %s; cat net/tcp* | while read -r _ at _ state _ _ _ _ _ inode _; do\n"
                        "[ $state = 0A ] && ls -l fd | grep -qF \"[$inode]\" || continue\n"
                        "printf '%%d ' 0x${at#*:}; done",
                        proc);

    assert_true(*ports);
    return ports;
}

static char *start_stranger(const char *host, const char *arguments)
{
    return start_as_bob(host, text("PORTS='%s' DAEMON=%s %s %d %s", our_ports(host),
                                   beside_suite("../libexec/cti/cti-daemon"),
                                   beside_suite("stranger"), getuid(), arguments));
}

TEST(cannot_release_signal_or_join)
{
    need_hands();
    struct job *job = held(3, 2, "@rank");
    char *id = keep(GOT(cti_getAppId(job->app))), *cti = beside_suite("../bin/cti");

    EACH_HOST(host)
    {
        char *said = await_word(start_stranger(*host, "meddle"), "finished");
        assert_lacks(said, "accepted");
        assert_contains(said, "refused: a signal");
        assert_contains(said, "refused: a daemon");
        if (strcmp(*host, LOGIN) != 0)
            assert_contains(said, "refused: a rank's hello");
    }
    char *said = as_bob(
        LOGIN, text("for job in %s pid:%d; do %s signal $job --signal KILL || echo refused; done",
                    id, getpid(), cti));
    assert_int_equal(count_in(said, "refused\n"), 2);
    assert_lacks(said, "--help");
    release(job);
    assert_true_table(job);
    assert_unharmed(job);
}

TEST(cannot_read_files_or_learn_the_key)
{
    need_hands();
    setenv("CTI_DEBUG", "1", 1);
    struct job *job = held(3, 1, "@rank");
    cti_session_id_t session = new_session(job);
    cti_manifest_id_t manifest = GOT(cti_createManifest(session));

    OK(cti_addManifestFile(manifest, write_file("file", "confidential")));
    OK(cti_sendManifest(manifest));
    char *key = shell("tr '\\0' '\\n' </proc/%d/environ | sed -n 's/^CTI_DAEMON_KEY=//p'",
                      process_on(LOGIN, "srun", "cti-daemon"));
    assert_int_equal(strlen(key), 64);
    EACH_HOST(host)
    {
        char *seen = await_word(start_stranger(*host, "look"), "finished");
        assert_contains(seen, "cti-daemon");
        assert_lacks(seen, key);
        assert_lacks(seen, "confidential");
        assert_lacks(seen, "is answered");
    }
    assert_lacks(as_bob(LOGIN, "scontrol show job; scontrol show step"), key);
    assert_contains(as_bob("n1", text("cat %s/file", (char *)keep(cti_getSessionFileDir(session)))),
                    "Permission denied");
    cti_deregisterApp(job->app);
    assert_string_equal(
        shell("cat /tmp/cti-agent.login.%d.log /run/hosts/*/tmp/cti-*.log >logs\n"
              "find /tmp/ /run/hosts/*/tmp -maxdepth 1 -name 'cti-*.log' -user %d -delete",
              process_on(LOGIN, "cti-agent", ""), getuid()),
        "");
    assert_contains(read_file("logs"), "is answered");
    assert_lacks(read_file("logs"), key);
}

/* The name of a job's directory shows in srun's arguments, so he can have it first. The launcher
 * here waits for him to. */
static void launch_onto_planted_name(const char *planting)
{
    need_hands();
    setenv("CTI_BACKEND_TMPDIR", "/tmp", 1);
    setenv("CTI_LAUNCHER_WRAPPER",
           write_script("late",
                        "echo \"$*\" | grep -o '/tmp/cti-job-[0-9a-f]*' >draft; mv draft name\n"
                        "until [ -e planted ]; do sleep 0.02; done; exec \"$@\""),
           1);
    char *bait = as_bob("n1", "mktemp -d");
    bait[strcspn(bait, "\n")] = 0;
    as_bob("n1", text("chmod 777 %s", bait));
    struct job *job = plan(3, 1, "@rank");

    pid_t tool = fork();
    assert_true(tool >= 0);
    if (tool == 0) {
        assert_refused(try_held(job, NULL), 0, "not this user's own directory");
        exit(0);
    }
    EVENTUALLY(exists("name"));
    char *name = shell("cat name");
    as_bob("n1", text("%s %s %s", planting, bait, name));
    write_file("planted", "");
    assert_int_equal(wait_child(tool), 0);
    assert_nothing_left();
    assert_int_equal(marked(job, "main"), 0);
    assert_string_equal(as_bob("n1", text("ls -A %s/; rm -rf %s %s", name, name, bait)),
                        "finished\n");
}

TEST(cannot_redirect_files_by_a_link)
{
    launch_onto_planted_name("ln -s");
}

TEST(cannot_redirect_files_by_a_directory)
{
    launch_onto_planted_name("mv");
}

/* The daemons are kept back until the crowd is at the agent's port. They then
 * have less time to come in than a stranger has for its handshake. */
static void work_in_a_crowd(const char *kind)
{
    need_hands();
    setenv("CTI_TREE_FANOUT", "1", 1);
    setenv("CTI_START_TIMEOUT", "15", 1);
    char *prolog = write_script("prolog", text("until [ -e %s ]; do sleep 0.02; done", here("go")));
    setenv("CTI_SLURM_DAEMON_ARGS", text("--task-prolog=%s", prolog), 1);
    char *crowd = text("crowd %s %s", kind, here("enough"));
    struct job *job = plan(3, 1, "@rank");

    pid_t tool = fork();
    assert_true(tool >= 0);
    if (tool == 0) {
        GOT(try_held(job, NULL));
        await_word(start_stranger("n1", crowd), "crowded");
        assert_string_equal(ask(start_server(job), NULL, "here"), "0-2=here");
        release(job);
        assert_unharmed(job);
        exit(0);
    }
    EVENTUALLY(process_on(LOGIN, "srun", "cti-daemon"));
    char *output = start_stranger(LOGIN, crowd);
    await_word(output, "crowded");
    write_file("go", "");
    int status = wait_child(tool);
    write_file("enough", "");
    await_word(output, "finished");
    assert_int_equal(status, 0);
}

TEST(silent_connections_delay_nobody)
{
    work_in_a_crowd("silence");
}

TEST(unfinished_handshakes_delay_nobody)
{
    work_in_a_crowd("half");
}

TEST(garbage_delays_nobody)
{
    work_in_a_crowd("garbage");
}
