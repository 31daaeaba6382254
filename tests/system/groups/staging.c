/* Sessions and manifests. What is staged comes from where the nodes may not see it. */
#include "suite.h"

static struct job *job;
static cti_session_id_t session;
static cti_manifest_id_t manifest;

static void next_manifest(void)
{
    manifest = GOT(cti_createManifest(session));
}

static void begin(void)
{
    job = held(2, 1, "@rank");
    session = new_session(job);
    next_manifest();
    shell("cp -a %s %s %s", program("value1"), program("value2"), hidden(""));
}

/* Sends the manifest with a script, which must print LINE on each node. */
static void assert_staged(const char *commands, const char *line)
{
    assert_string_equal(finish_script(start_script(job, manifest, commands)),
                        from_each_node(job, line));
    next_manifest();
}

TEST(directories_are_known_early_and_private)
{
    begin();
    char *root = keep(GOT(cti_getSessionRootDir(session)));
    char *paths = text("%s %s/bin %s/lib %s %s/tmp", root, root, root, root, root);
    assert_string_equal(text("%s %s %s %s %s", root, (char *)keep(cti_getSessionBinDir(session)),
                             (char *)keep(cti_getSessionLibDir(session)),
                             (char *)keep(cti_getSessionFileDir(session)),
                             (char *)keep(cti_getSessionTmpDir(session))),
                        paths);
    assert_staged("test -d bin -a -d lib -a -d tmp\n"
                  "echo $ROOT_DIR $BIN_DIR $LIB_DIR $FILE_DIR $TMP_DIR $(stat -c %a $ROOT_DIR)",
                  text("%s 700", paths));
    assert_string_not_equal(keep(GOT(cti_getSessionRootDir(new_session(job)))), root);

    assert_int_equal(cti_sessionIsValid(session), 1);
    OK(cti_destroySession(session));
    assert_int_equal(cti_sessionIsValid(session), 0);
    assert_int_equal(cti_manifestIsValid(manifest), 0);
    on_nodes(job, text("test ! -e %s", root));
    release(job);
}

TEST(several_manifests_and_their_lock_files)
{
    begin();
    cti_manifest_id_t empty = GOT(cti_createManifest(session));
    OK(cti_addManifestFile(manifest, write_file(hidden("late"), "")));
    assert_int_equal(strv_count(keep_list(cti_getSessionLockFiles(session))), 0);
    OK(cti_sendManifest(empty));
    assert_int_equal(cti_manifestIsValid(empty), 0);
    assert_int_equal(cti_sendManifest(empty), 1);
    assert_int_equal(cti_manifestIsValid(manifest), 1);
    in_session(job, session, "test ! -e late");
    OK(cti_sendManifest(manifest));

    char **locks = keep_list(GOT(cti_getSessionLockFiles(session)));
    assert_true(strv_count(locks) >= 3);
    in_session(job, session, text("ls late %s", (char *)keep(strv_join(locks, " "))));
}

TEST(files_by_path_or_on_path)
{
    begin();
    shell("cd %s; mkdir path; echo found >path/listed; : >empty; echo linked >target\n"
          "ln -s target link; echo odd >'a b;$c'",
          hidden(""));
    setenv("PATH", text("%s:%s", getenv("PATH"), hidden("path")), 1);
    write_file("near", "relative\n");
    for (const char *const *name = LIST("listed", "./near", hidden("empty"), hidden("link"),
                                        hidden("a b;$c"), hidden("path/../empty"));
         *name; name++)
        OK(cti_addManifestFile(manifest, *name));
    assert_staged("echo $(cat listed near empty link 'a b;$c')", "found relative linked odd");
}

TEST(binary_brings_its_libraries)
{
    begin();
    OK(cti_addManifestBinary(manifest, hidden("value1/show1")));
    OK(cti_addManifestBinary(manifest, hidden("value1/show1")));
    assert_staged("test -e lib/libouter.so.1 -a -e lib/libinner.so.1; show1", "1");
}

TEST(library_by_path_or_by_search)
{
    begin();
    setenv("LD_LIBRARY_PATH", hidden("value2/lib"), 1);
    OK(cti_addManifestLibrary(manifest, "libouter.so.1"));
    OK(cti_addManifestLibrary(manifest, "libm.so.6"));
    OK(cti_addManifestLibrary(manifest, program("libearly.so")));
    assert_staged(
        "cd lib; cat libm.so.6 libearly.so libouter.so.1 >/dev/null; cksum <libinner.so.1",
        shell("cksum <%s", hidden("value2/lib/libinner.so.1")));
}

