/* Where a launcher has put a preload ahead of ours, that one's constructor runs after ours and may
 * stop the rank. The rank then waits here instead, where libc is about to start the program, so
 * that no such stop is left for its debugger to meet. */
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "daemon/gate/gate.h"

#define START_FUNCTION "__libc_start_main"

/* No architecture of ours has more arguments. */
#define PARAMETERS void *main, int count, char **words, void *init, void *fini, void *end, void *top
#define ARGUMENTS main, count, words, init, fini, end, top

static bool postponed;

static bool program_calls_start_function(void)
{
    const char *names = NULL;
    size_t size = 0;

    for (const ElfW(Dyn) *entry = _r_debug.r_map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB && entry->d_un.d_ptr >= _r_debug.r_map->l_addr)
            names = (const char *)entry->d_un.d_ptr; // NOLINT(performance-no-int-to-ptr)
        if (entry->d_tag == DT_STRSZ)
            size = entry->d_un.d_val;
    }
    return names && memmem(names, size, START_FUNCTION, sizeof START_FUNCTION);
}

bool gate_postpone_hold(void)
{
    const char *preload = gate_getenv(environ, "LD_PRELOAD");
    Dl_info first;

    postponed = preload && strncmp(preload, gate.path, strlen(gate.path)) != 0 &&
                program_calls_start_function() &&
                dladdr(dlsym(RTLD_DEFAULT, START_FUNCTION), &first) && first.dli_fname == gate.path;
    return postponed;
}

/* Both calls are tail calls, so neither leaves a frame under main. */
__attribute__((noinline)) static int hold_and_start(PARAMETERS)
{
    static int (*start)(PARAMETERS);

    if (postponed)
        gate_hold();
    *(void **)&start = dlsym(RTLD_NEXT, START_FUNCTION);
    return start(ARGUMENTS);
}

__attribute__((visibility("default"))) int gate_start(PARAMETERS) __asm__(START_FUNCTION);

int gate_start(PARAMETERS)
{
    return hold_and_start(ARGUMENTS);
}
