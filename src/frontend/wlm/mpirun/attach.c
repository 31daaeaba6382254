/* Attaching. A daemon on the launcher's host says which hosts the launcher has reached, daemons on
 * those say which the relays there have, and so on until every rank is found. Nothing is traced, so
 * the launcher may be stripped, stopped or under a debugger. */
#include <netdb.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/requests.h"
#include "frontend/agent/startup.h"
#include "frontend/wlm/mpirun/mpirun.h"
#include "frontend/wlm/mpirun/ssh.h"

/* Nothing records that a rank has ended. One that is missing for this long, while every relay runs,
 * is taken to have. */
static const double QUIET_SECONDS = 1;

struct search {
    struct job *job;
    struct node *home; /* the launcher's */
    pid_t launcher;
    const char *slurm_job; /* to find it by, until that is known */
    char **contact, **shell;

    /* From the last round. */
    char **hosts; /* still to be reached */
    char **callers, **allocation;
    struct rangeset without_relay;
    bool starting; /* a remote shell runs whose relay does not yet */
    uint32_t ranks, size, nameless;
};

static void search_clear(struct search *search)
{
    strv_clear(&search->contact);
    strv_clear(&search->shell);
    strv_clear(&search->hosts);
    strv_clear(&search->callers);
    strv_clear(&search->allocation);
    rangeset_clear(&search->without_relay);
}

/* Replaces each address by its host's name, where it has one. */
static int name_hosts(void *addresses)
{
    for (char **host = addresses; *host; host++) {
        struct addrinfo *found;
        char name[NI_MAXHOST];

        if (getaddrinfo(*host, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) != 0)
            continue;
        if (getnameinfo(found->ai_addr, found->ai_addrlen, name, sizeof name, NULL, 0, 0) == 0) {
            free(*host);
            *host = xstrdup(name);
        }
        freeaddrinfo(found);
    }
    return 0;
}

static void add_host(struct search *search, const char *host)
{
    struct node *node = tree_expect(search->job->tree, remote_host_name(host));

    if (!node->asked_for)
        strv_add(&search->hosts, host);
    node->asked_for = true;
}

/* The last resort, since a host's address may lead to a name that the user's ssh does not know. */
static int add_callers(struct search *search)
{
    const struct tree *tree = search->job->tree;
    AUTO_FREE char **reached = xcalloc(tree->numbered_count + 1, sizeof *reached);

    for (size_t i = 0; i < tree->numbered_count; i++)
        reached[i] = tree->numbered[i]->address;
    AUTO_STRV char **hosts = strv_without(search->callers, reached);
    if (hosts && task_offload(name_hosts, hosts) < 0)
        return -1;
    for (char **host = hosts; host && *host; host++)
        add_host(search, *host);
    return 0;
}

static void take_first(char ***kept, char *const *list)
{
    if (!*kept && strv_count(list))
        *kept = strv_copy(list);
}

static void take_survey(struct search *search, struct survey *survey, const struct rangeset *nodes,
                        char ***through_shells)
{
    uint32_t count = (uint32_t)rangeset_size(nodes);

    if (survey->launcher)
        search->launcher = survey->launcher;
    take_first(&search->contact, survey->contact);
    take_first(&search->shell, survey->shell);
    take_first(&search->allocation, survey->allocation);
    strv_extend(through_shells, survey->hosts);
    strv_extend(&search->callers, survey->callers);

    if (survey->awaits_relay)
        rangeset_unite(&search->without_relay, nodes);
    search->ranks += count * survey->ranks;
    search->nameless += count * survey->nameless;
    search->size = survey->size ? survey->size : search->size;
}

