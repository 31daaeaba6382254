#include "frontend/wlm/wlm.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/hostlist.h"
#include "common/strv.h"
#include "common/wlm_name.h"
#include "daemon/gate/relay.h"
#include "frontend/agent/submission.h"

/* In the order in which they are looked for: one that runs inside another comes before it. */
static const struct wlm *const MANAGERS[] = {
    &flux_wlm, &pals_wlm, &slurm_wlm, &mpirun_wlm, &local_wlm,
};

#define FOR_EACH_MANAGER(wlm) \
    for (const struct wlm *const *wlm = MANAGERS; (wlm) < MANAGERS + COUNT_OF(MANAGERS); (wlm)++)

const struct wlm *wlm_of_type(cti_wlm_type_t type)
{
    FOR_EACH_MANAGER (wlm)
        if ((*wlm)->type == type)
            return *wlm;
    error_set("there is no back end for %s", wlm_name(type));
    return NULL;
}

static const struct wlm *wlm_named(const char *given)
{
    AUTO_STRV char **known = NULL;

    FOR_EACH_MANAGER (wlm) {
        if (strv_contains((char *const *)(*wlm)->names, basename(given)))
            return *wlm;
        strv_add(&known, (*wlm)->names[0]);
    }
    AUTO_FREE char *names = strv_join(known, ", ");
    error_set(CTI_WLM_IMPL_ENV_VAR " is '%s', but must be one of: %s", given, names);
    return NULL;
}

char *wlm_find_program(const char *name, const struct context *context)
{
    return path_search(name, env_get(context->env, "PATH"), context->directory, X_OK);
}

const struct wlm *wlm_of_command(char *const *command, const struct context *context, int *status)
{
    AUTO_FREE char *path = wlm_find_program(command[0], context);

    if (!path) {
        *status = errno == ENOENT ? 127 : 126;
        return NULL;
    }
    FOR_EACH_MANAGER (wlm)
        if ((*wlm)->owns_launcher(path, context))
            return *wlm;
    error_set("%s is not a launcher that cti knows", command[0]);
    return NULL;
}

static const struct wlm *find_current(const struct context *context, char **why)
{
    const char *forced = env_value(context->env, CTI_WLM_IMPL_ENV_VAR);
    const char *launcher = env_value(context->env, CTI_LAUNCHER_NAME_ENV_VAR);
    const struct wlm *owner;
    int status;

    if (forced) {
        *why = xformat(CTI_WLM_IMPL_ENV_VAR " is %s", forced);
        return wlm_named(forced);
    }
    if (launcher && (owner = wlm_of_command(STRV(launcher), context, &status))) {
        *why = xformat(CTI_LAUNCHER_NAME_ENV_VAR " is %s", launcher);
        return owner;
    }
    FOR_EACH_MANAGER (wlm)
        if ((*why = (*wlm)->detect(context)))
            return *wlm;
    return NULL;
}

const struct wlm *wlm_current(const struct context *context, char **why)
{
    AUTO_FREE char *reason = NULL;
    const struct wlm *wlm = find_current(context, &reason);

    if (wlm && why)
        *why = xformat("The manager is %s, because %s.", wlm->names[0], reason);
    return wlm;
}

/* Jobs of the current manager are not all that a user can have: it may stand on a manager further
 * down the list, and the launchers that need none work anywhere. */
static bool is_in_use(const struct wlm *wlm, const struct wlm *current,
                      const struct context *context)
{
    if (wlm == current || wlm->type == CTI_WLM_LOCALHOST)
        return true;
    AUTO_FREE char *why =
        env_value(context->env, CTI_WLM_IMPL_ENV_VAR) ? NULL : wlm->detect(context);
    return why != NULL;
}

/* A launcher started by a tool of ours descends from that tool's agent, and not from the tool. */
static struct pid_list launcher_candidates(pid_t pid)
{
    AUTO_PIDS struct pid_list owned = proc_owned();
    AUTO_FREE char *tool = xformat("%d", pid);
    struct pid_list candidates = {0};

    *APPEND(candidates.pids, candidates.count) = pid;
    for (size_t i = 0; i < owned.count; i++) {
        AUTO_STRV char **words = proc_arguments(owned.pids[i]);
        bool is_agent = strv_count(words) == 2 && strcmp(basename(words[0]), "cti-agent") == 0 &&
                        strcmp(words[1], tool) == 0;
        if (!is_agent && owned.pids[i] != pid)
            continue;
        AUTO_PIDS struct pid_list below = proc_descendants(owned.pids[i]);
        for (size_t j = 0; j < below.count; j++)
            *APPEND(candidates.pids, candidates.count) = below.pids[j];
    }
    return candidates;
}

char *wlm_job_of_launcher(const struct wlm *wlm, const char *host, pid_t pid,
                          const struct context *context)
{
    struct proc_status status;

    if (host && !hostlist_same_host(host, own_host_name()))
        return wlm->job_of_launcher(host, &(struct pid_list){&pid, 1}, context);
    if (pid <= 0 || proc_status(pid, &status) < 0) {
        error_set("process %d does not exist", pid);
        return NULL;
    }
    AUTO_PIDS struct pid_list candidates = launcher_candidates(pid);
    return wlm->job_of_launcher(NULL, &candidates, context);
}

