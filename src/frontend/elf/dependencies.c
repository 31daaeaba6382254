#include "frontend/elf/dependencies.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/files.h"
#include "common/strv.h"
#include "frontend/elf/dynamic.h"
#include "frontend/elf/loader_cache.h"

#ifdef __x86_64__
#define HOST_MACHINE EM_X86_64
#else
#define HOST_MACHINE EM_AARCH64
#endif

struct object {
    char *request; /* the name that it was asked for by */
    char *path;
    char *origin;
    const struct object *requester; /* NULL for the first object */
    struct object *next;
    struct dynamic dynamic;
};

struct search {
    const char *library_path;
    char *cwd;
    char *lib; /* the value of $LIB */
    unsigned class, machine;
    struct loader_cache cache;
    struct object *first, *last; /* in the order of loading */
};

static bool belongs_to_glibc(const char *name)
{
    return starts_with(name, "ld-linux") ||
           strv_contains(STRV("libc.so.6", "libm.so.6", "libmvec.so.1", "libpthread.so.0",
                              "libdl.so.2", "librt.so.1", "libutil.so.1", "libresolv.so.2",
                              "libanl.so.1", "libnsl.so.1", "libthread_db.so.1",
                              "libBrokenLocale.so.1", "libc_malloc_debug.so.0",
                              "libnss_compat.so.2", "libnss_dns.so.2", "libnss_files.so.2",
                              "libnss_hesiod.so.2"),
                         name);
}

static char *directory_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return xstrndup(path, slash && slash > path ? (size_t)(slash - path) : 1);
}

static bool fits(const struct search *search, const struct elf_file *file)
{
    return file->elf && file->header.e_ident[EI_CLASS] == search->class &&
           file->header.e_machine == search->machine;
}

/* Adds the object at PATH, unless the loader would pass it over. */
static struct object *load(struct search *search, const char *path)
{
    AUTO(elf_file_close) struct elf_file file;
    AUTO_FREE char *full = path_from(search->cwd, path);

    if (elf_file_open(&file, full) < 0 || !fits(search, &file) || file.header.e_type != ET_DYN)
        return NULL;
    struct object *object = xcalloc(1, sizeof *object);
    object->path = xstrdup(full);
    object->origin = directory_of(full);
    dynamic_read(&object->dynamic, &file);
    search->last->next = object;
    search->last = object;
    return object;
}

/* $LIB is built into the loader. It is where libc lies, below / or /usr. */
static char *find_lib(const struct search *search)
{
    const char *path;

    for (size_t at = 0; (path = loader_cache_next(&search->cache, "libc.so.6", &at));) {
        AUTO(elf_file_close) struct elf_file file;
        if (elf_file_open(&file, path) == 0 && fits(search, &file))
            return directory_of(path + (starts_with(path, "/usr/") ? 5 : 1));
    }
    return xstrdup(search->class == ELFCLASS64 ? "lib64" : "lib");
}

/* The length of $NAME or ${NAME} at the start of TEXT, or 0. */
static size_t token_length(const char *text, const char *name)
{
    if (*text != '$')
        return 0;
    bool braced = text[1] == '{';
    size_t end = 1 + braced + strlen(name);
    if (!starts_with(text + 1 + braced, name))
        return 0;
    if (braced)
        return text[end] == '}' ? end + 1 : 0;
    return isalnum((unsigned char)text[end]) || text[end] == '_' ? 0 : end;
}

static char *expand(const struct search *search, const struct object *owner, const char *text)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *platform = (const char *)getauxval(AT_PLATFORM);
    const char *names[] = {"ORIGIN", "LIB", "PLATFORM"};
    const char *values[] = {owner->origin, search->lib, platform ? platform : ""};
    char *expanded = NULL;
    size_t size;
    FILE *out = open_memstream(&expanded, &size);

    if (!out)
        abort();
    while (*text) {
        size_t i = 0, length = 0;
        while (i < COUNT_OF(names) && !(length = token_length(text, names[i])))
            i++;
        if (length)
            fputs(values[i], out);
        else
            fputc(*text, out);
        text += length ? length : 1;
    }
    fclose(out);
    return expanded;
}

/* Tries each of the DIRECTORIES that OWNER names. An empty one is the working directory. */
static struct object *load_from(struct search *search, const struct object *owner,
                                const char *directories, const char *separators, const char *name)
{
    if (!directories || !*directories)
        return NULL;
    AUTO_FREE char *copy = xstrdup(directories);
    for (char *rest = copy, *item; (item = strsep(&rest, separators));) {
        AUTO_FREE char *directory = expand(search, owner, item);
        bool joined = !*directory || directory[strlen(directory) - 1] == '/';
        AUTO_FREE char *path = xformat("%s%s%s", directory, joined ? "" : "/", name);
        struct object *object = load(search, path);
        if (object)
            return object;
    }
    return NULL;
}

static bool in_system_directory(const struct search *search, const char *path)
{
    path += starts_with(path, "/usr/") ? 5 : 1;
    return starts_with(path, "lib/") || starts_with(path, search->lib);
}