TEST(dependencies_can_be_left_out)
{
    begin();
    OK(cti_setAttribute(CTI_ATTR_STAGE_DEPENDENCIES, "0"));
    OK(cti_addManifestBinary(manifest, hidden("value1/show1")));
    OK(cti_setAttribute(CTI_ATTR_STAGE_DEPENDENCIES, "1"));
    assert_staged("test ! -e lib/libouter.so.1; ls bin/show1", "bin/show1");
}

TEST(dependencies_are_found_without_running_anything)
{
    begin();
    OK(cti_addManifestBinary(manifest, write_script(hidden("noisy"), text(": >%s", here("ran")))));
    OK(cti_sendManifest(manifest));
    assert_false(exists("ran"));
}

TEST(directory_tree)
{
    begin();
    shell("cd %s; mkdir -p tree/deep/er tree/void; echo leaf >tree/deep/er/leaf\n"
          "ln -s deep/er/leaf tree/link; cp /bin/true tree/run; ln -s . tree/loop",
          hidden(""));
    OK(cti_addManifestLibDir(manifest, hidden("tree/")));
    assert_staged("case $LD_LIBRARY_PATH in *tree*) false; esac\n"
                  "cd lib/tree; test -d void; ./run; echo $(cat deep/er/leaf link)",
                  "leaf leaf");
}

TEST(directory_that_has_grown)
{
    begin();
    shell("cd %s; mkdir -p tree/old; echo 1 >tree/old/a", hidden(""));
    OK(cti_addManifestLibDir(manifest, hidden("tree")));
    OK(cti_sendManifest(manifest));
    shell("cd %s; mkdir tree/new; echo 2 >tree/old/b; echo 3 >tree/new/c", hidden(""));
    manifest = GOT(cti_createManifest(session));
    OK(cti_addManifestLibDir(manifest, hidden("tree")));
    assert_staged("cd lib/tree; echo $(cat old/a old/b new/c)", "1 2 3");
}

TEST(directory_on_nodes_that_share_the_place)
{
    setenv("CTI_BACKEND_TMPDIR", here("."), 1);
    struct job *sharing = held(4, 1, "@rank");
    shell("cd %s; mkdir -p tree/deep; seq 200 | split -l1 - tree/deep/", hidden(""));
    for (int round = 0; round < 10; round++) {
        manifest = new_manifest(sharing);
        OK(cti_addManifestLibDir(manifest, hidden("tree")));
        assert_string_equal(
            finish_script(start_script(sharing, manifest, "cat lib/tree/deep/* | wc -l")),
            from_each_node(sharing, "200"));
    }
}

TEST(two_files_under_one_name)
{
    begin();
    shell("cd %s; mkdir a b; echo a >a/name; echo b >b/name", hidden(""));
    OK(cti_addManifestFile(manifest, hidden("a/name")));
    assert_refused(cti_addManifestFile(manifest, hidden("b/name")), 1, "name");
    assert_staged("cat name", "a");

    OK(cti_addManifestFile(manifest, hidden("a/name")));
    assert_refused(cti_addManifestFile(manifest, hidden("b/name")), 1, "name");
    assert_staged("cat name", "a");
}

TEST(clashing_dependencies_each_serve_their_daemon)
{
    begin();
    for (const int *value = (int[]){1, 2, 1, 0}; *value; value++) {
        char *show = hidden(text("value%d/show%d", *value, *value));
        int status;
        OK(cti_waitTool(GOT(cti_startTool(manifest, show, LIST("exit"), NULL)), PATIENCE, &status));
        assert_int_equal(status, *value);
        next_manifest();
    }
}

TEST(clashing_dependency_serves_a_helper_of_the_daemon)
{
    const char *first = hidden("value1/show1"), *second = hidden("value2/show2");
    int status;

    begin();
    OK(cti_addManifestBinary(manifest, first));
    OK(cti_sendManifest(manifest));
    next_manifest();
    OK(cti_addManifestBinary(manifest, second));
    char *tool = write_script(hidden("tool"), "show2 exit");
    OK(cti_waitTool(GOT(cti_startTool(manifest, tool, NULL, NULL)), PATIENCE, &status));
    assert_int_equal(status, 2);

    /* The daemon's own comes first. */
    next_manifest();
    OK(cti_addManifestBinary(manifest, second));
    OK(cti_waitTool(GOT(cti_startTool(manifest, first, LIST("exit"), NULL)), PATIENCE, &status));
    assert_int_equal(status, 1);
}

