#include "cli/probe/python/interpreter.h"

#include <ctype.h>
#include <string.h>

#include "cli/probe/machine.h"

enum {
    OLDEST_MINOR = 10,
    FIRST_SELF_DESCRIBING_MINOR = 13,
    RELEASE_CANDIDATE = 0xc /* structures still change in alphas and betas */
};

/* By offsetof, with each version's headers. From 3.13 the runtime begins with _Py_DebugOffsets, a
 * table of offsets whose own layout depends on the version, and these are places in that table. */
/* clang-format off */
static const uint16_t layouts[PYTHON_MEMBER_COUNT][6] = {
    /*                        3.10 3.11 3.12 3.13 3.14 3.15 */
    [RUNTIME_INTERPRETERS] = {  32,  40,  40,  40,  40,  40},
    [INTERPRETER_NEXT]     = {   0,   0,   0,  64,  64,  64},
    [INTERPRETER_THREADS]  = {   8,  16,  72,  72,  72,  72},
    [THREAD_NEXT]          = {   8,   8,   8, 168, 192, 192},
    [THREAD_FRAME]         = {  24,   0,   0, 184, 208, 208},
    [THREAD_ID]            = {   0,   0,   0, 200, 224, 248},
    [THREAD_CFRAME]        = {  48,  56,  56,   0,   0,   0},
    [CFRAME_PREVIOUS]      = {   8,  16,   8,   0,   0,   0},
    [CFRAME_FRAME]         = {   0,   8,   0,   0,   0,   0},
    [FRAME_PREVIOUS]       = {  24,  48,   8, 232, 256, 320},
    [FRAME_CODE]           = {  32,  32,   0, 240, 264, 328},
    [FRAME_INSTRUCTION]    = {  96,  56,  56, 248, 272, 336},
    [FRAME_ENTRY]          = {   0,  68,  70, 264, 288, 352},
    [FRAME_COPY]           = {   0,   0,   0,   0, 304, 368},
    [CODE_FILE]            = { 104, 112, 112, 280, 320, 384},
    [CODE_NAME]            = { 112, 120, 120, 288, 328, 392},
    [CODE_LINES]           = { 120, 136, 136, 304, 344, 408},
    [CODE_FIRST_LINE]      = {  40,  72,  68, 312, 352, 416},
    [CODE_INSTRUCTIONS]    = {   0, 184, 192, 344, 384, 448},
    [CODE_COPIES]          = {   0,   0,   0,   0, 392, 456},
    [OBJECT_TYPE]          = {   8,   8,   8, 360, 408, 472},
    [BYTES_SIZE]           = {  16,  16,  16, 520, 600, 696},
    [BYTES_DATA]           = {  32,  32,  32, 528, 608, 704},
    [STRING_STATE]         = {  32,  32,  32, 544, 624, 720},
    [STRING_LENGTH]        = {  16,  16,  16, 552, 632, 728},
    [STRING_ASCII_DATA]    = {  48,  48,  40, 560, 640, 736},
};
/* clang-format on */

/* The offsets of a module's dynamic symbols, which stripping leaves; 0 for those that it lacks. */
struct exports {
    const struct module *module;
    uint64_t any_version, runtime, code_type, version, new_in_3_10;
    struct exports *next;
};

static const struct exports *exports_of(const struct module *module)
{
    static struct exports *known;

    for (const struct exports *exports = known; exports; exports = exports->next)
        if (exports->module == module)
            return exports;
    struct exports *exports = xcalloc(1, sizeof *exports);
    *exports = (struct exports){
        .module = module, .any_version = module_export(module, "Py_GetVersion"), .next = known};
    if (exports->any_version) {
        exports->runtime = module_export(module, "_PyRuntime");
        exports->code_type = module_export(module, "PyCode_Type");
        exports->version = module_export(module, "Py_Version");
        exports->new_in_3_10 = module_export(module, "Py_NewRef");
    }
    return known = exports;
}

static bool read_debug_offsets(struct interpreter *interpreter, pid_t pid)
{
    struct {
        char cookie[8];
        uint64_t version, free_threaded, rest[125];
    } table;

    if (memory_read(pid, interpreter->runtime, &table, sizeof table) != sizeof table ||
        memcmp(table.cookie, "xdebugpy", sizeof table.cookie) != 0)
        return false;
    interpreter->is_free_threaded = table.free_threaded;
    for (uint64_t *at = interpreter->offsets; at < interpreter->offsets + PYTHON_MEMBER_COUNT; at++)
        if (*at)
            memcpy(at, (const char *)&table + *at, sizeof *at);
    return true;
}

static struct interpreter describe(pid_t pid, const struct exports *exports, uint64_t bias)
{
    uint32_t version = exports->new_in_3_10 ? 0x030a00f0 : 0; /* as PY_VERSION_HEX */

    if (exports->version)
        memory_read(pid, bias + exports->version, &version, sizeof version);
    struct interpreter found = {.module = exports->module,
                                .minor = version >> 16 & 0xff,
                                .runtime = bias + exports->runtime,
                                .code_type = bias + exports->code_type};
    size_t column = (size_t)(found.minor - OLDEST_MINOR);

    if (version >> 24 != 3 || column >= COUNT_OF(layouts[0]) ||
        (version >> 4 & 0xf) < RELEASE_CANDIDATE || !exports->runtime || !exports->code_type)
        return found;
    for (size_t i = 0; i < PYTHON_MEMBER_COUNT; i++)
        found.offsets[i] = layouts[i][column];
    found.is_known = found.minor < FIRST_SELF_DESCRIBING_MINOR || read_debug_offsets(&found, pid);
    return found;
}

bool is_named_python(const char *path)
{
    const char *name = basename(path);

    name += strncmp(name, "lib", 3) == 0 ? 3 : 0;
    return strncmp(name, "python", 6) == 0 && (!name[6] || isdigit((unsigned char)name[6]));
}

struct interpreter interpreter_find(struct space *space)
{
    for (size_t i = 0; i < space->region_count; i++) {
        const struct mapping *first = space->regions[i].first;
        if (!is_named_python(first->path) &&
            (!first->inode || strstr(basename(first->path), ".so")))
            continue;
        struct place place = space_locate(space, first->start);
        const struct exports *exports = place.module ? exports_of(place.module) : NULL;
        if (exports && exports->any_version)
            return describe(space->pid, exports, first->start - place.offset);
    }
    return (struct interpreter){0};
}
