/* A line of gdb's machine interface. Any bytes, once quoted, must read as themselves. */
#include "cli/gdb/mi.h"
#include "fuzz.h"

void fuzz(struct input input)
{
    AUTO_MI_RECORD struct mi_record record = {0}, quoted = {0};
    AUTO_FREE char *string = mi_quote(input.text, input.size), *line = xformat("~%s", string);

    if (mi_parse(&record, input.text, input.size) == 0)
        mi_text(mi_member(&record.value, "frame"), "func");
    REQUIRE(mi_parse(&quoted, line, strlen(line)) == 0);
    REQUIRE(quoted.value.count == input.size);
    REQUIRE(memcmp(quoted.value.text, input.text, input.size) == 0);
}
