/* The bodies of the larger requests in protocol.h. What a get function fills in is the caller's to
 * clear, also after a failure, and its plain strings stay in the message. */
#ifndef CTI_MESSAGES_H
#define CTI_MESSAGES_H

#include "cti.h"

#include "common/digest.h"
#include "common/files.h"
#include "common/wire.h"

/* How a daemon tells a job's ranks from the other processes on its node. */
struct rank_probe {
    /* NAME=value, all of which a rank has. NAME= takes any value, and NAME alone a path in the
     * same directory as the daemon's own value. */
    char **marks;
    char **rank_variables; /* the first that is set gives its number */
    char **size_variables; /* and the job's size */
    bool has_relays;       /* the launcher is an mpirun: see daemon/gate/relay.h */
};

struct job_setup {
    cti_wlm_type_t wlm;
    const char *job_id;
    const char *directory;     /* to make, for all that we put on the node; "" until OP_SETTLE */
    const char *log_directory; /* "" for no logs */
    const char *wrapper;       /* CTI_BACKEND_WRAPPER, or "" */
    bool launched;             /* the ranks end if the agent dies */
    struct rank_probe probe;

    cti_hold_t hold;
    const char *gate_token;
    const char *gate_path;  /* as the ranks preload it */
    const char *gate_image; /* if it has a size, the daemon puts it at gate_path */
    size_t gate_size;
    bool stopped_at_exec; /* the launcher stopped the listed ranks before their loader ran */
    bool native_barrier;  /* the launcher has armed a barrier of its own, which ranks stop in */
    bool killed_with_job; /* the manager kills the daemons when the job's last rank has ended */

    /* See daemon/spread.h. */
    const char *spread_command;
    char **relay_env;
};

void put_job_setup(struct writer *writer, const struct job_setup *setup);
void get_job_setup(struct reader *reader, struct job_setup *setup);
void job_setup_clear(struct job_setup *setup); /* of one that was read */
void rank_probe_clear(struct rank_probe *probe);

/* What a node has found of a running mpirun's job: see daemon/survey.h. */
struct survey {
    pid_t launcher;    /* on its own host; else 0 */
    char **contact;    /* texts that are all in the relay_contact of this job's relays */
    char **hosts;      /* those to which remote shells run from here */
    char **shell;      /* such a shell's words before the host */
    char **callers;    /* the addresses of hosts to which none runs any more */
    char **allocation; /* empty, or a Slurm job's number and those of its nodes that have relays */
    bool awaits_relay;
    uint32_t ranks, size;
    uint32_t nameless; /* processes that should be ranks, and do not show a number */
};

void put_survey(struct writer *writer, const struct survey *survey);
void get_survey(struct reader *reader, struct survey *survey);
void survey_clear(struct survey *survey);

enum offer_kind {
    OFFER_FILE,
    OFFER_DEPENDENCY, /* a file that a link to the node's own copy can stand for */
    OFFER_DIRECTORY
};

struct offer {
    enum offer_kind kind;
    const char *name;   /* within the session */
    const char *source; /* where the agent has it */
    bool executable;
    uint64_t size;
    struct digest digest;
    struct file_stamp stamp; /* of the source */
};

void put_offer(struct writer *writer, const struct offer *offer);
void get_offer(struct reader *reader, struct offer *offer);

struct tool_start {
    uint32_t session, tool;
    bool has_channel;
    bool check_libraries;  /* some were not staged, so the node must be asked for them */
    const char *container; /* CTI_CONTAINER_INSTANCE, or "" */
    const char *lock_name;
    char **argv; /* argv[0] is within the session */
    char **env;
    char **library_directories; /* within the session, in order */
};

void put_tool_start(struct writer *writer, const struct tool_start *start);
void get_tool_start(struct reader *reader, struct tool_start *start);
void tool_start_clear(struct tool_start *start);

#endif