static struct object *load_from_system(struct search *search, const struct object *requester,
                                       const char *name)
{
    bool shunned = requester->dynamic.shuns_system_directories;
    struct object *found = NULL;
    const char *path;

    for (size_t at = 0; !found && (path = loader_cache_next(&search->cache, name, &at));)
        if (!shunned || !in_system_directory(search, path))
            found = load(search, path);
    if (found || shunned)
        return found;
    return load_from(search, requester, "/$LIB:/usr/$LIB:/lib:/usr/lib", ":", name);
}

static struct object *find(struct search *search, const struct object *requester, const char *name)
{
    struct object *found = NULL;

    if (strchr(name, '/'))
        return load(search, name);

    /* RPATH is inherited and RUNPATH is not. An object with a RUNPATH neither uses nor gives one.
     */
    if (!requester->dynamic.runpath)
        for (const struct object *owner = requester; owner && !found; owner = owner->requester)
            if (!owner->dynamic.runpath)
                found = load_from(search, owner, owner->dynamic.rpath, ":", name);
    if (!found)
        found = load_from(search, search->first, search->library_path, ":;", name);
    if (!found)
        found = load_from(search, requester, requester->dynamic.runpath, ":", name);
    return found ? found : load_from_system(search, requester, name);
}

static bool is_loaded(const struct search *search, const char *name)
{
    for (const struct object *object = search->first; object; object = object->next)
        if ((object->request && strcmp(object->request, name) == 0) ||
            (object->dynamic.soname && strcmp(object->dynamic.soname, name) == 0))
            return true;
    return false;
}

static int search_begin(struct search *search, const char *library_path, const char *cwd)
{
    search->library_path = library_path;
    search->first = search->last = xcalloc(1, sizeof *search->first);
    search->cwd = cwd ? xstrdup(cwd) : getcwd(NULL, 0);
    return search->cwd ? 0 : failure("cannot tell the working directory: %m");
}

static void search_aim(struct search *search, unsigned class, unsigned machine)
{
    search->class = class;
    search->machine = machine;
    loader_cache_read(&search->cache, "/etc/ld.so.cache");
    search->lib = find_lib(search);
}

static void search_end(struct search *search)
{
    for (struct object *object = search->first, *next; object; object = next) {
        next = object->next;
        dynamic_clear(&object->dynamic);
        free(object->request);
        free(object->path);
        free(object->origin);
        free(object);
    }
    loader_cache_clear(&search->cache);
    free(search->lib);
    free(search->cwd);
}

/* A name is listed once. One object may find what another could not. */
static void record(struct dependency **list, size_t *count, const char *name, const char *path)
{
    size_t i = 0;

    while (i < *count && strcmp((*list)[i].name, name) != 0)
        i++;
    if (i == *count)
        APPEND(*list, *count)->name = xstrdup(name);
    if (path && !(*list)[i].path)
        (*list)[i].path = xstrdup(path);
}

static void load_needed(struct search *search, const struct object *object,
                        struct dependency **list, size_t *count)
{
    for (char **needed = object->dynamic.needed; needed && *needed; needed++) {
        AUTO_FREE char *request = expand(search, object, *needed);
        if (belongs_to_glibc(basename(request)) || is_loaded(search, request))
            continue;
        struct object *found = find(search, object, request);
        record(list, count, basename(request), found ? found->path : NULL);
        if (found) {
            found->request = xstrdup(request);
            found->requester = object;
        }
    }
}

int elf_dependencies(const char *path, const char *library_path, const char *cwd,
                     struct dependency **list, size_t *count)
{
    AUTO(search_end) struct search search = {0};

    *list = NULL;
    *count = 0;
    if (search_begin(&search, library_path, cwd) < 0)
        return -1;

    struct object *first = search.first;
    AUTO(elf_file_close) struct elf_file file;
    first->path = path_from(search.cwd, path);
    if (elf_file_open(&file, first->path) < 0)
        return -1;
    if (!file.elf)
        return 0;
    dynamic_read(&first->dynamic, &file);

    /* Links are followed for a program's $ORIGIN, but not for a library's. */
    AUTO_FREE char *real = first->dynamic.has_interpreter ? realpath(first->path, NULL) : NULL;
    first->origin = directory_of(real ? real : first->path);

    search_aim(&search, file.header.e_ident[EI_CLASS], file.header.e_machine);
    for (const struct object *object = first; object; object = object->next)
        load_needed(&search, object, list, count);
    return 0;
}

void elf_dependencies_free(struct dependency *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(list[i].name);
        free(list[i].path);
    }
    free(list);
}

char *elf_find_library(const char *name, const char *library_path, const char *cwd)
{
    AUTO(search_end) struct search search = {0};

    if (search_begin(&search, library_path, cwd) < 0)
        return NULL;
    search.first->origin = xstrdup(search.cwd);
    search_aim(&search, ELFCLASS64, HOST_MACHINE);

    const struct object *found = find(&search, search.first, name);
    if (found)
        return xstrdup(found->path);
    if (strchr(name, '/'))
        error_set("%s is not a readable shared library for this architecture", name);
    else
        error_set("cannot find the library %s; give its path, or add its directory to "
                  "LD_LIBRARY_PATH",
                  name);
    return NULL;
}
