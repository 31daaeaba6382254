/* Loads the front end by its path, and runs a job through it. */
#undef NDEBUG
#include <assert.h>
#include <cti.h>
#include <dlfcn.h>

#define CALL(name, ...) ((__typeof__(&(name)))dlsym(library, #name))(__VA_ARGS__)

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    assert(library);
    const char *const job[] = {"-n", "2", "false", NULL};
    int status = 0;
    cti_app_id_t app = CALL(cti_launchAppBarrier, job, -1, -1, NULL, NULL, NULL);
    if (!app || CALL(cti_releaseAppBarrier, app) || CALL(cti_waitApp, app, 60, &status))
        return 1;
    return status != 1;
}
