/* The calls on sessions and manifests. */
#include <stdio.h>

#include "frontend/client.h"

cti_session_id_t cti_createSession(cti_app_id_t app)
{
    CALL_ON(call, CALL_CREATE_SESSION, app);
    return call_for_id(&call);
}

int cti_sessionIsValid(cti_session_id_t session)
{
    return handle_is_valid(HANDLE_SESSION, session);
}

int cti_destroySession(cti_session_id_t session)
{
    CALL_ON(call, CALL_DESTROY_SESSION, session);
    return call_for_status(&call);
}

static char *session_directory(cti_session_id_t session, const char *part)
{
    CALL_ON(call, CALL_DESCRIBE_SESSION, session);
    char *path;

    if (call_make(&call) < 0)
        return NULL;
    return allocated(asprintf(&path, "%s%s", get_text(&call.results), part) < 0 ? NULL : path);
}

char *cti_getSessionRootDir(cti_session_id_t session)
{
    return session_directory(session, "");
}

char *cti_getSessionBinDir(cti_session_id_t session)
{
    return session_directory(session, "/bin");
}

char *cti_getSessionLibDir(cti_session_id_t session)
{
    return session_directory(session, "/lib");
}

char *cti_getSessionFileDir(cti_session_id_t session)
{
    return session_directory(session, "");
}

char *cti_getSessionTmpDir(cti_session_id_t session)
{
    return session_directory(session, "/tmp");
}

char **cti_getSessionLockFiles(cti_session_id_t session)
{
    CALL_ON(call, CALL_DESCRIBE_SESSION, session);
    if (call_make(&call) < 0)
        return NULL;
    get_text(&call.results);
    return allocated(get_strv(&call.results));
}

cti_manifest_id_t cti_createManifest(cti_session_id_t session)
{
    CALL_ON(call, CALL_CREATE_MANIFEST, session);
    return call_for_id(&call);
}

int cti_manifestIsValid(cti_manifest_id_t manifest)
{
    return handle_is_valid(HANDLE_MANIFEST, manifest);
}

static int add(cti_manifest_id_t manifest, enum addition addition, const char *name)
{
    CALL_ON(call, CALL_ADD, manifest);
    put_u32(&call.request, addition);
    put_text(&call.request, name);
    return !is_given(name, "name to add") || call_for_status(&call);
}

int cti_addManifestBinary(cti_manifest_id_t manifest, const char *name)
{
    return add(manifest, ADD_BINARY, name);
}

int cti_addManifestLibrary(cti_manifest_id_t manifest, const char *name)
{
    return add(manifest, ADD_LIBRARY, name);
}

int cti_addManifestLibDir(cti_manifest_id_t manifest, const char *path)
{
    return add(manifest, ADD_LIBRARY_DIRECTORY, path);
}

int cti_addManifestFile(cti_manifest_id_t manifest, const char *name)
{
    return add(manifest, ADD_FILE, name);
}

int cti_sendManifest(cti_manifest_id_t manifest)
{
    CALL_ON(call, CALL_SEND, manifest);
    return call_for_status(&call);
}
