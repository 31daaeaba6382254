#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

const char *fuzz_file(struct input input)
{
    static int fd = -1;
    static char path[32];

    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    REQUIRE(ftruncate(fd, (off_t)input.size) == 0);
    REQUIRE(pwrite(fd, input.text, input.size, 0) == (long)input.size);
    return path;
}

bool same_lists(char *const *a, char *const *b)
{
    size_t count = strv_count(a), equal = 0;

    if (count != strv_count(b))
        return false;
    while (equal < count && strcmp(a[equal], b[equal]) == 0)
        equal++;
    return equal == count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xcalloc(size + 1, 1);

    if (size)
        memcpy(text, data, size);
    fuzz((struct input){text, size});
    return 0;
}
