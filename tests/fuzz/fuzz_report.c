/* A report that loads can be printed in every format, and sends no escape code to a terminal. */
#include "cli/report/report.h"
#include "fuzz.h"

void fuzz(struct input input)
{
    json_auto_t *report = report_load(fuzz_file(input));

    for (const struct report_format *format = report_formats; report && format->name; format++) {
        AUTO_FREE char *page = NULL;
        size_t size;
        FILE *out = open_memstream(&page, &size);

        format->print(out, report);
        fclose(out);
        REQUIRE(!memchr(page, '\033', size));
    }
}
