/* What the groups for Open MPI and MPICH share. */
#ifndef CTI_TEST_MPIRUN_H
#define CTI_TEST_MPIRUN_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "suite.h"

static inline void need_cluster(void)
{
    if (!getenv("SUITE_CLUSTER"))
        skip_because("it needs the test cluster's hosts, or changes the user's ~/.ssh");
}

/* A job of that size, which the OPTIONS place. */
static inline struct job *plan_with(int nodes, int ranks, const char *options, const char *command)
{
    struct job *job = plan(0, 0, text("%s -n %d %s", options, ranks, command));
    job->nodes = nodes;
    job->ranks = ranks;
    return job;
}

static inline struct job *plan_on(int nodes, int ranks, const char *hosts)
{
    return plan_with(nodes, ranks, ask_launcher("on_hosts %s", hosts), "@rank");
}

static inline cti_ssh_ops_t *ssh_ops(void)
{
    void *ops = NULL;
    assert_int_equal(cti_open_ops(&ops), CTI_WLM_SSH);
    return ops;
}

/* A socket on the loopback address, which refuses connections until it listens. */
static inline int bound_socket(int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    OK(bind(fd, (struct sockaddr *)&address, sizeof address));
    OK(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    *port = ntohs(address.sin_port);
    return fd;
}

static inline void forget_configuration(void)
{
    shell("rm -f ~/.ssh/config");
}

static inline void configure_ssh(const char *lines)
{
    need_cluster();
    write_file(text("%s/.ssh/config", getenv("HOME")), lines);
    shell("chmod 600 ~/.ssh/config");
    atexit(forget_configuration);
}

/* For ssh, HOST is from now on one that takes a connection and says nothing, or one that refuses.
 */
static inline void break_host(const char *host, bool silent)
{
    int port, fd = bound_socket(&port);

    if (silent)
        OK(listen(fd, 8));
    configure_ssh(text("Host %s\nHostName 127.0.0.1\nPort %d\nHostKeyAlias login\n", host, port));
}

#endif
