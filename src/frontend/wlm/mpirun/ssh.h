/* Starting daemons over SSH. A host is logged in to through libssh2, with the settings that the
 * user's own ssh would use. What libssh2 cannot do is left to the launcher's remote shell. */
#ifndef CTI_MPIRUN_SSH_H
#define CTI_MPIRUN_SSH_H

#include "common/remote.h"
#include "frontend/agent/job.h"

/* ssh.c */

/* Returns when each of HOSTS has a daemon in the tree. SHELL is the launcher's remote shell with
 * its options, or NULL if that is not known. */
int ssh_start_daemons(struct job *job, char *const *hosts, char *const *shell);

/* ssh_settings.c */

struct ssh_settings {
    char *address, *port, *user;
    char *key_name; /* what the known hosts call it */
    char **known_hosts, **identities;
    char *agent;
    const char *public_key, *passphrase;
    bool has_proxy;
    char *jumps;    /* the value of ProxyJump */
    char **command; /* the ssh for this host: the one that was asked, as strict with its jumps */
};

/* An ssh command that never asks and never accepts a new host key, with the CTI_SSH_ variables and
 * then the options of SHELL, if that is an ssh. A host is to follow. */
char **ssh_command(char *const *shell, const struct context *context);

bool shell_is_ssh(char *const *shell);

/* Cuts up TEXT, which `ssh -G` printed. Says whether it had all that a log-in needs. */
bool ssh_settings_parse(struct ssh_settings *settings, char *text, const struct context *context);

int ssh_settings_read(struct ssh_settings *settings, char *const *command, const char *host,
                      const struct job *job, double deadline);
void ssh_settings_clear(struct ssh_settings *settings);

/* ssh_session.c */

enum ssh_outcome {
    SSH_DONE,
    SSH_BUSY,        /* the server hung up at once, as it does past MaxStartups */
    SSH_UNREACHABLE, /* no server answers */
    SSH_UNKNOWN_KEY, /* as far as libssh2 can read the known hosts */
    SSH_UNABLE,      /* another client might get in */
    SSH_FAILED
};

enum ssh_outcome ssh_session_run(const struct ssh_settings *settings,
                                 const struct remote_start *start);

#endif
