/* Real MPI programs, as the launcher's description lists them. */
#include "suite.h"

static char **mpi_programs(void)
{
    char **lines = keep_list(strv_split(ask_launcher("echo \"$mpi_programs\""), "\n"));
    if (!lines)
        skip_because("the launcher's description lists no MPI program");
    for (char **line = lines; *line; line++)
        if (!exists(program(GOT(strchr(*line, '@')) + 1)))
            skip_because(text("%s was not built", strchr(*line, '@') + 1));
    return lines;
}

static void assert_one_world(const struct job *job)
{
    EVENTUALLY(marked(job, "mpi") == job->ranks);
    for (char **mark = matching(text("%s/mpi.*", job->marks)); *mark; mark++) {
        char *rank = read_file(text("%s/main%s", job->marks, basename(*mark) + strlen("mpi")));
        assert_string_equal(read_file(*mark), text("%s of %d", rank, job->ranks));
    }
}

TEST(held_then_released)
{
    for (char **line = mpi_programs(); *line; line++) {
        struct job *job = held(2, 2, *line);
        release(job);
        assert_one_world(job);
        assert_true_table(job);
        assert_unharmed(job);
    }
}

TEST(child_of_a_script_is_the_rank)
{
    write_script("wrap", "uname >/dev/null; \"$@\"; exit $?");
    char *line = mpi_programs()[0], *name = GOT(strchr(line, '@'));
    struct job *job = held(2, 1, text("%.*s ./wrap %s", (int)(name - line), line, name));
    release(job);
    assert_one_world(job);
    assert_true_table(job);
    assert_unharmed(job);
}

/* By its text alone, the script is there to run the other program. */
TEST(named_in_a_script_before_another_program)
{
    char *line = mpi_programs()[0], *name = GOT(strchr(line, '@'));
    shell("ln -s %s rank; cp /bin/true other", program(name + 1));
    write_script("wrap", "shift; (sleep 0.1; ./rank \"$@\") & ./other; wait $!");
    struct job *job = held(1, 2, text("%.*s ./wrap %s", (int)(name - line), line, name));
    release(job);
    assert_true_table(job);
    assert_unharmed(job);
}

TEST(attached)
{
    need("attach");
    for (char **line = mpi_programs(); *line; line++) {
        struct job *job = start_by_hand(plan(2, 1, *line));
        assert_one_world(job);
        job->app = GOT(attach_by_launcher(job->launcher));
        assert_true_table(job);
        assert_unharmed(job);
    }
}
