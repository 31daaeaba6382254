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

static void a_stamp_fits_only_the_very_file(void **state)
{
    (void)state;
    const struct stat file = {.st_ino = 7, .st_mtim = {5, 0}, .st_ctim = {6, 1}};
    struct stat elsewhere = file, copy = file, rewritten = file, in_image = file;
    struct file_stamp stamp = file_stamp_of(&file);

    elsewhere.st_dev++;
    copy.st_ino++;
    rewritten.st_ctim.tv_nsec++;
    in_image.st_ctim.tv_nsec = 0;
    assert_true(file_has_stamp(&elsewhere, &stamp));
    assert_false(file_has_stamp(&copy, &stamp));
    assert_false(file_has_stamp(&rewritten, &stamp));
    stamp = file_stamp_of(&in_image);
    assert_false(file_has_stamp(&in_image, &stamp));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(refuses_a_file_past_the_limit),
                                       cmocka_unit_test(a_stamp_fits_only_the_very_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
