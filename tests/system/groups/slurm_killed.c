/* An srun that is killed tells Slurm nothing. The runner checks that no job stays. */
#include "suite.h"

TEST(before_its_job_has_an_id)
{
    struct job *job = plan(1, 1, "--hold @rank");
    pid_t tool = fork();

    assert_true(tool >= 0);
    if (tool == 0) {
        assert_refused(try_held(job, NULL), 0, "status 137");
        exit(0);
    }
    EVENTUALLY(*ask_launcher("list_jobs"));
    OK(kill(find_launcher(job), SIGKILL));
    assert_int_equal(wait_child(tool), 0);
}

/* The usual way to end a process that may be stopped. Slurm's own has the other order. */
TEST(sigterm_and_then_sigcont_take_no_files)
{
    struct job *job = running(2, 1, "@rank stubborn");
    cti_session_id_t session = new_session(job);
    in_session(job, session, "echo kept >file");
    const char *daemon = "p=$$; until [ $(cat /proc/$p/comm) = cti-daemon ]; do "
                         "p=$(cut -d' ' -f4 /proc/$p/stat); done";
    on_nodes(job, text("%s; kill -TERM $p", daemon));
    on_nodes(job, text("%s; kill -CONT $p", daemon));
    assert_string_equal(in_session(job, session, "cat file"), from_each_node(job, "kept"));
    assert_unharmed(job);
}
