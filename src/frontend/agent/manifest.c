#include "frontend/agent/manifest.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/elf/dependencies.h"

/* One thing to add. */
struct wish {
    char *name, *source;
    enum offer_kind kind;
    bool clashes; /* the session has something else of that name */
};

/* An addition is worked out in full, on a thread, before any of it takes effect. */
struct plan {
    const struct session *session;
    const struct context *context;
    enum addition addition;
    const char *given;
    const char *library_path;
    char *own_libraries;

    struct wish *wishes; /* the first is the thing itself */
    size_t count;
    bool unchecked;
};

struct manifest *manifest_create(struct session *session)
{
    struct manifest *manifest = xcalloc(1, sizeof *manifest);

    manifest->handle = handle_add(HANDLE_MANIFEST, manifest);
    manifest->session = session;
    LIST_INSERT_HEAD(&session->manifests, manifest, list);
    return manifest;
}

void manifest_destroy(struct manifest *manifest)
{
    handle_remove(HANDLE_MANIFEST, manifest->handle);
    LIST_REMOVE(manifest, list);
    free(manifest->entries);
    free(manifest);
}

static void plan_clear(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        free(plan->wishes[i].name);
        free(plan->wishes[i].source);
    }
    free(plan->wishes);
    free(plan->own_libraries);
}

static void wish_for(struct plan *plan, const char *directory, const char *name, const char *source,
                     enum offer_kind kind)
{
    *APPEND(plan->wishes, plan->count) = (struct wish){
        .name = xformat("%s%s", directory, name), .source = xstrdup(source), .kind = kind};
}

static int wish_for_dependencies(struct plan *plan, const char *path)
{
    struct dependency *list;
    size_t count;

    plan->unchecked = !plan->context->stage_dependencies;
    if (plan->unchecked)
        return 0;
    if (elf_dependencies(path, plan->library_path, plan->context->directory, &list, &count) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        /* A daemon that was linked with no path to our own library still gets it. */
        AUTO_FREE char *ours = xformat("%s/%s", plan->own_libraries, list[i].name);
        const char *source = list[i].path ? list[i].path : ours;
        if (list[i].path || (strstr(list[i].name, "libcommontools_") && access(ours, R_OK) == 0))
            wish_for(plan, "lib/", list[i].name, source, OFFER_DEPENDENCY);
        else
            plan->unchecked = true;
    }
    elf_dependencies_free(list, count);
    return 0;
}

static int wish_for_node(struct plan *plan, const FTSENT *node, size_t skipped)
{
    switch (node->fts_info) {
    case FTS_D:
    case FTS_F:
        if (access(node->fts_path, R_OK) < 0)
            return failure("cannot read %s: %m", node->fts_path);
        wish_for(plan, "lib/", node->fts_path + skipped, node->fts_path,
                 node->fts_info == FTS_D ? OFFER_DIRECTORY : OFFER_FILE);
        return 0;
    case FTS_DNR:
    case FTS_ERR:
    case FTS_NS:
        return failure("cannot read %s: %s", node->fts_path, strerror(node->fts_errno));
    default: /* seen already, a link that leads nowhere or back up, or nothing that has content */
        return 0;
    }
}

