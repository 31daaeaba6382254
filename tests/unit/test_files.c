#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/files.h"

static void refuses_a_file_past_the_limit(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = memfd_create("sparse", MFD_CLOEXEC);
    AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);

    assert_int_equal(ftruncate(fd, 1 << 30), 0);
    assert_null(file_read(path, NULL));
    assert_non_null(strstr(error_text(), "the limit is 1 GiB"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(refuses_a_file_past_the_limit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
