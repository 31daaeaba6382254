/* What a tool daemon can learn of its node. Everything is read afresh from the environment and from
 * one file, so it works in any descendant and after any fork. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cti.h"

#include "common/node_info.h"
#include "common/wire.h"
#include "common/wlm_name.h"

struct node_info {
    char *data;
    cti_wlm_type_t wlm;
    const char *job_id, *name;
    uint32_t rank_count;
    struct reader pairs;
};

static void node_info_clear(struct node_info *info)
{
    free(info->data);
}

#define NODE_INFO(name) AUTO(node_info_clear) struct node_info name = {0}

static bool node_info_read(struct node_info *info)
{
    const char *path = getenv(NODE_INFO_VARIABLE);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    struct stat status;
    long size = -1;

    if (fd < 0)
        return false;
    if (fstat(fd, &status) == 0 && (info->data = malloc((size_t)status.st_size)))
        size = TEMP_FAILURE_RETRY(read(fd, info->data, (size_t)status.st_size));
    close(fd);

    info->pairs = reader_of(info->data, size < 0 ? 0 : (size_t)size);
    info->wlm = get_u32(&info->pairs);
    info->job_id = get_text(&info->pairs);
    info->name = get_text(&info->pairs);
    info->rank_count = get_count(&info->pairs, 2 * sizeof(uint32_t));
    return !info->pairs.failed;
}

const char *cti_be_version(void)
{
    return CTI_PACKAGE_VERSION;
}

cti_wlm_type_t cti_be_current_wlm(void)
{
    NODE_INFO(info);
    return node_info_read(&info) ? info.wlm : CTI_WLM_NONE;
}

const char *cti_be_wlm_type_toString(cti_wlm_type_t wlm)
{
    return wlm_name(wlm);
}

char *cti_be_getAppId(void)
{
    NODE_INFO(info);
    return node_info_read(&info) ? strdup(info.job_id) : NULL;
}

char *cti_be_getNodeHostname(void)
{
    NODE_INFO(info);
    return node_info_read(&info) ? strdup(info.name) : NULL;
}

int cti_be_getNodeFirstPE(void)
{
    NODE_INFO(info);
    return node_info_read(&info) && info.rank_count ? (int)get_u32(&info.pairs) : -1;
}

int cti_be_getNodePEs(void)
{
    NODE_INFO(info);
    return node_info_read(&info) ? (int)info.rank_count : -1;
}

cti_pidList_t *cti_be_findAppPids(void)
{
    NODE_INFO(info);
    cti_pidList_t *list = node_info_read(&info) ? calloc(1, sizeof *list) : NULL;

    if (!list || !(list->pids = calloc(info.rank_count + 1, sizeof *list->pids))) {
        free(list);
        return NULL;
    }
    list->numPids = (int)info.rank_count;
    for (int i = 0; i < list->numPids; i++) {
        list->pids[i].rank = (int)get_u32(&info.pairs);
        list->pids[i].pid = (pid_t)get_u32(&info.pairs);
    }
    return list;
}

void cti_be_destroyPidList(cti_pidList_t *list)
{
    if (list)
        free(list->pids);
    free(list);
}

static char *session_directory(const char *part)
{
    const char *root = getenv(SESSION_VARIABLE);
    char *path;
    return root && asprintf(&path, "%s%s", root, part) >= 0 ? path : NULL;
}

char *cti_be_getRootDir(void)
{
    return session_directory("");
}

char *cti_be_getBinDir(void)
{
    return session_directory("/bin");
}

char *cti_be_getLibDir(void)
{
    return session_directory("/lib");
}

char *cti_be_getFileDir(void)
{
    return session_directory("");
}

char *cti_be_getTmpDir(void)
{
    return session_directory("/tmp");
}
