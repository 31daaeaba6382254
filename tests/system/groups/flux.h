/* What the groups for Flux share. */
#ifndef CTI_SUITE_FLUX_H
#define CTI_SUITE_FLUX_H

#include "suite.h"

static inline cti_flux_ops_t *flux(void)
{
    cti_flux_ops_t *ops = NULL;
    assert_int_equal(cti_open_ops((void **)&ops), CTI_WLM_FLUX);
    return GOT(ops);
}

static inline char *id_of(const struct job *job)
{
    return keep(GOT(cti_getAppId(job->app)));
}

static inline char *spelled(const char *id, const char *form)
{
    return shell("LC_ALL=C.UTF-8 flux job id --to=%s %s", form, id);
}

static inline char *quoted_arguments(const struct job *job)
{
    char *line = "";
    for (char **word = job->argv; *word; word++)
        line = text("%s %s", line, (char *)keep(shell_quote(*word)));
    return line;
}

/* Queues the job, and gives its id as Flux prints it. */
static inline char *submit(const struct job *job, const char *options)
{
    return shell("flux submit %s %s", options, quoted_arguments(job));
}

/* For a job that no launcher of the test's waits for. ID may be that of its instance. */
static inline void assert_ends_well(const struct job *job, const char *id)
{
    write_file(text("%s/finish", job->marks), "");
    shell("flux job status %s", id);
    assert_int_equal(marked(job, "done"), job->ranks);
}

#endif
