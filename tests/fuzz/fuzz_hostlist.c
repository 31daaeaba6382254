#include "common/hostlist.h"
#include "fuzz.h"

/* The limit's million names take seconds under a sanitizer, and show nothing that fewer do not. */
static bool is_slow(const char *text)
{
    size_t digits = 0, brackets = 0;

    for (; (text = strchr(text, '-')); text++)
        digits += strspn(text + 1 + strspn(text + 1, "0"), "0123456789"), brackets++;
    return digits > 3 && digits < 7 * brackets;
}

void fuzz(struct input input)
{
    AUTO_STRV char **names = NULL, **again = NULL;

    if (is_slow(input.text) || hostlist_expand(&names, input.text) < 0) {
        REQUIRE(!names);
        return;
    }
    for (char **name = names; name && *name; name++)
        REQUIRE(strlen(*name) <= HOSTLIST_NAME_MAX && hostlist_same_host(*name, *name));
    AUTO_FREE char *text = hostlist_compress(names);
    REQUIRE(hostlist_expand(&again, text) == 0);
    REQUIRE(same_lists(names, again));
}
