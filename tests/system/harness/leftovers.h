/* The runner's side of finding what a test has left behind. */
#ifndef CTI_LEFTOVERS_H
#define CTI_LEFTOVERS_H

/* Adopts orphans from now on, and takes whatever is there already as not ours. */
void leftovers_begin(void);

/* Waits for everything new to go. Gives a line for each thing that stays, or NULL. What it has
 * named once is not held against later tests. */
char *leftovers_collect(void);

/* Ends the processes that have stayed on this host. */
void leftovers_end(void);

#endif
