/* cti: launch or attach to a parallel job, hold its ranks, stage files and start tool daemons.
 *
 * A tool's front end links libcommontools_fe and uses the cti_* calls. The daemons that it starts
 * on the nodes link libcommontools_be and use the cti_be_* calls.
 *
 * Unless a call says otherwise:
 *  - an int result is 0 for success and 1 for failure; an id of 0 or a NULL pointer is a failure;
 *    cti_error_str then gives the cause;
 *  - a list of strings ends in NULL;
 *  - a returned char *, char ** (with each string in it) or cti_srunProc_t * is released by free;
 *  - any thread may make any call, and a stale id is an ordinary failure.
 */
#ifndef CTI_H
#define CTI_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Versions and names ---------------------------------------------------------------------- */

#define CTI_PACKAGE_VERSION "2.22.0"
#define CTI_PACKAGE_MAJOR 2
#define CTI_PACKAGE_MINOR 22
#define CTI_PACKAGE_REVISION 0
#define CTI_PACKAGE_BUILD_NUMBER 0

#define CTI_FE_VERSION "6.4.0"
#define CTI_FE_CURRENT 6
#define CTI_FE_AGE 4
#define CTI_FE_REVISION 0

#define CTI_BE_VERSION "6.4.0"
#define CTI_BE_CURRENT 6
#define CTI_BE_AGE 4
#define CTI_BE_REVISION 0

#define CTI_BASE_DIR_ENV_VAR "CTI_INSTALL_DIR"
#define CTI_DBG_ENV_VAR "CTI_DEBUG"
#define CTI_LOG_DIR_ENV_VAR "CTI_LOG_DIR"
#define CTI_CFG_DIR_ENV_VAR "CTI_CFG_DIR"
#define CTI_LAUNCHER_SCRIPT_ENV_VAR "CTI_LAUNCHER_SCRIPT"
#define CTI_LAUNCHER_NAME_ENV_VAR "CTI_LAUNCHER_NAME"
#define CTI_WLM_IMPL_ENV_VAR "CTI_WLM_IMPL"
#define CTI_LAUNCHER_WRAPPER_ENV_VAR "CTI_LAUNCHER_WRAPPER"
#define CTI_BACKEND_WRAPPER_ENV_VAR "CTI_BACKEND_WRAPPER"
#define CTI_BACKEND_TMPDIR_ENV_VAR "CTI_BACKEND_TMPDIR"
#define CTI_CONTAINER_INSTANCE_ENV_VAR "CTI_CONTAINER_INSTANCE"

#define CTI_WLM_TYPE_SLURM_STR "slurm"
#define CTI_WLM_TYPE_ALPS_STR "alps"
#define CTI_WLM_TYPE_SSH_STR "generic"
#define CTI_WLM_TYPE_PALS_STR "pals"
#define CTI_WLM_TYPE_FLUX_STR "flux"
#define CTI_WLM_TYPE_LOCALHOST_STR "localhost"

/* ---- Types ----------------------------------------------------------------------------------- */

/* Ids count up from 1, so they fit an int. */
typedef int64_t cti_app_id_t;
typedef int64_t cti_session_id_t;
typedef int64_t cti_manifest_id_t;

typedef enum {
    CTI_WLM_NONE,
    CTI_WLM_MOCK,
    CTI_WLM_SLURM,
    CTI_WLM_SSH,
    CTI_WLM_ALPS,
    CTI_WLM_PALS,
    CTI_WLM_FLUX,
    CTI_WLM_LOCALHOST
} cti_wlm_type_t;

typedef enum {
    CTI_ATTR_STAGE_DEPENDENCIES, /* "1": shared libraries follow what needs them; "0": they don't */
    CTI_LOG_DIR,                 /* a writable directory for logs; "/tmp" */
    CTI_DEBUG,                   /* "1" writes logs; "0" */
    CTI_PMI_FOPEN_TIMEOUT,       /* whole seconds; "60". Kept, and never needed. */
    CTI_EXTRA_SLEEP              /* whole seconds; "0". Kept, and never needed. */
} cti_attr_type_t;

typedef enum {
    CTI_SYMBOLS_YES,
    CTI_SYMBOLS_NO,
    CTI_SYMBOLS_ERROR
} cti_symbol_result_t;

typedef enum {
    CTI_SYMBOLS_ALL,
    CTI_SYMBOLS_ANY
} cti_symbol_query_t;

typedef struct {
    char *hostname;
    int numPes;
} cti_host_t;

