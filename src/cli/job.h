/* A job that the command has launched or attached to, and the programs it runs on the job's nodes.
 * Failures record their cause in error_text(). */
#ifndef CTI_CLI_JOB_H
#define CTI_CLI_JOB_H

#include "common/rangeset.h"
#include "cti.h"

#define AUTO_JOB AUTO(job_close)
#define AUTO_REPLIES AUTO(replies_clear)

/* A zeroed one is closed. */
struct job {
    cti_app_id_t app;
    char *id;
    int rank_count;
    char **hosts;
    cti_process_t *processes; /* by rank */
    cti_session_id_t session; /* made when first needed */
    cti_tool_id_t probe;      /* see probe.h */
};

/* NAME is as the user gave it, or NULL for their only job. */
int job_attach(struct job *job, const char *name);

/* Takes over APP, which is the result of a launch. */
int job_adopt(struct job *job, cti_app_id_t app);

/* Ends our programs on the nodes, and the job too if it was launched. */
void job_close(struct job *job);

/* NULL for a rank that had ended before it was found. */
const char *job_host(const struct job *job, int64_t rank);

/* The hosts that have any of RANKS, as a list of strings. */
char **job_hosts_of(const struct job *job, const struct rangeset *ranks);

/* Fills SET from TEXT, or with all ranks if that is NULL. Fails for a rank that the job lacks. */
int job_select_ranks(const struct job *job, const char *text, struct rangeset *set);

/* A new manifest in the job's session; 0 on failure. */
cti_manifest_id_t job_manifest(struct job *job);

/* Starts NAME, a program in this installation's libexec/cti, on each node; 0 on failure.
 * MANIFEST has what else to stage, or is 0. */
cti_tool_id_t job_start_tool(struct job *job, cti_manifest_id_t manifest, const char *name,
                             const char *const args[]);

/* Records the library's last failure as ours, and returns -1. */
int library_failure(void);

void replies_clear(cti_replyList_t **replies);

#endif
