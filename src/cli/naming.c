#include "cli/naming.h"

#include <ctype.h>
#include <dirent.h>
#include <fts.h>
#include <string.h>

#include "cli/demangle.h"
#include "cli/shared/module.h"
#include "common/strv.h"

enum {
    NAMING_SECONDS = 120 /* a large program's debug information, on a slow file system */
};

/* By module: {rank: one that has it, frames: {OFFSET: {the frame, lines, calls}}, new: [those yet
 * to be looked up]} */
typedef json_t catalogue_t;

struct naming {
    catalogue_t *catalogue;
    bool full;
    bool in_crash;
    int64_t rank;
};

static bool is_c_library(const json_t *frame)
{
    return path_is_c_library(text_or(frame, "module", ""));
}

static json_t *member_or_new(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

/* FRAME's entry in the catalogue, made if need be; NULL if it is in no module. */
static json_t *entry_for(const struct naming *naming, json_t *frame)
{
    if (!text_of(frame, "module"))
        return NULL;
    bool lines =
        !flag_of(frame, "cut") && (naming->full || naming->in_crash || !is_c_library(frame));
    json_t *module =
        member_or_new(naming->catalogue, text_or(frame, "build_id", text_of(frame, "module")));
    json_t *frames = member_or_new(module, "frames");
    AUTO_FREE char *key = xformat("%s %d", text_or(frame, "offset", ""), lines);

    if (!json_object_get(frames, key)) {
        if (!json_array_size(array_at(module, "new")))
            json_object_set_new(module, "rank", json_integer(naming->rank));
        json_object_set_new(frames, key, json_copy(frame));
        json_object_set_new(json_object_get(frames, key), "lines", json_boolean(lines));
        json_array_append(array_at(module, "new"), json_object_get(frames, key));
    }
    return json_object_get(frames, key);
}

static void list_stack(const struct naming *naming, json_t *stack)
{
    JSON_FOREACH (frame, json_object_get(stack, "frames"))
        entry_for(naming, frame);
}

static json_t *describe_frames(struct module *module, json_t *frames)
{
    json_t *names = json_array();

    JSON_FOREACH (frame, frames)
        json_array_append_new(
            names, module_describe(module, address_of(frame, "offset"), flag_of(frame, "lines")));
    return names;
}

/* Only a build id proves that the file here is the one on the node. */
static json_t *describe_here(json_t *frames)
{
    const json_t *first = json_array_get(frames, 0);
    const char *path = text_of(first, "module");
    struct module *module =
        *path == '/' && text_of(first, "build_id") ? module_open(path, path) : NULL;
    json_t *names = NULL;

    if (module && module->build_id && text_is(first, "build_id", module->build_id))
        names = describe_frames(module, frames);
    module_close(module);
    return names;
}

static json_t *describe_on_node(const struct job *job, uint32_t rank, json_t *frames)
{
    AUTO_RANGESET struct rangeset one = {0};

    rangeset_add(&one, rank);
    json_auto_t *replies = probe_ask(
        job, &one, json_pack("{s:s, s:O}", "ask", ASK_NAMES, "frames", frames), NAMING_SECONDS);
    return json_incref(json_object_get(json_array_get(replies, 0), "names"));
}

static void enter_names(json_t *frames, json_t *names)
{
    JSON_FOREACH (calls, names) {
        JSON_FOREACH (call, calls) {
            if (!text_of(call, "function"))
                continue;
            AUTO_FREE char *name = source_name(text_of(call, "function"));
            json_object_set_new(call, "function", json_text(name));
        }
        json_object_set(json_array_get(frames, calls_index), "calls", calls);
    }
}

static void describe_module(const struct job *job, json_t *module)
{
    json_t *frames = json_object_get(module, "new");

    if (!json_array_size(frames))
        return;
    json_auto_t *names = describe_here(frames);
    if (!names)
        names = describe_on_node(job, (uint32_t)number_of(module, "rank"), frames);
    enter_names(frames, names);
    if (!names) /* another node may know them */
        json_object_del(module, "frames");
    json_array_clear(frames);
}

static json_t *report_frame(json_t *frame, json_t *call, bool inlined)
{
    json_t *named =
        json_pack("{snsnsnsnsnsn}", "function", "file", "line", "module", "offset", "build_id");

    json_object_update(named, frame);
    json_object_update(named, call);
    if (inlined) {
        json_object_set_new(named, "inlined", json_true());
        json_object_del(named, "mpi");
    }
    return named;
}

/* Drops what runs before main or a thread's own function, which is the same in every program. */
static void drop_start_up(json_t *frames)
{
    size_t count = json_array_size(frames), keep = count;

    for (size_t i = count; i-- > 0 && count - i <= 5;) {
        const json_t *frame = json_array_get(frames, i);
        const char *name = text_or(frame, "function", "");
        bool follows = keep == i + 1 && keep < count;
        if (starts_with(name, "__libc_start_") ||
            (strcmp(name, "start_thread") == 0 && is_c_library(frame)) ||
            (follows && !*name && is_c_library(frame)))
            keep = i;
    }
    while (keep > 0 && json_array_size(frames) > keep)
        json_array_remove(frames, json_array_size(frames) - 1);
}

static bool is_communication_call(const char *name)
{
    if (starts_with(name, "MPI_"))
        return isupper((unsigned char)name[4]) && !isupper((unsigned char)name[5]);
    if (starts_with(name, "nccl"))
        return isupper((unsigned char)name[4]);
    return starts_with(name, "gloo::");
}

/* Where MPI, NCCL or Gloo is linked into other code, only its names give it away. */
static void cut_at_linked_mpi(json_t *frames)
{
    for (size_t i = json_array_size(frames); i-- > 0;) {
        json_t *frame = json_array_get(frames, i);
        if (!is_communication_call(text_or(frame, "function", "")) || flag_of(frame, "cut") ||
            text_of(frame, "language"))
            continue;
        json_object_update_new(frame, json_pack("{snsnsb}", "file", "line", "cut", true));
        while (i-- > 0)
            json_array_remove(frames, i);
        return;
    }
}

static void append_named(json_t *named, json_t *frame, json_t *calls)
{
    if (!json_array_size(calls))
        json_array_append_new(named, report_frame(frame, NULL, false));
    JSON_FOREACH (call, calls)
        json_array_append_new(named,
                              report_frame(frame, call, call_index + 1 < json_array_size(calls)));
}

static void rewrite_stack(const struct naming *naming, json_t *stack)
{
    json_t *named = json_array();

    JSON_FOREACH (frame, json_object_get(stack, "frames"))
        append_named(named, frame, json_object_get(entry_for(naming, frame), "calls"));
    if (!naming->full)
        drop_start_up(named);
    if (!naming->full && !naming->in_crash)
        cut_at_linked_mpi(named);
    json_object_set_new(stack, "frames", named);
}

static void visit_stacks(struct naming *naming, json_t *events,
                         void (*visit)(const struct naming *, json_t *))
{
    JSON_FOREACH (event, events) {
        if (flag_of(event, "named"))
            continue;
        naming->rank = strtol(text_or(event, "ranks", "-1"), NULL, 10);
        naming->in_crash = text_is(event, "event", EVENT_CRASH);
        if (json_object_get(event, "frames"))
            visit(naming, event);
        JSON_FOREACH (stack, json_object_get(event, "stacks"))
            visit(naming, stack);
    }
}

void name_more_frames(const struct job *job, json_t *events, bool full, json_t *catalogue)
{
    struct naming naming = {.catalogue = catalogue, .full = full};
    const char *key;
    json_t *module;

    visit_stacks(&naming, events, list_stack);
    json_object_foreach (catalogue, key, module)
        describe_module(job, module);
    visit_stacks(&naming, events, rewrite_stack);
    JSON_FOREACH (event, events)
        json_object_set_new(event, "named", json_true());
}

void name_frames(const struct job *job, json_t *events, bool full)
{
    json_auto_t *catalogue = json_object();

    name_more_frames(job, events, full, catalogue);
}

/* The stacks of a saved report. */
static json_t *stacks_in(json_t *report)
{
    json_t *stacks = json_array();

    json_array_extend(stacks, json_object_get(report, "groups"));
    JSON_FOREACH (failure, json_object_get(report, "failures")) {
        json_array_append(stacks, failure);
        json_array_extend(stacks, json_object_get(failure, "threads"));
    }
    return stacks;
}

/* The catalogue's entry for a frame that has no line yet, or NULL. BEFORE is the one inside it. */
static json_t *entry_if_bare(const struct naming *naming, json_t *frame, const json_t *before)
{
    bool is_bare = text_of(frame, "build_id") && text_of(frame, "offset") &&
                   !number_of(frame, "line") && !flag_of(frame, "inlined") &&
                   !flag_of(before, "inlined");
    return is_bare ? entry_for(naming, frame) : NULL;
}

/* The stripped program has the same build id as its debug file, so only better names count. */
static bool describe_from_file(catalogue_t *catalogue, const char *path)
{
    struct module *module = module_open(path, path);
    json_t *wanted =
        module && module->build_id ? json_object_get(catalogue, module->build_id) : NULL;
    json_auto_t *frames = json_copy(json_object_get(wanted, "new"));
    json_auto_t *names = describe_frames(module, frames);

    for (size_t i = json_array_size(frames); i-- > 0;) {
        const json_t *call = json_array_get(json_array_get(names, i), 0);
        const json_t *entry = json_array_get(frames, i);
        bool has_name = text_of(entry, "function") || json_object_get(entry, "calls");
        if (!number_of(call, "line") && (has_name || !text_of(call, "function"))) {
            json_array_remove(frames, i);
            json_array_remove(names, i);
        }
    }
    enter_names(frames, names);
    module_close(module);
    return json_array_size(frames) > 0;
}

int name_from_directory(json_t *report, const char *directory)
{
    json_auto_t *catalogue = json_object();
    json_auto_t *stacks = stacks_in(report);
    struct naming naming = {.catalogue = catalogue, .full = true};
    DIR *readable = opendir(directory);
    int found = 0;

    if (!readable)
        return failure("cannot read the directory %s: %m", directory);
    closedir(readable);
    JSON_FOREACH (stack, stacks) {
        json_t *frames = json_object_get(stack, "frames");
        JSON_FOREACH (frame, frames)
            entry_if_bare(&naming, frame, json_array_get(frames, frame_index - 1));
    }
    FTS *tree = fts_open((char *[]){(char *)directory, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    for (const FTSENT *file; tree && (file = fts_read(tree));)
        found += describe_from_file(catalogue, file->fts_path);
    if (tree)
        fts_close(tree);
    JSON_FOREACH (stack, stacks) {
        json_t *frames = json_object_get(stack, "frames"), *named = json_array();
        JSON_FOREACH (frame, frames) {
            json_t *entry = entry_if_bare(&naming, frame, json_array_get(frames, frame_index - 1));
            append_named(named, frame, json_object_get(entry, "calls"));
        }
        json_object_set_new(stack, "frames", named);
    }
    return found;
}
