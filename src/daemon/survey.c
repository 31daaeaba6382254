#include "daemon/survey.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "common/proc.h"
#include "common/strv.h"
#include "daemon/callers.h"
#include "daemon/discover.h"
#include "daemon/gate/meeting.h"
#include "daemon/gate/relay.h"
#include "daemon/ranks.h"

/* MPI_Comm_spawn makes further jobs under the same launcher, which count their ranks from 0. */
static bool is_spawned(char *const *env)
{
    const char *hydra = env_value(env, "PMI_SPAWNED");
    return env_value(env, "OMPI_PARENT_PORT") || (hydra && strcmp(hydra, "0") != 0);
}

static const char *slurm_nodes(char *const *words, size_t relay, char *const *env)
{
    static const char OPTION[] = "--nodelist=";

    for (size_t i = 1; i < relay; i++) {
        if (starts_with(words[i], OPTION))
            return words[i] + strlen(OPTION);
        if (strcmp(words[i], "--nodelist") == 0)
            return words[i + 1];
    }
    return env_value(env, "SLURM_JOB_NODELIST");
}

static void note_way(struct survey *survey, pid_t pid, char *const *words, size_t relay)
{
    AUTO_STRV char **env = relay_is_through_slurm(words) ? proc_environment(pid) : NULL;
    const char *nodes = slurm_nodes(words, relay, env), *job = env_value(env, "SLURM_JOB_ID");

    /* The quotes are for the remote shell. */
    if (!survey->contact)
        survey->contact = strv_split(relay_contact(words), "\"");
    if (relay_is_through_slurm(words)) {
        if (nodes && job && !survey->allocation)
            strv_extend(&survey->allocation, STRV(job, nodes));
        return;
    }
    /* In a job that a tool launched, the gate has put a word of its own after the host. */
    size_t host = relay - (strcmp(words[relay - 1], GATE_REMOTE_PRELUDE) == 0 ? 2 : 1);
    for (size_t i = 0; !survey->hosts && i < host; i++)
        if (!option_closes_input(words[i]))
            strv_add(&survey->shell, words[i]);
    strv_add(&survey->hosts, words[host]);
}

/* Adds those that are relays themselves to PARENTS. */
static void look_at_children(struct survey *survey, pid_t parent, struct pid_list *parents)
{
    AUTO_PIDS struct pid_list children = proc_children(parent);
    AUTO_FREE char *parents_program = proc_executable(parent);

    for (const pid_t *child = children.pids; child < children.pids + children.count; child++) {
        AUTO_FREE char *program = proc_executable(*child);
        AUTO_STRV char **words = proc_arguments(*child), **env = proc_environment(*child);
        uint32_t rank;

        if (!strv_count(words) ||
            (program && parents_program && strcmp(program, parents_program) == 0))
            continue;
        if (program_is_relay(words[0]))
            *APPEND(parents->pids, parents->count) = *child;
        else if (relay_argument(words))
            note_way(survey, *child, words, relay_argument(words));
        else if (!discover_number(env, &rank))
            survey->nameless++;
        else if (!is_spawned(env))
            rank_add(rank, *child);
    }
}

static bool has_all(const char *text, char *const *parts)
{
    for (; text && *parts; parts++) {
        const char *at = text;
        while ((at = strstr(at, *parts)) && isdigit((unsigned char)at[strlen(*parts)]))
            at++;
        if (!at)
            return false;
    }
    return text != NULL;
}

static void find_relays(struct pid_list *relays, char *const *contact)
{
    AUTO_PIDS struct pid_list owned = proc_owned();

    for (size_t i = 0; i < owned.count; i++) {
        AUTO_STRV char **words = proc_arguments(owned.pids[i]);
        if (strv_count(words) && program_is_relay(words[0]) &&
            has_all(relay_contact(words), contact))
            *APPEND(relays->pids, relays->count) = owned.pids[i];
    }
}