TEST(failed_add_leaves_the_manifest_usable)
{
    begin();
    OK(cti_addManifestFile(manifest, write_file(hidden("good"), "good\n")));
    shell("cd %s; mkfifo pipe; : >secret; chmod 0 secret", hidden(""));
    assert_refused(cti_addManifestFile(manifest, "no-such-file"), 1, "no-such-file");
    assert_refused(cti_addManifestFile(manifest, hidden("value1")), 1, "value1");
    assert_refused(cti_addManifestFile(manifest, hidden("pipe")), 1, "pipe");
    assert_refused(cti_addManifestFile(manifest, hidden("secret")), 1, "secret");
    assert_refused(cti_addManifestBinary(manifest, hidden("good")), 1, "good");
    assert_refused(cti_addManifestBinary(manifest, "no-such-binary"), 1, "no-such-binary");
    assert_refused(cti_addManifestLibrary(manifest, "libnone.so.9"), 1, "libnone.so.9");
    assert_refused(cti_addManifestLibDir(manifest, hidden("good")), 1, "good");
    assert_refused(cti_addManifestLibDir(manifest, "no-such-tree"), 1, "no-such-tree");
    assert_refused(cti_addManifestFile(manifest, write_file(hidden("bin"), "")), 1, "bin");
    assert_staged("test ! -e bin/good; cat good", "good");
}

TEST(file_that_vanishes_before_it_is_sent)
{
    begin();
    OK(cti_addManifestFile(manifest, write_file(hidden("fleeting"), "content")));
    OK(unlink(hidden("fleeting")));
    assert_refused(cti_sendManifest(manifest), 1, "fleeting");
    in_session(job, session, "test ! -e fleeting");
}

TEST(file_appears_whole_to_a_daemon_that_polls)
{
    begin();
    struct script watcher =
        start_script(job, manifest, "mark polling; until [ -e big ]; do :; done; stat -Lc %s big");
    shell("head -c 20000000 /dev/urandom >%s", hidden("big"));
    EVENTUALLY(count_files("polling.*") == job->nodes);
    next_manifest();
    OK(cti_addManifestFile(manifest, hidden("big")));
    OK(cti_sendManifest(manifest));
    assert_string_equal(finish_script(watcher), from_each_node(job, "20000000"));
}

/* Same path, size and time; other content. */
TEST(nodes_are_asked_by_content)
{
    need_nodes(2);
    if (!getenv("SUITE_CLUSTER"))
        skip_because("needs nodes with a /tmp of their own");
    begin();
    char *path = write_file(hidden("twin"), "login\n");
    char *stamp = text("touch -d 2020-01-01 %s", path);
    shell("%s", stamp);
    on_nodes(job, text("mkdir -p %s; echo nodes >%s; %s", hidden(""), path, stamp));
    OK(cti_addManifestFile(manifest, path));
    assert_staged(text("rm -r %s; cat twin", getenv("SUITE_HIDDEN")), "login");
}

TEST(changed_file_is_sent_again_in_a_new_session)
{
    begin();
    for (const char *const *content = LIST("one", "two", "one"); *content; content++) {
        manifest = new_manifest(job);
        OK(cti_addManifestFile(manifest, write_file(hidden("file"), text("%s\n", *content))));
        assert_staged("cat file", *content);
    }
}

TEST(sessions_do_not_depend_on_each_other)
{
    begin();
    char *path = write_file(hidden("file"), "original\n");
    OK(cti_addManifestFile(manifest, path));
    OK(cti_sendManifest(manifest));
    cti_session_id_t first = session;

    session = new_session(job);
    next_manifest();
    OK(cti_addManifestFile(manifest, path));
    assert_staged("cat file", "original");
    OK(cti_destroySession(first));
    assert_staged("cat file", "original");
}

TEST(copy_that_a_tool_changed_is_not_used_again)
{
    begin();
    char *path = write_file(hidden("file"), "original\n");
    OK(cti_addManifestFile(manifest, path));
    assert_staged("echo tampered >file; cat file", "tampered");
    assert_string_equal(read_file(path), "original\n");

    manifest = new_manifest(job);
    OK(cti_addManifestFile(manifest, path));
    assert_staged("cat file", "original");
}
