/* What gdb says about a process. Masking keeps its lines. */
#include <unistd.h>

#include "cli/gdb/node/mask.h"
#include "fuzz.h"

static size_t count_lines(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += *text == '\n';
    return count;
}

void fuzz(struct input input)
{
    AUTO_FREE char *masked = mask_text(input.text, getpid());

    REQUIRE(count_lines(masked) == count_lines(input.text));
}
