#ifndef CTI_JANITOR_H
#define CTI_JANITOR_H

/* Forks, and returns only in the child, which is to be the daemon. The parent stays as its janitor:
 * however the daemon ends, it kills what the daemon started, sweeps PLACES, and exits with 0 so
 * that the manager sees no failed task. */
void janitor_start(char *const *places);

#endif
