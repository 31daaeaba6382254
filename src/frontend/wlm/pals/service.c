/* Asking PALS and PBS. */
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "common/strv.h"
#include "frontend/wlm/pals/pals.h"

struct pals_job *pals_job_of(struct job *job)
{
    if (!job->manager_data)
        job->manager_data = xcalloc(1, sizeof(struct pals_job));
    return job->manager_data;
}

void pals_name_rank_variables(struct rank_probe *probe)
{
    strv_add(&probe->rank_variables, "PALS_RANKID");
}

int pals_release_delay(const struct context *context, double *seconds)
{
    return context_number(context, "CTI_PALS_BARRIER_RELEASE_DELAY", 0, 0, seconds);
}

char *pals_run(const char *utility, const char *host, char *const *arguments,
               const struct context *context)
{
    AUTO_STRV char **argv = strv_copy(host ? STRV(utility, "-n", host) : STRV(utility));
    AUTO_STRV char **env = context_own_env(context);

    strv_extend(&argv, arguments);
    return command_run(argv, env);
}

int pals_query(struct pals_applications *list, const char *host, const struct context *context)
{
    AUTO_FREE char *text = pals_run("palstat", host, NULL, context);
    const struct passwd *user = getpwuid(getuid());

    pals_parse_applications(list, text, getuid(), user ? user->pw_name : "");
    return text ? 0 : -1;
}

char *pals_program_of(const char *apid, const char *host, const struct context *context)
{
    AUTO_FREE char *table = pals_run("palstat", host, STRV("-p", apid), context);
    AUTO_STRV char **lines = strv_split(table, "\n");
    struct pals_row row;

    return strv_count(lines) > 1 && pals_parse_row(lines[1], &row) ? xstrdup(basename(row.program))
                                                                   : NULL;
}

char *pbs_query(const char *id, const struct context *context)
{
    AUTO_STRV char **env = context_own_env(context);
    char *text = command_run(STRV("qstat", "-f", id), env);

    if (!text && (strstr(error_text(), "Unknown Job Id") || strstr(error_text(), "has finished")))
        return xstrdup("");
    return text;
}