typedef struct {
    int numHosts;
    cti_host_t *hosts;
} cti_hostsList_t;

typedef struct {
    char **binaries; /* distinct executables, ending in NULL */
    int *rankMap;    /* for each rank, an index into binaries */
} cti_binaryList_t;

typedef struct {
    pid_t pid;
    int rank;
} cti_rankPidPair_t;

typedef struct {
    int numPids;
    cti_rankPidPair_t *pids;
} cti_pidList_t;

typedef struct {
    uint32_t jobid;
    uint32_t stepid;
} cti_srunProc_t;

typedef struct {
    uint64_t apid;
    pid_t aprunPid;
} cti_aprunProc_t;

/* ---- Front end: the library ------------------------------------------------------------------ */

/* "major.minor.revision" */
const char *cti_version(void);

/* The calling thread's last failure. */
const char *cti_error_str(void);

/* The same, cut to fit the buffer. Returns ERANGE if there is no room at all. */
int cti_error_str_r(char *buffer, size_t size);

/* The workload manager that was found, or forced by CTI_WLM_IMPL. */
cti_wlm_type_t cti_current_wlm(void);
const char *cti_wlm_type_toString(cti_wlm_type_t wlm);

/* An address of this host that the nodes can connect to. NULL inside a tool daemon. */
char *cti_getHostname(void);

/* An attribute overrides the variable of the same name. A value that was returned stays valid. */
int cti_setAttribute(cti_attr_type_t attribute, const char *value);
const char *cti_getAttribute(cti_attr_type_t attribute);

/* Whether an ELF file defines or imports all, or any, of the symbols. */
cti_symbol_result_t cti_containsSymbols(const char *path, const char *const symbols[],
                                        cti_symbol_query_t query);

/* ---- Front end: jobs ------------------------------------------------------------------------- */

/* Starts a job, waiting through the manager's queue.
 *
 * argv is the launcher's command line without the launcher's name. out and err receive the job's
 * output; -1 means the caller's own stream. They stay the caller's to close. Input comes from
 * inputFile or in; NULL or -1 means /dev/null. chdirPath may be NULL. env, which may be NULL, has
 * NAME=value entries to add to the caller's environment.
 *
 * The Barrier forms return once every rank is held before main. */
cti_app_id_t cti_launchApp(const char *const argv[], int out, int err, const char *inputFile,
                           const char *chdirPath, const char *const env[]);
cti_app_id_t cti_launchApp_fd(const char *const argv[], int out, int err, int in,
                              const char *chdirPath, const char *const env[]);
cti_app_id_t cti_launchAppBarrier(const char *const argv[], int out, int err, const char *inputFile,
                                  const char *chdirPath, const char *const env[]);
cti_app_id_t cti_launchAppBarrier_fd(const char *const argv[], int out, int err, int in,
                                     const char *chdirPath, const char *const env[]);

/* Lets the held ranks go, also those that are stopped or traced. A second call fails. */
int cti_releaseAppBarrier(cti_app_id_t app);

/* Signals every rank, held or not. Tool daemons get nothing. */
int cti_killApp(cti_app_id_t app, int signal);

/* 1 while the job lives and is registered, else 0. Cheap enough to poll. Once it has answered 0,
 * the app is deregistered. */
int cti_appIsValid(cti_app_id_t app);

/* Ends the app's sessions and manifests, and the job too if the tool launched it. An attached job
 * runs on. The same happens to every app when the tool exits or is killed. */
void cti_deregisterApp(cti_app_id_t app);

/* Deregisters the app but lets its job run on, past the tool's exit too. Opens the barrier. */
int cti_releaseApp(cti_app_id_t app);

char *cti_getLauncherHostName(cti_app_id_t app);

/* Counts over all programs of the job; 0 on failure. */
int cti_getNumAppPEs(cti_app_id_t app);
int cti_getNumAppNodes(cti_app_id_t app);

/* The job's nodes, ordered by their lowest rank. */
char **cti_getAppHostsList(cti_app_id_t app);
cti_hostsList_t *cti_getAppHostsPlacement(cti_app_id_t app);
void cti_destroyHostsList(cti_hostsList_t *list);

/* Each rank's executable, by its path on the rank's node. */
cti_binaryList_t *cti_getAppBinaryList(cti_app_id_t app);
void cti_destroyBinaryList(cti_binaryList_t *list);

/* ---- Front end: calls particular to a manager ------------------------------------------------ */

