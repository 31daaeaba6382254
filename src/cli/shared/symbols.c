/* From an offset in a module to functions, files and lines. */
#include <ctype.h>
#include <dwarf.h>
#include <string.h>

#include "cli/shared/module.h"

enum {
    SCOPE_DEPTH_LIMIT = 256
};

struct symbol {
    uint64_t start, size;
    const char *name;
    bool local;
};

static int give_elf(Dwfl_Module *debug, void **data, const char *name, Dwarf_Addr base, char **path,
                    Elf **elf)
{
    (void)debug, (void)base;
    *path = xstrdup(name); /* a separate debug file is looked for beside it */
    *elf = module_share_elf(*data);
    return -1;
}

static Dwfl_Module *debug_of(struct module *module)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = give_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    void **data;

    if (module->dwfl)
        return module->debug;
    /* A report must not wait for a server that a compute node may not even reach. */
    unsetenv("DEBUGINFOD_URLS");
    if (!(module->dwfl = dwfl_begin(&callbacks)))
        return NULL;
    module->debug = dwfl_report_module(module->dwfl, module->path, module->start, module->end);
    if (dwfl_module_info(module->debug, &data, NULL, NULL, NULL, NULL, NULL, NULL))
        *data = module;
    dwfl_report_end(module->dwfl, NULL, NULL);
    return module->debug;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* libdw would search the whole table for each address. */
static void index_symbols(struct module *module)
{
    int count = dwfl_module_getsymtab(debug_of(module));
    GElf_Sym entry;
    GElf_Addr start;

    module->symbols = xcalloc(count > 0 ? (size_t)count : 0, sizeof *module->symbols);
    for (int i = 1; i < count; i++) {
        const char *name =
            dwfl_module_getsym_info(module->debug, i, &entry, &start, NULL, NULL, NULL);
        if (!name || !*name || entry.st_shndx == SHN_UNDEF)
            continue;
        int type = GELF_ST_TYPE(entry.st_info);
        if (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && entry.st_size))
            module->symbols[module->symbol_count++] = (struct symbol){
                start, entry.st_size, name, GELF_ST_BIND(entry.st_info) == STB_LOCAL};
    }
    qsort(module->symbols, module->symbol_count, sizeof *module->symbols, compare_symbols);
}

/* Among the names of one function, the lowest is the one that a program would call it by. */
static size_t obscurity(const struct symbol *symbol)
{
    const char *name = symbol->name;
    bool is_c_binding = strncmp(name, "MPI_", 4) == 0 && name[4] && islower((unsigned char)name[5]);

    return (symbol->local ? 1 << 20 : 0) + (strspn(name, "_") << 12) +
           (is_c_binding ? 0 : 1 << 11) + strcspn(name, "@");
}

const char *module_symbol_at(struct module *module, uint64_t offset)
{
    if (!module->symbols)
        index_symbols(module);

    size_t low = 0, high = module->symbol_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (module->symbols[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    const struct symbol *best = NULL;
    for (size_t i = low; i > 0 && module->symbols[i - 1].start == module->symbols[low - 1].start;) {
        const struct symbol *symbol = &module->symbols[--i];
        bool covers = offset - symbol->start < symbol->size || offset == symbol->start;
        if (covers && (!best || obscurity(symbol) < obscurity(best)))
            best = symbol;
    }
    return best ? best->name : NULL;
}

/* The compilation unit that has OFFSET. Clang writes no index of them. */
static bool find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit)
{
    if (dwarf_addrdie(dwarf, address, unit) && dwarf_haspc(unit, address) > 0)
        return true;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, unit, NULL) == 0;)
        if (dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

struct scopes {
    Dwarf_Addr address;
    Dwarf_Die calls[SCOPE_DEPTH_LIMIT]; /* the function, and then what is inlined in it */
    size_t count;
};

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

/* dwarf_getscopes misses a function that is written inside another but compiled apart from it, as
 * lambdas, OpenMP regions and Fortran's contained procedures are. */
static bool find_scopes(struct scopes *scopes, Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;

    if (depth == SCOPE_DEPTH_LIMIT)
        return false;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        bool is_call = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if ((is_call || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, scopes->address) > 0) {
            if (is_call)
                scopes->calls[scopes->count++] = child;
            find_scopes(scopes, &child, depth + 1);
            return true;
        }
    }
    if (scopes->count)
        return false;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
        if (may_hold_functions(dwarf_tag(&child)) && find_scopes(scopes, &child, depth + 1))
            return true;
    return false;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

/* Only a mangled name has the namespace, class or Fortran module in it. SYMBOL may be NULL. */
static const char *function_name(Dwarf_Die *function, const char *symbol)
{
    const char *linked = text_attribute(function, DW_AT_linkage_name);
    const char *plain = text_attribute(function, DW_AT_name);

    if (!linked)
        linked = symbol;
    if (linked && (!plain || strncmp(linked, "_Z", 2) == 0 || strstr(linked, "_MOD_")))
        return linked;
    return plain;
}

static void add_call(json_t *calls, const char *function, const char *directory, const char *file,
                     Dwarf_Word line)
{
    AUTO_FREE char *path = NULL;

    if (file && *file != '/' && directory && *directory == '/')
        file = path = xformat("%s/%s", directory, file);
    json_array_append_new(calls, json_pack("{s:o, s:o, s:o}", "function", json_text(function),
                                           "file", json_text(file), "line",
                                           line ? json_integer((json_int_t)line) : json_null()));
}

static void describe_from_unit(json_t *calls, Dwarf_Die *unit, Dwarf_Addr address,
                               const char *symbol)
{
    struct scopes scopes = {.address = address};
    const char *directory = text_attribute(unit, DW_AT_comp_dir);
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    const char *file = dwarf_linesrc(row, NULL, NULL);
    Dwarf_Files *files = NULL;
    Dwarf_Die split;
    uint8_t type;
    int line = 0;

    dwarf_lineno(row, &line);
    dwarf_getsrcfiles(unit, &files, NULL);
    bool is_split = dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
                    type == DW_UT_skeleton && split.cu;
    find_scopes(&scopes, is_split ? &split : unit, 0);
    if (!scopes.count)
        add_call(calls, symbol, directory, file, (Dwarf_Word)line);
    for (size_t i = scopes.count; i-- > 0;) {
        Dwarf_Die *call = &scopes.calls[i];
        add_call(calls, function_name(call, i ? NULL : symbol), directory, file, (Dwarf_Word)line);
        file = dwarf_filesrc(files, number_attribute(call, DW_AT_call_file), NULL, NULL);
        line = (int)number_attribute(call, DW_AT_call_line);
    }
}

json_t *module_describe(struct module *module, uint64_t offset, bool with_lines)
{
    const char *symbol = module_symbol_at(module, offset);
    json_t *calls = json_array();
    Dwarf_Addr bias = 0;
    Dwarf *dwarf = with_lines ? dwfl_module_getdwarf(debug_of(module), &bias) : NULL;
    Dwarf_Die unit;

    if (dwarf && find_unit(dwarf, offset - bias, &unit))
        describe_from_unit(calls, &unit, offset - bias, symbol);
    else
        add_call(calls, symbol, NULL, NULL, 0);
    return calls;
}