pid_t wlm_parse_process(const char *text, char **host)
{
    const char *colon = strrchr(text, ':');
    char *end;
    long pid = strtol(colon ? colon + 1 : text, &end, 10);

    *host = colon ? xstrndup(text, (size_t)(colon - text)) : NULL;
    return *end || pid <= 0 || pid > INT32_MAX ? 0 : (pid_t)pid;
}

static char *resolve_launcher(const struct wlm **found, const char *text,
                              const struct context *context)
{
    AUTO_FREE char *host = NULL, *first_failure = NULL;
    pid_t pid = wlm_parse_process(text, &host);

    if (!pid) {
        error_set("'pid:%s' is not a process; write pid:N or pid:HOST:N", text);
        return NULL;
    }
    if (*found)
        return wlm_job_of_launcher(*found, host, pid, context);

    const struct wlm *current = wlm_current(context, NULL);
    FOR_EACH_MANAGER (wlm) {
        if (!current || !is_in_use(*wlm, current, context))
            continue;
        char *id = wlm_job_of_launcher(*wlm, host, pid, context);
        if (id) {
            *found = *wlm;
            return id;
        }
        if (*wlm == current)
            first_failure = xstrdup(error_text());
    }
    if (first_failure)
        error_set("%s", first_failure);
    return NULL;
}

char *wlm_resolve(const struct wlm **wlm, const char *job, const struct context *context)
{
    AUTO(job_list_clear) struct job_list list = {0};

    if (starts_with(job, "pid:"))
        return resolve_launcher(wlm, job + strlen("pid:"), context);
    if (!*job) {
        char *id =
            wlm_list_jobs(&list, context) < 0 ? NULL : job_list_only(&list, "running job of yours");
        if (id)
            *wlm = list.jobs[0].wlm;
        return id;
    }
    /* ID@URI names its own Flux instance, which need not be the one that the tool is in. */
    if (!*wlm && fnmatch("*@*://*", job, 0) == 0)
        *wlm = &flux_wlm;
    /* Jobs that need no manager can be listed under any, so their ids must work too. */
    if (!*wlm && local_wlm.list(&list, context) == 0 && mpirun_wlm.list(&list, context) == 0)
        for (size_t i = 0; i < list.count; i++)
            if (strcmp(list.jobs[i].id, job) == 0)
                *wlm = list.jobs[i].wlm;
    if (!*wlm)
        *wlm = wlm_current(context, NULL);
    return *wlm ? xstrdup(job) : NULL;
}

/* An mpirun on this host is in LIST already if its relays are a step of the CURRENT manager. */
static bool is_listed_as_step(const struct job_list *list, const struct listed_job *job,
                              const struct wlm *current, const struct context *context)
{
    AUTO_FREE char *host = NULL, *step = NULL;
    pid_t launcher = job->wlm == &mpirun_wlm ? wlm_parse_process(job->id, &host) : 0;

    for (size_t i = 0; launcher && i < list->count; i++) {
        if (!program_is_relay(list->jobs[i].name))
            continue;
        if (!step && !(step = wlm_job_of_launcher(current, NULL, launcher, context)))
            return false;
        if (strcmp(step, list->jobs[i].id) == 0)
            return true;
    }
    return false;
}

int wlm_list_jobs(struct job_list *list, const struct context *context)
{
    const struct wlm *current = wlm_current(context, NULL);
    AUTO(job_list_clear) struct job_list others = {0};

    if (!current || current->list(list, context) < 0)
        return -1;
    /* A manager that the current one stands on would only list the current one's own brokers. */
    FOR_EACH_MANAGER (wlm)
        if (*wlm != current && ((*wlm)->type == CTI_WLM_SSH || (*wlm)->type == CTI_WLM_LOCALHOST) &&
            is_in_use(*wlm, current, context) && (*wlm)->list(&others, context) < 0)
            return -1;
    for (const struct listed_job *job = others.jobs; job < others.jobs + others.count; job++)
        if (!is_listed_as_step(list, job, current, context))
            job_list_add(list, job->wlm, job->id, job->name);
    return 0;
}

void wlm_shut_down(void)
{
    submissions_abandon_all();
    FOR_EACH_MANAGER (wlm)
        if ((*wlm)->shut_down)
            (*wlm)->shut_down();
}

void job_list_add(struct job_list *list, const struct wlm *wlm, const char *id, const char *name)
{
    *APPEND(list->jobs, list->count) = (struct listed_job){wlm, xstrdup(id), xstrdup(name)};
}

void job_list_clear(struct job_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->jobs[i].id);
        free(list->jobs[i].name);
    }
    free(list->jobs);
    *list = (struct job_list){0};
}

char *job_list_only(const struct job_list *list, const char *what)
{
    enum {
        SHOWN = 40
    };
    AUTO_STRV char **lines = NULL;

    if (list->count == 1)
        return xstrdup(list->jobs[0].id);
    for (size_t i = 0; i < list->count && i < SHOWN; i++)
        strv_addf(&lines, "\n  %s  %.60s", list->jobs[i].id, list->jobs[i].name);
    AUTO_FREE char *choices = strv_join(lines, "");
    if (list->count)
        error_set("there is more than one %s; name one of these:%s", what, choices);
    else
        error_set("there is no %s", what);
    return NULL;
}
