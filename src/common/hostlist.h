/* Host names in the short form of Slurm and Flux: n[1-3,07],rack[1-2]n[01-04].x,login */
#ifndef CTI_HOSTLIST_H
#define CTI_HOSTLIST_H

#include <stdbool.h>

enum {
    HOSTLIST_MAX = 1000000, /* names in one text */
    HOSTLIST_NAME_MAX = 255
};

/* Adds the names in TEXT to a strv, or on failure none. Commas or white space part them. */
int hostlist_expand(char ***names, const char *text);

/* The inverse, keeping order, repeats and zero padding. Only the number that ends a name, or else
 * the one before its first dot, is put in brackets. */
char *hostlist_compress(char *const *names);

/* Whether two names are equal before the first dot. Numeric addresses must be wholly equal. */
bool hostlist_same_host(const char *a, const char *b);
int hostlist_compare_hosts(const char *a, const char *b); /* an order in which those are equal */

#endif
