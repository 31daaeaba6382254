/* Logging in. Each test runs an sshd of its own on this host, which ssh knows as "far", and
 * attaches through it to a job that runs here. */
#include <arpa/inet.h>
#include <sys/prctl.h>
#include <sys/un.h>

#include "mpirun.h"

static struct job *job;
static int port;

/* It ends with the test. */
static pid_t start_server_process(char *const *argv)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(open_file("servers", O_WRONLY | O_CREAT | O_APPEND), STDOUT_FILENO);
        dup2(STDOUT_FILENO, STDERR_FILENO);
        execvp(argv[0], argv);
        _exit(127);
    }
    return child;
}

static void make_key(const char *name, const char *type, const char *passphrase)
{
    shell("ssh-keygen -q -t %s %s -a 1 -N '%s' -f %s && cat %s.pub >>authorized", type,
          strcmp(type, "rsa") == 0 ? "-b 2048" : "", passphrase, name, name);
}

static void know_host_by(const char *key)
{
    shell("echo '[127.0.0.1]:%d' $(cut -d' ' -f1,2 %s.pub) >known", port, key);
}

static void configure_far(const char *more)
{
    configure_ssh(text("Host far\n%s\nHostName 127.0.0.1\nPort %d\nUserKnownHostsFile %s\n"
                       "IdentityFile %s\n",
                       more, port, here("known"), here("key")));
}

/* OPTIONS are lines for the server. */
static void prepare(const char *options)
{
    need_cluster();
    make_key("host", "ed25519", "");
    close(bound_socket(&port));
    write_file("sshd_config",
               text("%s\nListenAddress 127.0.0.1:%d\nHostKey %s\nAuthorizedKeysFile %s\n"
                    "StrictModes no\nPidFile none\nUsePAM no\nPasswordAuthentication no\n",
                    options, port, here("host"), here("authorized")));
    start_server_process(STRV("/usr/sbin/sshd", "-D", "-e", "-f", here("sshd_config")));
    know_host_by("host");
    configure_far("");

    /* Notes each log-in that is ssh's and not libssh2's. */
    shell("mkdir bin");
    write_script("bin/ssh", text("case \"$*\" in *' -G '*) ;; *) : >%s; esac; exec %s \"$@\"",
                                 here("by-ssh"), shell("command -v ssh")));
    job = start_by_hand(plan_on(1, 2, "localhost:2"));
    setenv("PATH", text("%s:%s", here("bin"), getenv("PATH")), 1);
    EVENTUALLY(strstr(read_file("servers"), "Server listening"));
}

static cti_app_id_t attach_far(void)
{
    return ssh_ops()->registerRemoteJob("far", job->launcher);
}

static void assert_attaches(void)
{
    job->app = GOT(attach_far());
    assert_true_table(job);
    cti_deregisterApp(job->app);
}

static void assert_attaches_by_libssh2(void)
{
    assert_attaches();
    assert_false(exists("by-ssh"));
}

TEST(kinds_of_key)
{
    prepare("");
    for (const char *const *type = LIST("ed25519", "ecdsa", "rsa"); *type; type++) {
        assert_false(exists("by-ssh"));
        shell("rm -f key key.pub");
        make_key("key", *type, "");
        assert_attaches();
    }
    assert_unharmed(job);
}

TEST(hashed_known_hosts_with_the_servers_second_key)
{
    make_key("second", "ecdsa", "");
    make_key("key", "ed25519", "");
    prepare(text("HostKey %s", here("second")));
    know_host_by("second");
    shell("ssh-keygen -H -f known 2>&1; (printf '# note\\n\\nodd line\\n'; cat known) | "
          "sed 's/$/\\r/' >saved; mv saved known");
    assert_attaches_by_libssh2();
    assert_unharmed(job);
}

TEST(after_the_tree_has_set_up_openssl)
{
    prepare("");
    make_key("key", "ed25519", "");
    cti_deregisterApp(GOT(attach_by_launcher(job->launcher)));
    assert_attaches_by_libssh2();
    assert_unharmed(job);
}

TEST(key_in_an_agent)
{
    prepare("");
    make_key("elsewhere", "ed25519", "");
    setenv("SSH_AUTH_SOCK", hidden("agent"), 1);
    pid_t agent = start_server_process(STRV("ssh-agent", "-D", "-a", hidden("agent")));
    EVENTUALLY(strstr(read_file("servers"), "Agent pid"));
    shell("ssh-add -q elsewhere; rm elsewhere");
    assert_attaches_by_libssh2();

    OK(kill(agent, SIGSTOP));
    setenv("CTI_NODE_TIMEOUT", "2", 1);
    cti_app_id_t app = attach_far();
    OK(kill(agent, SIGKILL));
    assert_refused(app, 0, "ssh-agent");
    assert_unharmed(job);
}

