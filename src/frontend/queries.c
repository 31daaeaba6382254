/* The calls that describe jobs. */
#include <string.h>

#include "frontend/client.h"

struct description {
    const char *id, *launcher_host;
    int ranks, nodes;
};

static struct description describe(struct call *call)
{
    struct description app = {0};

    if (call_make(call) == 0) {
        app.id = get_text(&call->results);
        app.launcher_host = get_text(&call->results);
        app.ranks = (int)get_u32(&call->results);
        app.nodes = (int)get_u32(&call->results);
    }
    return app;
}

static char *copy_of(const char *text)
{
    return text ? allocated(strdup(text)) : NULL;
}

char *cti_getAppId(cti_app_id_t app)
{
    CALL_ON(call, CALL_DESCRIBE_APP, app);
    return copy_of(describe(&call).id);
}

char *cti_getLauncherHostName(cti_app_id_t app)
{
    CALL_ON(call, CALL_DESCRIBE_APP, app);
    return copy_of(describe(&call).launcher_host);
}

int cti_getNumAppPEs(cti_app_id_t app)
{
    CALL_ON(call, CALL_DESCRIBE_APP, app);
    return describe(&call).ranks;
}

int cti_getNumAppNodes(cti_app_id_t app)
{
    CALL_ON(call, CALL_DESCRIBE_APP, app);
    return describe(&call).nodes;
}

int cti_getAppTimeLeft(cti_app_id_t app, double *seconds)
{
    CALL_ON(call, CALL_TIME_LEFT, app);
    if (!is_present(seconds, "place for the result") || call_make(&call) < 0)
        return 1;
    *seconds = get_double(&call.results);
    return 0;
}

char **cti_getAppHostsList(cti_app_id_t app)
{
    CALL_ON(call, CALL_PLACEMENT, app);
    return call_make(&call) < 0 ? NULL : allocated(get_strv(&call.results));
}

cti_hostsList_t *cti_getAppHostsPlacement(cti_app_id_t app)
{
    CALL_ON(call, CALL_PLACEMENT, app);
    cti_hostsList_t *list = call_make(&call) < 0 ? NULL : allocated(calloc(1, sizeof *list));
    if (!list)
        return NULL;

    uint32_t count = get_count(&call.results, sizeof count);
    bool whole = (list->hosts = allocated(calloc(count + 1, sizeof *list->hosts)));
    while (whole && list->numHosts < (int)count)
        whole = (list->hosts[list->numHosts++].hostname = copy_of(get_text(&call.results)));
    for (int i = 0; i < list->numHosts; i++)
        list->hosts[i].numPes = (int)get_u32(&call.results);
    if (whole)
        return list;
    cti_destroyHostsList(list);
    return NULL;
}

void cti_destroyHostsList(cti_hostsList_t *list)
{
    if (!list)
        return;
    for (int i = 0; i < list->numHosts; i++)
        free(list->hosts[i].hostname);
    free(list->hosts);
    free(list);
}

cti_binaryList_t *cti_getAppBinaryList(cti_app_id_t app)
{
    CALL_ON(call, CALL_BINARIES, app);
    cti_binaryList_t *list = call_make(&call) < 0 ? NULL : allocated(calloc(1, sizeof *list));
    if (!list)
        return NULL;

    list->binaries = allocated(get_strv(&call.results));
    uint32_t count = get_count(&call.results, sizeof count);
    list->rankMap = allocated(calloc(count + 1, sizeof *list->rankMap));
    if (!list->binaries || !list->rankMap) {
        cti_destroyBinaryList(list);
        return NULL;
    }
    for (uint32_t i = 0; i < count; i++)
        list->rankMap[i] = (int)get_u32(&call.results);
    return list;
}

void cti_destroyBinaryList(cti_binaryList_t *list)
{
    if (!list)
        return;
    for (char **binary = list->binaries; binary && *binary; binary++)
        free(*binary);
    free(list->binaries);
    free(list->rankMap);
    free(list);
}

cti_process_t *cti_getAppProcesses(cti_app_id_t app)
{
    CALL_ON(call, CALL_PROCESSES, app);
    if (call_make(&call) < 0)
        return NULL;

    uint32_t count = get_count(&call.results, 2 * sizeof count);
    cti_process_t *processes = allocated(calloc(count + 1, sizeof *processes));
    for (uint32_t i = 0; processes && i < count; i++) {
        processes[i].host = (int)get_u32(&call.results);
        processes[i].pid = (pid_t)get_u32(&call.results);
    }
    return processes;
}

cti_jobList_t *cti_listJobs(void)
{
    CALL(call, CALL_LIST_JOBS);
    cti_jobList_t *list = call_make(&call) < 0 ? NULL : allocated(calloc(1, sizeof *list));
    if (!list)
        return NULL;

    uint32_t count = get_count(&call.results, sizeof count);
    bool whole = (list->jobs = allocated(calloc(count + 1, sizeof *list->jobs)));
    while (whole && list->numJobs < (int)count) {
        cti_job_t *job = &list->jobs[list->numJobs++];
        job->id = copy_of(get_text(&call.results));
        job->name = copy_of(get_text(&call.results));
        whole = job->id && job->name;
    }
    if (whole)
        return list;
    cti_destroyJobList(list);
    return NULL;
}

void cti_destroyJobList(cti_jobList_t *list)
{
    if (!list)
        return;
    for (int i = 0; i < list->numJobs; i++) {
        free(list->jobs[i].id);
        free(list->jobs[i].name);
    }
    free(list->jobs);
    free(list);
}