static int wish_for_tree(struct plan *plan)
{
    AUTO_FREE char *path = path_from(plan->context->directory, plan->given);
    struct stat status;
    int result = 0;

    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = 0;
    if (strcmp(basename(path), ".") == 0 || strcmp(basename(path), "..") == 0) {
        AUTO_FREE char *written = path;
        path = realpath(written, NULL);
    }
    if (!path || stat(path, &status) < 0)
        return failure("cannot read %s: %m", plan->given);
    if (!S_ISDIR(status.st_mode) || !*basename(path))
        return failure("%s is not a directory that can be staged", plan->given);

    FTS *walk = fts_open((char *[]){path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return failure("cannot read %s: %m", plan->given);
    for (const FTSENT *node; result == 0 && (node = fts_read(walk));)
        result = wish_for_node(plan, node, (size_t)(basename(path) - path));
    fts_close(walk);
    return result;
}

static char *find_source(const struct plan *plan)
{
    const char *search = env_get(plan->context->env, "PATH"), *here = plan->context->directory;
    char *path;

    if (plan->addition == ADD_BINARY)
        return path_search(plan->given, search, here, R_OK | X_OK);
    if (plan->addition == ADD_LIBRARY && !strchr(plan->given, '/'))
        path = elf_find_library(plan->given, plan->library_path, here);
    else
        path = path_search(plan->given, search, here, R_OK);
    if (path || strchr(plan->given, '/'))
        return path;

    /* A bare name is also the path of something in the current directory. */
    AUTO_FREE char *local = path_from(here, plan->given);
    return access(local, F_OK) == 0 ? path_search(local, NULL, here, R_OK) : NULL;
}

static int wish_for_file(struct plan *plan)
{
    static const char *const DIRECTORIES[] = {
        [ADD_BINARY] = "bin/", [ADD_LIBRARY] = "lib/", [ADD_FILE] = ""};
    AUTO_FREE char *source = find_source(plan);

    if (!source)
        return -1;
    const char *name = basename(source);
    if (plan->addition == ADD_FILE && strv_contains(STRV("bin", "lib", "tmp"), name))
        return failure("cannot stage %s: a session has a directory of that name", source);
    wish_for(plan, DIRECTORIES[plan->addition], name, source, OFFER_FILE);
    return plan->addition == ADD_FILE ? 0 : wish_for_dependencies(plan, source);
}

static int differs(const struct session_entry *entry, const struct wish *wish, bool *different)
{
    struct digest theirs = entry->digest, ours;
    struct stat status;

    if (entry->kind == OFFER_DIRECTORY || wish->kind == OFFER_DIRECTORY) {
        *different = entry->kind != wish->kind;
        return 0;
    }
    if (!entry->staged && strcmp(entry->source, wish->source) == 0)
        return 0;
    if ((!entry->staged && digest_file(entry->source, &theirs, &status) < 0) ||
        digest_file(wish->source, &ours, &status) < 0)
        return -1;
    *different = !digest_equal(&ours, &theirs);
    return 0;
}

static int work_out(void *context)
{
    struct plan *plan = context;

    if ((plan->addition == ADD_LIBRARY_DIRECTORY ? wish_for_tree(plan) : wish_for_file(plan)) < 0)
        return -1;
    for (struct wish *wish = plan->wishes; wish < plan->wishes + plan->count; wish++) {
        const struct session_entry *entry = session_entry(plan->session, wish->name);
        if (entry && differs(entry, wish, &wish->clashes) < 0)
            return -1;
        if (entry && wish->clashes && wish->kind != OFFER_DEPENDENCY)
            return failure("cannot stage %s as %s: the session has a different file of that name, "
                           "from %s",
                           wish->source, wish->name, entry->source);
    }
    return 0;
}

static struct session_entry *include(struct manifest *manifest, const char *name,
                                     const char *source, enum offer_kind kind)
{
    struct session_entry *entry = session_entry(manifest->session, name);

    if (!entry)
        entry = session_add_entry(manifest->session, name, source, kind);
    manifest->entries = xgrow(manifest->entries, manifest->count, sizeof(struct session_entry *));
    manifest->entries[manifest->count++] = entry;
    return entry;
}

static void include_apart(struct manifest *manifest, struct session_entry *owner,
                          const struct wish *wish)
{
    if (!owner->library_directory)
        owner->library_directory = xformat(".lib.%u", ++manifest->session->library_directories);
    AUTO_FREE char *name = xformat("%s/%s", owner->library_directory, basename(wish->name));

    include(manifest, owner->library_directory, "", OFFER_DIRECTORY);
    include(manifest, name, wish->source, wish->kind);
}

struct session_entry *manifest_add(struct manifest *manifest, enum addition addition,
                                   const char *name, const struct context *context)
{
    AUTO(plan_clear)
    struct plan plan = {.session = manifest->session,
                        .context = context,
                        .addition = addition,
                        .given = name,
                        .library_path = env_value(context->env, "LD_LIBRARY_PATH"),
                        .own_libraries = installed_path("../../lib")};

    if (task_offload(work_out, &plan) < 0)
        return NULL;
    struct session_entry *owner =
        include(manifest, plan.wishes->name, plan.wishes->source, plan.wishes->kind);
    owner->unchecked = plan.unchecked;
    strv_clear(&owner->shared_libraries);
    for (const struct wish *wish = plan.wishes + 1; wish < plan.wishes + plan.count; wish++) {
        if (wish->clashes) {
            include_apart(manifest, owner, wish);
            continue;
        }
        include(manifest, wish->name, wish->source, wish->kind);
        if (wish->kind == OFFER_DEPENDENCY)
            strv_add(&owner->shared_libraries, basename(wish->name));
    }
    return owner;
}
