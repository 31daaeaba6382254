#include "cli/gdb/node/symbol_cache.h"

#include "common/strv.h"
#include "cti.h"

void symbol_cache_add_options(char ***command, bool is_follower)
{
    AUTO_FREE char *directory = cti_be_getTmpDir();

    strv_add(command, "-ex");
    strv_addf(command, "set index-cache directory %s/index", directory);
    /* gdb 12 renamed the switch. */
    strv_extend(command, STRV("-ex", "set index-cache on", "-ex", "set index-cache enabled on"));
    if (is_follower) /* or each would keep a thread for each processor */
        strv_extend(command, STRV("-ex", "maintenance set worker-threads 0"));
}