/* Points *ops at the table below for the current manager, and says which that is.
 * A wait of 0 seconds has no limit. */
cti_wlm_type_t cti_open_ops(void **ops);

typedef struct {
    cti_srunProc_t *(*getJobInfo)(pid_t srun);
    cti_app_id_t (*registerJobStep)(uint32_t job, uint32_t step);
    cti_srunProc_t *(*getSrunInfo)(cti_app_id_t app);
    /* The script's first step is held until it has been registered and released. */
    cti_srunProc_t *(*submitBatchScript)(const char *script, const char *const sbatchArgs[],
                                         const char *const env[]);
    cti_app_id_t (*registerJobStepWait)(uint32_t job, uint32_t step, uint32_t seconds);
} cti_slurm_ops_t;

typedef struct {
    char *(*getApid)(pid_t launcher);
    cti_app_id_t (*registerApid)(const char *id);
    /* The job is held until it is released, or sent SIGCONT with cti_killApp. */
    char *(*submitJobScript)(const char *script, const char *const qsubArgs[],
                             const char *const env[]);
    cti_app_id_t (*launchAppBarrierNonMpi)(const char *const argv[], int out, int err,
                                           const char *inputFile, const char *chdirPath,
                                           const char *const env[]);
    cti_app_id_t (*registerApidWait)(const char *id, uint32_t seconds);
} cti_pals_ops_t;

typedef struct {
    cti_app_id_t (*registerJob)(const char *id);
    char *(*getJobid)(pid_t launcher);
    cti_app_id_t (*registerJobWait)(const char *id, uint32_t seconds);
} cti_flux_ops_t;

typedef struct {
    cti_app_id_t (*registerJob)(pid_t launcher);
    cti_app_id_t (*registerRemoteJob)(const char *host, pid_t launcher);
    cti_app_id_t (*registerLauncherPid)(pid_t launcher);
} cti_ssh_ops_t;

typedef struct {
    /* "PID.PROGRAM": the ranks are the descendants of PID that have that name. */
    cti_app_id_t (*registerJob)(const char *id);
} cti_localhost_ops_t;

/* ALPS is retired: no manager gives this table. */
typedef struct {
    cti_app_id_t (*registerApid)(uint64_t apid);
    uint64_t (*getApid)(pid_t aprun);
    cti_aprunProc_t *(*getAprunInfo)(cti_app_id_t app);
    int (*getAlpsOverlapOrdinal)(cti_app_id_t app);
} cti_alps_ops_t;

/* ---- Front end: sessions, staging and tool daemons ------------------------------------------- */

/* A session is a private directory on each node, holding bin, lib and tmp. */
cti_session_id_t cti_createSession(cti_app_id_t app);
int cti_sessionIsValid(cti_session_id_t session); /* 1 or 0 */

/* Sends SIGTERM to the session's daemons and their descendants, SIGKILL to those alive 10 s later,
 * and removes the directory. */
int cti_destroySession(cti_session_id_t session);

/* Paths on the nodes: the same on all of them, and known before anything is sent. */
char *cti_getSessionRootDir(cti_session_id_t session);
char *cti_getSessionBinDir(cti_session_id_t session);
char *cti_getSessionLibDir(cti_session_id_t session);
char *cti_getSessionFileDir(cti_session_id_t session);
char *cti_getSessionTmpDir(cti_session_id_t session);

/* One path for each manifest sent or daemon started. It exists on a node once that is done. */
char **cti_getSessionLockFiles(cti_session_id_t session);

/* A manifest lists things to stage. Sending it ends it.
 *
 * Adding a file twice is harmless. Two different files under one name is an error, unless one is
 * only a dependency. After a failed add the manifest is as it was. */
cti_manifest_id_t cti_createManifest(cti_session_id_t session);
int cti_manifestIsValid(cti_manifest_id_t manifest); /* 1 or 0 */

/* An executable, by path or on PATH, to bin. Its shared libraries go to lib. */
int cti_addManifestBinary(cti_manifest_id_t manifest, const char *name);

/* A shared library, by path or wherever the loader would find it, to lib with its own. */
int cti_addManifestLibrary(cti_manifest_id_t manifest, const char *name);

/* A directory tree, to lib/NAME. It is not put on the library path. */
int cti_addManifestLibDir(cti_manifest_id_t manifest, const char *path);

/* A file, by path or on PATH, to the session's file directory. */
int cti_addManifestFile(cti_manifest_id_t manifest, const char *name);

