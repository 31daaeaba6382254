/* Tool daemons and the back-end library. */
#include <netinet/in.h>
#include <sys/socket.h>

#include "suite.h"

TEST(back_end_agrees_with_front_end)
{
    struct job *job = held(2, 2, "@rank");
    char *expected = text("%s %s %s -1", cti_version(), cti_wlm_type_toString(cti_current_wlm()),
                          (char *)keep(GOT(cti_getAppId(job->app))));
    assert_string_equal(on_nodes(job, "echo $VERSION $WLM $APP_ID $CHANNEL"),
                        from_each_node(job, expected));
}

TEST(start_in_the_session)
{
    on_nodes(held(2, 1, "@rank"), "set -x; test $PWD = $ROOT_DIR; test $TMPDIR = $TMP_DIR\n"
                                  "test $(command -v probe) = $BIN_DIR/probe\n"
                                  "echo :$LD_LIBRARY_PATH: | grep :$LIB_DIR:\n"
                                  "test $(readlink /proc/$$/fd/1) = /dev/null\n"
                                  "test $(readlink /proc/$$/fd/2) = /dev/null");
}

TEST(arguments_and_environment_arrive_as_given)
{
    struct job *job = held(1, 1, "@rank");
    char *tool = write_script(
        hidden("tool"), text("printf '[%%s]' \"$@\" \"${EMPTY-unset}\" \"$FULL\" >%s; mv %s %s",
                             here("draft"), here("draft"), here("got")));
    OK(cti_execToolDaemon(new_manifest(job), tool, LIST("", "a b", "'$x;\n", ""),
                          LIST("EMPTY=", "FULL=a=b c")));
    EVENTUALLY(exists("got"));
    assert_string_equal(read_file("got"), "[][a b]['$x;\n][][][a=b c]");

    OK(unlink("got"));
    OK(cti_execToolDaemon(new_manifest(job), tool, NULL, NULL));
    EVENTUALLY(exists("got"));
    assert_string_equal(read_file("got"), "[unset][]");
}

/* PATH has another program by this name. */
TEST(bare_name_means_what_was_added)
{
    struct job *job = held(2, 1, "@rank");
    cti_session_id_t session = new_session(job);
    char *tool = write_script(hidden("true"), text("mktemp %s", here("ran.XXXXXX")));
    for (int turn = 1; turn <= 2; turn++) {
        cti_manifest_id_t manifest = GOT(cti_createManifest(session));
        if (turn == 1)
            OK(cti_addManifestBinary(manifest, tool));
        OK(cti_execToolDaemon((int)manifest, "true", NULL, NULL));
        assert_int_equal(cti_manifestIsValid(manifest), 0);
        EVENTUALLY(count_files("ran.*") == turn * job->nodes);
    }
}

TEST(failed_start_fails_the_call)
{
    struct job *job = held(2, 1, "@rank");
    assert_refused(cti_execToolDaemon(new_manifest(job), "no-such-tool", NULL, NULL), 1,
                   "no-such-tool");
    assert_refused(cti_execToolDaemon(new_manifest(job), "true", NULL, LIST("FORMLESS")), 1,
                   "FORMLESS");

    assert_refused(cti_execToolDaemon(new_manifest(job), program("rank-unloadable"), NULL, NULL), 1,
                   "libmissing.so");

    shell("echo '#!/no/such/shell' >orphan; chmod +x orphan");
    assert_refused(cti_execToolDaemon(new_manifest(job), "./orphan", NULL, NULL), 1, "orphan");
    assert_contains(cti_error_str(), keep_list(GOT(cti_getAppHostsList(job->app)))[0]);
    release(job);
    assert_unharmed(job);
}

TEST(one_copy_ending_leaves_the_rest_alone)
{
    struct job *job = running(3, 1, "@rank");
    cti_session_id_t session = new_session(job);
    struct script lasting = start_script(job, GOT(cti_createManifest(session)), "await over");
    for (const char *const *end = LIST("exit 1", "kill -KILL $$", "kill -ABRT $$"); *end; end++)
        start_script(job, GOT(cti_createManifest(session)),
                     text("[ $FIRST != 0 ] || { ulimit -c 0; mktemp $HERE/ending.XXXXXX; %s; }\n"
                          "await over; mktemp $HERE/lasted.XXXXXX",
                          *end));
    EVENTUALLY(count_files("ending.*") == 3);
    allow_time();
    write_file("over", "");
    finish_script(lasting);
    EVENTUALLY(count_files("lasted.*") >= 3 * (job->nodes - 1));
    assert_unharmed(job);
}

TEST(libraries_work_in_descendants)
{
    struct job *job = held(2, 1, "@rank");
    char *names = keep(strv_join(keep_list(GOT(cti_getAppHostsList(job->app))), "\n"));
    assert_string_equal(on_nodes(job, "cd /; setsid sh -c 'probe name'"), text("%s\n", names));
}

TEST(nodes_reach_the_address_given_first)
{
    char *address = keep(GOT(cti_getHostname()));
    struct sockaddr_in bound = {0};
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    OK(listen(listener, 16));
    OK(getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}));
    on_nodes(held(2, 1, "@rank"), text("probe connect %s %d", address, ntohs(bound.sin_port)));
}

TEST(sigterm_gives_time_to_write_results)
{
    struct job *job = held(2, 1, "@rank");
    cti_session_id_t session = new_session(job);
    start_script(job, GOT(cti_createManifest(session)),
                 "trap 'sleep 0.2; test -d $ROOT_DIR && mark saved; exit' TERM\n"
                 "mark working; sleep 300 & wait");
    EVENTUALLY(count_files("working.*") == job->nodes);
    OK(cti_destroySession(session));
    assert_int_equal(count_files("saved.*"), job->nodes);
    release(job);
}

TEST(sigkill_follows_after_ten_seconds)
{
    struct job *job = held(1, 1, "@rank");
    cti_session_id_t session = new_session(job);
    start_script(job, GOT(cti_createManifest(session)),
                 "trap '' TERM; sleep 300 & echo $! >$HERE/pid; mark working; wait");
    EVENTUALLY(exists("working.0"));
    double start = now();
    OK(cti_destroySession(session));
    assert_true(now() - start >= 9.9);
    on_nodes(job, "test ! -e /proc/$(cat $HERE/pid)");
    release(job);
}

TEST(destroying_one_session_spares_anothers_daemons)
{
    struct job *job = held(2, 1, "@rank");
    cti_tool_id_t tool = start_server(job);
    cti_session_id_t session = new_session(job);
    in_session(job, session, "(setsid sleep 300 & echo $! >$HERE/pid.$FIRST)");
    OK(cti_destroySession(session));
    on_nodes(job, "test ! -e /proc/$(cat $HERE/pid.$FIRST)");
    assert_string_equal(ask(tool, NULL, "alive"), "0-1=alive");
}