static int ask_daemons(struct search *search)
{
    struct tree *tree = search->job->tree;
    AUTO_WRITER struct writer body = {0}, part = {0};
    AUTO_REQUEST struct request request = {.part_count = 1,
                                           .parts = xcalloc(1, sizeof *request.parts)};
    AUTO_STRV char **through_shells = NULL;

    put_text(&body, search->job->directory_name);
    put_strv(&body, search->contact);
    put_u32(&part, (uint32_t)search->launcher);
    put_text(&part, search->slurm_job);
    *request.parts =
        (struct request_part){.node = search->home->number, .data = part.data, .size = part.size};
    request_send(&request, tree, OP_SURVEY, &body, NULL, 0);
    if (request_finish(&request, tree, "find the job") < 0)
        return -1;

    search->ranks = search->nameless = 0;
    search->starting = false;
    strv_clear(&search->hosts);
    strv_clear(&search->callers);
    rangeset_clear(&search->without_relay);
    FOLD_FOREACH (entry, &request.result) {
        struct reader reader = reader_of(entry->value.data, entry->value.size);
        AUTO(survey_clear) struct survey survey = {0};
        get_survey(&reader, &survey);
        take_survey(search, &survey, &entry->set, &through_shells);
    }
    for (char **host = through_shells; host && *host; host++) {
        add_host(search, *host);
        uint32_t number = tree_find(tree, remote_host_name(*host))->number;
        search->starting |= number == NO_NODE || rangeset_contains(&search->without_relay, number);
    }
    bool lacks_ranks = !search->size || search->ranks < search->size;
    return lacks_ranks && !search->hosts ? add_callers(search) : 0;
}

static int reach_further(struct search *search)
{
    struct job *job = search->job;

    if (search->allocation &&
        mpirun_start_in_allocation(job, search->allocation[0], search->allocation[1]) < 0)
        return -1;
    return ssh_start_daemons(job, search->hosts, search->shell) < 0 ? -1 : startup_set_up(job);
}

static int follow_launcher(struct search *search)
{
    struct job *job = search->job;
    double pause = 0, changed_at = now();

    for (;;) {
        size_t nodes = job->tree->node_count, ranks = search->ranks;

        if (ask_daemons(search) < 0 || reach_further(search) < 0)
            return -1;
        if (search->size && search->ranks >= search->size)
            return 0;
        if (job->tree->node_count > nodes || search->ranks > ranks)
            changed_at = now();
        if (job->tree->node_count > nodes)
            continue;

        bool quiet = !search->starting && now() - changed_at > QUIET_SECONDS;
        if (quiet && search->nameless)
            return failure("%u of the launcher's processes do not show their rank: they are "
                           "set-uid or have cleared their environment; launch the job through cti",
                           search->nameless);
        if (quiet && search->ranks)
            return 0;
        if (!task_pace(&pause, QUIET_SECONDS / 4, changed_at + job->start_seconds))
            return await_failure("the launcher has not started its ranks within %g s",
                                 job->start_seconds);
    }
}

static int reach_launcher(struct search *search, const struct mpirun_lead *lead)
{
    struct job *job = search->job;

    if (hostlist_same_host(lead->host, own_host_name())) {
        AUTO_STRV char **env = proc_environment(search->launcher);
        search->home = mpirun_start_own_daemon(job, env);
        return search->home ? startup_set_up(job) : -1;
    }
    job->launcher_host = xstrdup(remote_host_name(lead->host));
    if (!lead->is_in_allocation)
        add_host(search, lead->host);
    else if (mpirun_start_in_allocation(job, lead->allocation, lead->host) < 0)
        return -1;
    search->home = tree_find(job->tree, job->launcher_host);
    return reach_further(search);
}

int mpirun_follow(struct job *job, const struct mpirun_lead *lead)
{
    AUTO(search_clear)
    struct search search = {.job = job, .launcher = lead->pid, .slurm_job = lead->allocation};

    job->grows = true;
    mpirun_name_variables(&job->probe);
    if (reach_launcher(&search, lead) < 0 || follow_launcher(&search) < 0)
        return -1;
    if (!job->id)
        job->id = xformat("%s:%d", lead->host, search.launcher);
    job->settled_at = 0;
    return 0;
}

int mpirun_attach(struct job *job, const char *id, double deadline)
{
    (void)deadline;
    AUTO_FREE char *host = NULL;
    pid_t pid = wlm_parse_process(id, &host);

    if (!pid || !host || !*host)
        return failure("'%s' is not a job of an mpirun; write its HOST:PID", id);
    return mpirun_follow(job, &(struct mpirun_lead){.host = host, .pid = pid});
}