TEST(variables)
{
    prepare("");
    configure_ssh("Host far\nHostName 127.0.0.1\n");
    setenv("CTI_SSH_PORT", text("%d", port), 1);
    shell("mkdir 'my keys'; cp known 'my keys/known_hosts'");
    make_key("id_ecdsa", "ecdsa", "");
    shell("mv id_ecdsa* 'my keys'");
    setenv("CTI_SSH_DIR", here("my keys"), 1);
    assert_attaches_by_libssh2();

    shell("rm 'my keys'/*");
    make_key("private", "ed25519", "open sesame");
    shell("mv private.pub public");
    setenv("CTI_SSH_KNOWNHOSTS_PATH", here("known"), 1);
    setenv("CTI_SSH_PRIKEY_PATH", here("private"), 1);
    setenv("CTI_SSH_PUBKEY_PATH", here("public"), 1);
    setenv("CTI_SSH_PASSPHRASE", "open sesame", 1);
    assert_attaches_by_libssh2();
    assert_unharmed(job);
}

static void assert_refused_with_no_prompt(const char *cause)
{
    setenv("SSH_ASKPASS", write_script("ask", text(": >%s; echo yes", here("asked"))), 1);
    setenv("SSH_ASKPASS_REQUIRE", "force", 1);
    assert_refused(attach_far(), 0, cause);
    assert_contains(cti_error_str(), "far");
    assert_false(exists("asked"));
}

TEST(locked_key_or_wrong_user)
{
    prepare("");
    make_key("key", "ed25519", "open sesame");
    assert_refused_with_no_prompt(text("%s is locked", here("key")));

    setenv("CTI_SSH_PASSPHRASE", "open sesame", 1);
    configure_far("User stranger");
    assert_refused_with_no_prompt("no key lets stranger in");
    assert_unharmed(job);
}

TEST(unknown_changed_or_revoked_host_key)
{
    prepare("");
    make_key("key", "ed25519", "");
    configure_far("StrictHostKeyChecking no");
    write_file("known", "");
    assert_refused_with_no_prompt("host key is unknown");
    assert_string_equal(read_file("known"), "");

    know_host_by("key");
    assert_refused_with_no_prompt("host key has changed");

    know_host_by("host");
    shell("echo '@revoked *' $(cat host.pub) >>known");
    assert_refused_with_no_prompt("revoked");
    assert_unharmed(job);
}

TEST(jump_hosts_are_checked_as_strictly)
{
    prepare("");
    make_key("key", "ed25519", "");
    for (const char *const *way =
             LIST("ProxyJump first", text("ProxyJump first,%s@second:%d", getenv("USER"), port),
                  "ProxyJump second\nHost second\nProxyJump first");
         *way; way++) {
        configure_far(
            text("%s\nHost first\nUserKnownHostsFile %s\nHost *\nStrictHostKeyChecking no", *way,
                 here("known-first")));
        write_file("known-first", "");
        assert_refused_with_no_prompt("Host key verification failed");
        assert_string_equal(read_file("known-first"), "");
        shell("cp known known-first");
        assert_attaches();
    }
    assert_unharmed(job);
}

TEST(what_only_ssh_can_do)
{
    prepare(text("TrustedUserCAKeys %s", here("authority.pub")));
    make_key("authority", "ed25519", "");
    make_key("key", "ed25519", "");
    shell(": >authorized; ssh-keygen -q -s authority -I test -n $USER key.pub");
    assert_attaches();
    assert_true(exists("by-ssh"));
    assert_unharmed(job);
}

TEST(server_that_takes_one_at_a_time)
{
    prepare("MaxStartups 1");
    make_key("key", "ed25519", "");
    pid_t tools[3];
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if ((tools[i] = fork()) == 0)
            _exit(cti_getNumAppPEs(attach_far()));
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        assert_int_equal(wait_child(tools[i]), job->ranks);

    /* A connection that says nothing keeps the one place. */
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int idle = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    OK(connect(idle, (struct sockaddr *)&address, sizeof address));
    setenv("CTI_NODE_TIMEOUT", "4", 1);
    assert_refused(attach_far(), 0, "kex_exchange_identification");
    assert_contains(cti_error_str(), "far");
    assert_unharmed(job);
}

TEST(host_that_is_an_option)
{
    assert_refused(ssh_ops()->registerRemoteJob("-V", 1), 0, "not a host's name");
}