/* Stages the manifest. Each file appears on a node whole or not at all. */
int cti_sendManifest(cti_manifest_id_t manifest);

/* Adds program, stages the manifest, and starts one copy on each node. Returns while they run.
 *
 * program may be the bare name of a binary added earlier. args omits argv[0]; args and env may be
 * NULL. A copy starts in the session's root, with bin on PATH, lib on LD_LIBRARY_PATH and tmp as
 * TMPDIR. Its output is dropped, or logged under CTI_LOG_DIR when CTI_DEBUG is on. */
int cti_execToolDaemon(cti_manifest_id_t manifest, const char *program, const char *const args[],
                       const char *const env[]);

/* ---- Back end: for tool daemons and their descendants ---------------------------------------- */

const char *cti_be_version(void);
cti_wlm_type_t cti_be_current_wlm(void);
const char *cti_be_wlm_type_toString(cti_wlm_type_t wlm);

/* The manager's id for the job, such as "812.0". */
char *cti_be_getAppId(void);

/* This node's ranks in rising order, with their pids. */
cti_pidList_t *cti_be_findAppPids(void);
void cti_be_destroyPidList(cti_pidList_t *list);

/* This node's name exactly as cti_getAppHostsPlacement gives it. */
char *cti_be_getNodeHostname(void);

/* The lowest rank on this node, and how many it has; -1 on failure. */
int cti_be_getNodeFirstPE(void);
int cti_be_getNodePEs(void);

char *cti_be_getRootDir(void);
char *cti_be_getBinDir(void);
char *cti_be_getLibDir(void);
char *cti_be_getFileDir(void);
char *cti_be_getTmpDir(void);

/* ---- Extensions -------------------------------------------------------------------------------
 *
 * HPE's library has nothing below this line. A tool that serves both tests CTI_EXTENSIONS when it
 * is built, or looks cti_extensions up with dlsym when it runs.
 *
 * A set of ranks is text such as "0-3,8". Where one is taken, NULL means all ranks. A limit in
 * seconds may have a fraction; 0 does not wait, and CTI_NO_LIMIT waits for as long as it takes. */

#define CTI_EXTENSIONS 1
#define CTI_NO_LIMIT (-1.0)

/* The library's value of CTI_EXTENSIONS. */
int cti_extensions(void);

/* From now on, the calling thread's launches, attaches and waits fail with "cancelled" while fd is
 * readable. A cancelled launch or attach leaves nothing behind. To cancel, write to a pipe or an
 * eventfd from any thread or signal handler, or pass a signalfd. -1 turns this off. */
void cti_setCancelDescriptor(int fd);

/* A sentence saying which manager is current and why. */
char *cti_explainWlm(void);

typedef enum {
    CTI_HOLD_NONE,    /* as cti_launchApp */
    CTI_HOLD_PROGRAM, /* as cti_launchAppBarrier */
    /* For watching a job from its start. Each rank is held in the first process that the launcher
     * starts for it, even a shell or a wrapper. One that cannot be held runs, and is no failure. */
    CTI_HOLD_FIRST_PROCESS
} cti_hold_t;

/* As cti_launchApp_fd, but command is a whole command line, whose launcher picks the manager.
 * A command that starts with an option, as in {"-n", "4", "./app"}, runs on this machine.
 *
 * status may be NULL. On failure it receives the launcher's exit status if that ended by itself,
 * and 126 or 127 as in a shell if it could not be run. Otherwise it receives -1 if nothing of the
 * job has run, so that it is safe to run it again, and -2 if some of it may have. */
cti_app_id_t cti_launchCommand(const char *const command[], cti_hold_t hold, int out, int err,
                               int in, const char *chdirPath, const char *const env[], int *status);

/* Attaches to a running job under any manager. job is an id as the manager prints it, or "pid:N"
 * or "pid:HOST:N" for a launcher or for a tool that launched one job. NULL means the user's only
 * running job. Where several fit, the failure lists them. */
cti_app_id_t cti_attachApp(const char *job);

typedef struct {
    char *id; /* as cti_attachApp takes it */
    char *name;
} cti_job_t;

typedef struct {
    int numJobs;
    cti_job_t *jobs;
} cti_jobList_t;

/* The user's running jobs. */
cti_jobList_t *cti_listJobs(void);
void cti_destroyJobList(cti_jobList_t *list);

/* The manager's id for the job, as cti_be_getAppId gives it. */
char *cti_getAppId(cti_app_id_t app);

