#include "frontend/elf/loader_cache.h"
#include "fuzz.h"

void fuzz(struct input input)
{
    AUTO(loader_cache_clear) struct loader_cache cache;
    size_t position = 0;

    loader_cache_read(&cache, fuzz_file(input));
    for (const char *path; (path = loader_cache_next(&cache, "libm.so.6", &position));)
        REQUIRE(strlen(path) < input.size);
}
