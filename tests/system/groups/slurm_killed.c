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
