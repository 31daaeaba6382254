/* Files named by their content. Safe on any thread. */
#ifndef CTI_DIGEST_H
#define CTI_DIGEST_H

#include <stdbool.h>
#include <sys/stat.h>

struct digest {
    unsigned char bytes[32];
};

/* A regular file's digest, and its status when it was read. It is the SHA-256 of the SHA-256s of
 * its pieces, so several threads can share the work. A file whose times show that it has not
 * changed is not read twice. */
int digest_file(const char *path, struct digest *digest, struct stat *status);

bool digest_equal(const struct digest *a, const struct digest *b);

#endif
