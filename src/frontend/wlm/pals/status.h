/* Reading what palstat and qstat print. */
#ifndef CTI_PALS_STATUS_H
#define CTI_PALS_STATUS_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/memory.h"

#define AUTO_APPLICATIONS AUTO(pals_applications_clear)

struct pals_applications {
    struct pals_application {
        char *apid;
        char *batch_job; /* "" for none */
        bool over, foreign;
    } * all;
    size_t count;
};

bool pals_is_apid(const char *text);

/* Adds those that `palstat` has listed in TEXT. One is foreign if it names a user other than UID or
 * NAME. */
void pals_parse_applications(struct pals_applications *list, const char *text, uid_t uid,
                             const char *name);
void pals_applications_clear(struct pals_applications *list);

struct pals_row {
    const char *host, *program;
    pid_t pid;
};

/* Cuts up a LINE of `palstat -p`. False unless it is that of a rank which has started. */
bool pals_parse_row(char *line, struct pals_row *row);

/* Whether two ids are one PBS job's. Either may lack the server's name, or the end of it. */
bool pbs_same_job(const char *a, const char *b);

/* The value of an attribute in the output of `qstat -f`, or NULL. */
char *pbs_attribute(const char *text, const char *name);

/* The nodes of a running job, each once, starting with the one that runs its script. */
char **pbs_hosts(const char *text);

/* The seconds in an attribute written as [[HOURS:]MINUTES:]SECONDS, or FALLBACK without it. */
double pbs_seconds(const char *text, const char *name, double fallback);

#endif
