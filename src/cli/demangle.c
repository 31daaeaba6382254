#include "cli/demangle.h"

#include <stdbool.h>
#include <string.h>

#include "common/strv.h"

/* From libiberty, whose header clashes with common/memory.h. With no options it leaves out the
 * types of parameters and results. */
char *cplus_demangle_v3(const char *mangled, int options);

static void cut_at(char *name, const char *mark)
{
    char *found = strstr(name, mark);

    if (found && found != name)
        *found = '\0';
}

char *source_name(const char *symbol)
{
    static const char *const marks[] = {"@",      ".cold",     ".constprop.", ".isra.",
                                        ".part.", ".lto_priv", ".localalias"};
    static const char module_mark[] = "_MOD_";
    AUTO_FREE char *name = xstrdup(symbol);

    for (size_t i = 0; i < COUNT_OF(marks); i++)
        cut_at(name, marks[i]);
    char *demangled = starts_with(name, "_Z") ? cplus_demangle_v3(name, 0) : NULL;
    if (demangled)
        return demangled;
    const char *split = starts_with(name, "__") ? strstr(name + 2, module_mark) : NULL;
    if (split)
        return xformat("%.*s::%s", (int)(split - name - 2), name + 2, split + strlen(module_mark));
    bool is_profiled =
        starts_with(name, "PMPI_") || starts_with(name, "pmpi_") || starts_with(name, "pshmem_");
    return xstrdup(name + is_profiled);
}