static bool is_launcher(pid_t pid)
{
    AUTO_FREE char *program = proc_executable(pid);
    return program && program_may_be_mpirun(program);
}

static int find_launcher_of_job(const char *number)
{
    AUTO_PIDS struct pid_list owned = proc_owned();
    pid_t found = 0;

    for (const pid_t *pid = owned.pids; pid < owned.pids + owned.count; pid++) {
        AUTO_STRV char **env = is_launcher(*pid) ? proc_environment(*pid) : NULL;
        const char *job = env_value(env, "SLURM_JOB_ID");
        struct proc_status status;

        /* Between fork and exec, a rank looks like its launcher. */
        if (!job || strcmp(job, number) != 0 || proc_status(*pid, &status) < 0 ||
            status.only_forked)
            continue;
        if (found)
            return failure("it has several; name one, as in pid:%s:%d", node.name, found);
        found = *pid;
    }
    return found ? found : failure("the batch script runs none");
}

/* PID may be that of a script or a wrapper around it, or of the srun that it runs. */
static int find_launcher(pid_t pid)
{
    AUTO_STRV char **words = proc_arguments(pid);
    AUTO_PIDS struct pid_list below = proc_descendants(pid);
    AUTO_FREE char *program = proc_executable(pid);
    struct proc_status status;

    if (proc_status(pid, &status) < 0 || status.state == 'Z')
        return failure("process %d does not exist", pid);
    if (!program)
        return failure("process %d is not yours", pid);
    if (is_launcher(pid))
        return pid;
    if (relay_argument(words) && is_launcher(status.parent))
        return status.parent;
    for (size_t i = 0; i < below.count; i++)
        if (is_launcher(below.pids[i]))
            return below.pids[i];
    return failure("process %d is no mpirun", pid);
}

/* A launcher may know one host by two names, and the ranks must not be found under both. */
static bool speaks_for_host(const char *token)
{
    static int claim = -1;
    struct sockaddr_un address;
    socklen_t size = gate_address(&address, token, 0);

    if (claim < 0 && bind(claim = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0),
                          (struct sockaddr *)&address, size) < 0)
        close_descriptor(&claim);
    return claim >= 0;
}

/* Open MPI's relays can be made to leave their remote shells, but they stay connected. */
static void note_callers(struct survey *survey, const struct pid_list *parents)
{
    AUTO_STRV char **called = NULL;

    for (size_t i = 0; i < parents->count; i++) {
        AUTO_STRV char **callers = callers_of(parents->pids[i], &called);
        strv_extend(&survey->callers, callers);
    }
    if (survey->launcher && !survey->contact)
        survey->contact = strv_copy(called);
    if (strv_count(survey->callers) <= strv_count(survey->hosts))
        strv_clear(&survey->callers);
}

int handle_survey(struct work *work)
{
    AUTO(survey_clear) struct survey survey = {0};
    AUTO_PIDS struct pid_list parents = {0};
    bool speaks = speaks_for_host(get_text(&work->body));
    AUTO_STRV char **contact = get_strv(&work->body);

    if (reader_has_more(&work->part)) {
        pid_t lead = (pid_t)get_u32(&work->part);
        const char *job = get_text(&work->part);
        if ((survey.launcher = lead ? find_launcher(lead) : find_launcher_of_job(job)) < 0)
            return -1;
        *APPEND(parents.pids, parents.count) = survey.launcher;
    }
    if (speaks && strv_count(contact))
        find_relays(&parents, contact);
    for (size_t i = 0; i < parents.count; i++)
        look_at_children(&survey, parents.pids[i], &parents);

    if (!survey.allocation)
        note_callers(&survey, &parents);
    survey.awaits_relay = speaks && !parents.count;
    survey.ranks = (uint32_t)rank_count;
    survey.size = job_size;
    put_survey(&work->answer, &survey);
    return 0;
}
