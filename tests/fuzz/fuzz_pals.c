/* What palstat and qstat print, and mpiexec's command line with a word on each line. */
#include "frontend/wlm/pals/arguments.h"
#include "frontend/wlm/pals/status.h"
#include "fuzz.h"

static void check_command_line(char *const *words, bool aprun)
{
    AUTO_LINE struct pals_line line = pals_line_parse(words, aprun);

    pals_line_set(&line, "NAME", "value");
    pals_line_preload(&line, "/gate.so");
    AUTO_STRV char **again = pals_line_words(&line, NULL);
    AUTO_FREE char *text = strv_join(again, " ");
    REQUIRE(!line.count || strstr(text, "NAME=value"));
}

void fuzz(struct input input)
{
    AUTO_APPLICATIONS struct pals_applications applications = {0};
    AUTO_STRV char **lines = strv_split(input.text, "\n"), **hosts = pbs_hosts(input.text);

    pals_parse_applications(&applications, input.text, 2001, "alice");
    free(pbs_attribute(input.text, "job_state"));
    pbs_seconds(input.text, "Resource_List.walltime", 0);
    if (!lines)
        return;
    check_command_line(lines, input.size % 2);
    pbs_same_job(lines[0], input.text);
    for (char **line = lines; *line; line++) {
        struct pals_row row;
        pals_is_apid(*line);
        REQUIRE(!pals_parse_row(*line, &row) || (row.pid > 0 && *row.host));
    }
}
