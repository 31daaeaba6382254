/* Ranks and tool daemons under Apptainer, in an image made of this machine's own files. */
#include "suite.h"

static void make_image(void)
{
    shell("mkdir image; cd image; mkdir -p usr/bin usr/lib usr/lib64 etc tmp var/tmp proc sys dev\n"
          "ln -s usr/* .; touch etc/passwd etc/group etc/hosts etc/resolv.conf in_image\n"
          "mkdir .singularity.d; echo '#!/bin/sh' >.singularity.d/startscript\n"
          "chmod +x .singularity.d/startscript\n"
          "cp -L /bin/sh /bin/cat /bin/env /bin/mv /bin/sleep bin\n"
          "cp -L \"$(command -v timeout)\" bin/minder\n"
          "cp -L --parents $(ldd bin/* %s | grep -oE ' /(usr/)?lib[^ ]*|^.?/lib[^ ]*' | sort -u) .",
          probe_path());
    setenv("APPTAINER_BIND", text("%s,%s", here("."), program(".")), 1);
}

static void stop_instance(void)
{
    shell("apptainer instance stop --force box 2>&1");
}

/* Runs it on this host, so the job must be here too. */
static void start_instance(void)
{
    make_image();
    setenv("CTI_WLM_IMPL", "localhost", 1);
    shell("apptainer instance start image box >instance.log 2>&1 || { cat instance.log >&2; false; "
          "}");
    atexit(stop_instance);
}

static struct job *held_in_instance(void)
{
    start_instance();
    struct job *job = plan(0, 0, "-n 3 apptainer exec instance://box @rank");
    job->nodes = 1;
    job->ranks = 3;
    GOT(try_held(job, NULL));
    return job;
}

static void assert_ranks_are_in_the_image(const struct job *job)
{
    char *seen = on_nodes(job, "for pid in $PIDS; do\n"
                               "    test -e /proc/$pid/root/in_image; cat /proc/$pid/comm; done");
    assert_int_equal(count_in(seen, "rank\n"), job->ranks);
}

/* One rank to a node, since ranks with pids of their own could leave marks of the same name. */
static void check_held_and_released(const char *command)
{
    struct job *job = held(2, 1, command);
    assert_ranks_are_in_the_image(job);
    on_nodes(job, "kill -CONT $PIDS");
    release(job);
    assert_unharmed(job);
}

TEST(the_program_inside_is_the_rank)
{
    make_image();
    struct job *job = held(2, 2, "apptainer exec image @rank inspect");
    assert_ranks_are_in_the_image(job);
    release(job);
    assert_true_table(job);
    char *found = read_file(matching(text("%s/found.*", job->marks))[0]);
    assert_lacks(found, "CTI_GATE");
    assert_lacks(found, "cti-gate");
    assert_lacks(found, "descriptor 200");
    assert_unharmed(job);
}

TEST(clean_environment)
{
    make_image();
    check_held_and_released("apptainer exec --cleanenv image @rank");
}

TEST(own_process_ids)
{
    make_image();
    check_held_and_released("apptainer exec --pid image @rank");
}

TEST(own_tmp)
{
    make_image();
    check_held_and_released("apptainer exec --containall image @rank");
}

TEST(own_network)
{
    make_image();
    struct job *job = plan(1, 2, "apptainer exec --net --network none image @rank");
    assert_int_equal(try_held(job, NULL), 0);
    assert_int_equal(marked(job, "main"), 0);
    assert_contains(read_file(job->output), "ends before main");
}

TEST(static_program_behind_env)
{
    make_image();
    struct job *job = held(1, 2, "apptainer exec image env @rank-static");
    release(job);
    assert_unharmed(job);
}

TEST(backend_wrapper_inside)
{
    make_image();
    setenv("CTI_BACKEND_WRAPPER", "minder", 1);
    check_held_and_released("apptainer exec image minder --foreground 300 @rank");
}

TEST(backend_wrapper_is_the_runtime)
{
    make_image();
    setenv("CTI_BACKEND_WRAPPER", "apptainer", 1);
    check_held_and_released("apptainer exec image @rank");
}

TEST(tool_daemons_join_the_instance)
{
    setenv("CTI_CONTAINER_INSTANCE", "instance://box", 1);
    struct job *job = held_in_instance();
    on_nodes(job, "test -e /in_image");
    assert_ranks_are_in_the_image(job);
    on_nodes(job, "$BIN_DIR/probe resume");
    assert_string_equal(ask(start_server(job), NULL, "parity"), "0,2=even 1=odd");
    release(job);
    assert_unharmed(job);
    cti_deregisterApp(job->app);
}

TEST(tool_daemons_outside_the_instance)
{
    struct job *job = held_in_instance();
    on_nodes(job, "test ! -e /in_image");
    assert_ranks_are_in_the_image(job);
    release(job);
    assert_unharmed(job);
}

TEST(no_such_instance)
{
    setenv("CTI_CONTAINER_INSTANCE", "absent", 1);
    struct job *job = held(2, 1, "@rank");
    assert_refused(cti_execToolDaemon(new_manifest(job), "true", NULL, NULL), 1,
                   "CTI_CONTAINER_INSTANCE");
}