/* Seconds until the manager will end the job: CTI_NO_LIMIT if it never will. */
int cti_getAppTimeLeft(cti_app_id_t app, double *seconds);

typedef struct {
    int host; /* an index into cti_getAppHostsList; -1 if the rank had ended before it was found */
    pid_t pid;
} cti_process_t;

/* An array with an entry for each rank, to be released by free. */
cti_process_t *cti_getAppProcesses(cti_app_id_t app);

/* As cti_killApp, for some of the ranks. The signal goes to each one's program, and to a script
 * around it only if that traps it. SIGKILL goes to all of a rank's processes. */
int cti_signalRanks(cti_app_id_t app, const char *ranks, int signal);

/* Waits for the job to end. Returns 0 if it has, 2 if it still runs at the limit, 1 on failure.
 * status, unless NULL, receives the launcher's exit status (128 + N after signal N), or -1 for an
 * attached job. The app stays registered. */
int cti_waitApp(cti_app_id_t app, double seconds, int *status);

/* A descriptor, the caller's to close, that polls readable once the job has ended; -1 on failure */
int cti_getAppDescriptor(cti_app_id_t app);

/* Sends SIGTERM to the ranks, SIGKILL to those alive after grace seconds, and returns when the job
 * has ended. Held ranks never reach main. The app stays registered. */
int cti_endApp(cti_app_id_t app, double grace);

/* ---- Extensions: the tool channel ---------------------------------------------------------------
 *
 * The front end asks its daemons a question, and each answers with any number of replies. A daemon
 * may also send a notice at any time. A reply or notice is bytes, tagged with the ranks that it
 * speaks for. Equal bytes are folded on the way, and arrive once with the union of their ranks. */

#define CTI_MESSAGE_LIMIT (16 << 20) /* bytes in one question, reply or notice */

typedef int64_t cti_tool_id_t;

typedef struct {
    char *ranks;
    char *data; /* followed by a NUL that size does not count */
    size_t size;
} cti_reply_t;

/* How the reason for an absence starts if the node is there, but the tool's daemon has ended. */
#define CTI_TOOL_ENDED "the tool ended with status "

/* Nodes that gave no answer, or whose daemon has ended. */
typedef struct {
    char *ranks;
    char *hosts; /* names separated by commas */
    char *reason;
} cti_absence_t;

typedef struct {
    int numReplies;
    cti_reply_t *replies;
    int numAbsences;
    cti_absence_t *absences;
} cti_replyList_t;

void cti_destroyReplyList(cti_replyList_t *list);

/* As cti_execToolDaemon, and gives the daemons a channel. It ends with its session. */
cti_tool_id_t cti_startTool(cti_manifest_id_t manifest, const char *program,
                            const char *const args[], const char *const env[]);

/* Asks the daemons on the nodes that have any of the ranks, and waits until all have answered or
 * the limit has passed. Replies are ordered by their lowest rank. */
cti_replyList_t *cti_askTool(cti_tool_id_t tool, const char *ranks, const void *data, size_t size,
                             double seconds);

/* Takes the notices that have arrived, waiting up to the limit for the first. Each rank's notices
 * keep their order. A daemon's end, or the loss of its node, is given once, as an absence. */
cti_replyList_t *cti_readToolNotices(cti_tool_id_t tool, double seconds);

/* A descriptor, the caller's to close, that polls readable while cti_readToolNotices has something
 * to give; -1 on failure. */
int cti_getToolDescriptor(cti_tool_id_t tool);

/* Waits for every copy to end, with results as for cti_waitApp. status is the highest of theirs. */
int cti_waitTool(cti_tool_id_t tool, double seconds, int *status);

typedef struct {
    uint64_t id;
    char *ranks; /* those of this node that the question is for */
    char *data;  /* followed by a NUL that size does not count */
    size_t size;
} cti_question_t;

/* The channel, to poll for questions and not to read or close; -1 in a daemon that has none. */
int cti_be_getChannelDescriptor(void);

/* Waits for a question, to be released by free. NULL once the session is ending or the front end
 * has gone. */
cti_question_t *cti_be_readQuestion(void);

/* An answer is any number of replies, then a call to finish it. Here NULL stands for all of this
 * node's ranks. One thread at a time may send. */
int cti_be_reply(const cti_question_t *question, const char *ranks, const void *data, size_t size);
int cti_be_finishAnswer(const cti_question_t *question);
int cti_be_sendNotice(const char *ranks, const void *data, size_t size);

#ifdef __cplusplus
}
#endif

#endif
