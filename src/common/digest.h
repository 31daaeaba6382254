/* Files named by their content. Safe on any thread. */
#ifndef CTI_DIGEST_H
#define CTI_DIGEST_H

#include <stdbool.h>
#include <sys/stat.h>

struct digest {
    unsigned char bytes[32];
};

/* The SHA-256 of a regular file, and its status when it was read. A file that has provably not
 * changed is not read twice. */
int digest_file(const char *path, struct digest *digest, struct stat *status);

bool digest_equal(const struct digest *a, const struct digest *b);

#endif
