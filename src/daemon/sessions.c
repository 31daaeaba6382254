#include "daemon/sessions.h"

#include <errno.h>
#include <string.h>

#include "common/files.h"
#include "common/strv.h"
#include "daemon/intake.h"
#include "daemon/tools.h"

struct session_list sessions;

struct session *session_find(uint32_t id)
{
    struct session *session;
    LIST_FOREACH (session, &sessions, list)
        if (session->id == id)
            return session;
    error_set("it has no session %u", id);
    return NULL;
}

char *session_path(const struct session *session, const char *name)
{
    AUTO_STRV char **parts = strv_split(name, "/");

    if (!parts || strv_contains(parts, "..")) {
        error_set("'%s' is not a name within a session", name);
        return NULL;
    }
    return xformat("%s/%s", session->root, name);
}

int session_write_lock(const struct session *session, const char *name)
{
    AUTO_FREE char *path = session_path(session, name);
    return path ? file_replace(path, "", 0, S_IRUSR | S_IWUSR) : -1;
}

int handle_create_session(struct work *work)
{
    static const char *const PARTS[] = {"", "/bin", "/lib", "/tmp"};
    struct session *session = xcalloc(1, sizeof *session);

    session->id = get_u32(&work->body);
    session->root = xformat("%s/%u", node.job.directory, session->id);
    LIST_INSERT_HEAD(&sessions, session, list);
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        AUTO_FREE char *path = xformat("%s%s", session->root, PARTS[i]);
        if (mkdir(path, S_IRWXU) < 0 && errno != EEXIST)
            return failure("cannot make %s: %m", path);
    }
    return 0;
}

int handle_destroy_session(struct work *work)
{
    struct session *session = session_find(get_u32(&work->body));

    if (!session)
        return 0;
    LIST_REMOVE(session, list);
    int result = tools_end(session);
    intake_forget(session);
    file_remove_tree(session->root);
    free(session->root);
    free(session);
    return result;
}
