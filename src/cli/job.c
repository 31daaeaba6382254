#include "cli/job.h"

#include <libgen.h>

#include "cli/output.h"
#include "common/strv.h"

int library_failure(void)
{
    return failure("%s", cti_error_str());
}

void replies_clear(cti_replyList_t **replies)
{
    if (*replies)
        cti_destroyReplyList(*replies);
    *replies = NULL;
}

int job_attach(struct job *job, const char *name)
{
    progress_begin("attaching to the job");
    int result = job_adopt(job, cti_attachApp(name));
    progress_end();
    return result;
}

int job_adopt(struct job *job, cti_app_id_t app)
{
    *job = (struct job){.app = app};
    if (!app || !(job->id = cti_getAppId(app)) || !(job->hosts = cti_getAppHostsList(app)) ||
        !(job->processes = cti_getAppProcesses(app)))
        return library_failure();
    job->rank_count = cti_getNumAppPEs(app);
    return job->rank_count ? 0 : library_failure();
}

void job_close(struct job *job)
{
    if (job->app) {
        progress_begin("cleaning up");
        cti_deregisterApp(job->app);
        progress_end();
    }
    free(job->id);
    free(job->processes);
    strv_clear(&job->hosts);
    *job = (struct job){0};
}

const char *job_host(const struct job *job, int64_t rank)
{
    int host = job->processes[rank].host;
    return host < 0 ? NULL : job->hosts[host];
}

char **job_hosts_of(const struct job *job, const struct rangeset *ranks)
{
    AUTO_RANGESET struct rangeset hosts = {0};

    RANGESET_FOREACH (rank, ranks)
        if (job_host(job, rank))
            rangeset_add(&hosts, (uint32_t)job->processes[rank].host);
    char **names = xcalloc(rangeset_size(&hosts) + 1, sizeof *names);
    size_t count = 0;
    RANGESET_FOREACH (host, &hosts)
        names[count++] = xstrdup(job->hosts[host]);
    return names;
}

int job_select_ranks(const struct job *job, const char *text, struct rangeset *set)
{
    if (!text)
        rangeset_add_range(set, 0, (uint32_t)job->rank_count - 1);
    else if (rangeset_parse(set, text) < 0)
        return -1;
    int64_t stray = rangeset_next(set, job->rank_count);
    if (stray >= 0)
        return failure("job %s has no rank %d: its ranks are 0 to %d", job->id, (int)stray,
                       job->rank_count - 1);
    return 0;
}

cti_manifest_id_t job_manifest(struct job *job)
{
    if (!job->session)
        job->session = cti_createSession(job->app);
    cti_manifest_id_t manifest = job->session ? cti_createManifest(job->session) : 0;
    if (!manifest)
        library_failure();
    return manifest;
}

cti_tool_id_t job_start_tool(struct job *job, cti_manifest_id_t manifest, const char *name,
                             const char *const args[])
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);

    if (!self) {
        error_set("cannot tell where cti is installed: /proc/self/exe: %m");
        return 0;
    }
    if (!manifest && !(manifest = job_manifest(job)))
        return 0;
    AUTO_FREE char *path = xformat("%s/" CTI_LIBEXEC "/%s", dirname(dirname(self)), name);
    progress_begin("starting on the job's nodes");
    cti_tool_id_t tool = cti_startTool(manifest, path, args, NULL);
    progress_end();
    if (!tool)
        library_failure();
    return tool;
}
