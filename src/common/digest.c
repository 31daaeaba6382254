#include "common/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/files.h"

enum {
    BLOCK_SIZE = 128 << 10,
    REMEMBERED = 1024,
    WORTH_REMEMBERING = 64 << 10
};

struct memo {
    struct stat status;
    struct digest digest;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct memo *memos[REMEMBERED];

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static bool same_version(const struct stat *a, const struct stat *b)
{
    return file_unchanged(a, b) && a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
           a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* Whether any later write must show in the file's times. One within the same tick of the file
 * system's clock would not. */
static bool settled(const struct stat *status)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    double age = (double)(time.tv_sec - status->st_ctim.tv_sec) +
                 (double)(time.tv_nsec - status->st_ctim.tv_nsec) / 1e9;
    return age > (status->st_ctim.tv_nsec ? 0.1 : 2);
}

static bool recall(const struct stat *status, struct digest *digest)
{
    pthread_mutex_lock(&lock);
    const struct memo *memo = memos[status->st_ino % REMEMBERED];
    bool known = memo && same_version(&memo->status, status);
    if (known)
        *digest = memo->digest;
    pthread_mutex_unlock(&lock);
    return known;
}

static void remember(const struct stat *status, const struct digest *digest)
{
    pthread_mutex_lock(&lock);
    struct memo **memo = &memos[status->st_ino % REMEMBERED];
    *memo = xrealloc(*memo, 1, sizeof **memo);
    **memo = (struct memo){*status, *digest};
    pthread_mutex_unlock(&lock);
}

static int hash(int fd, struct digest *digest)
{
    AUTO_FREE char *block = xrealloc(NULL, BLOCK_SIZE, 1);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool good = context && EVP_DigestInit_ex(context, EVP_sha256(), NULL);
    long got = 0;

    while (good && (got = TEMP_FAILURE_RETRY(read(fd, block, BLOCK_SIZE))) > 0)
        good = EVP_DigestUpdate(context, block, (size_t)got);
    good = good && got == 0 && EVP_DigestFinal_ex(context, digest->bytes, NULL);
    EVP_MD_CTX_free(context);
    return good ? 0 : -1;
}

int digest_file(const char *path, struct digest *digest, struct stat *status)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat after;

    if (fd < 0 || fstat(fd, status) < 0)
        return failure("cannot read %s: %m", path);
    if (!S_ISREG(status->st_mode))
        return failure("%s is not a regular file", path);
    if (recall(status, digest))
        return 0;

    bool memorable = status->st_size >= WORTH_REMEMBERING && settled(status);
    if (hash(fd, digest) < 0 || fstat(fd, &after) < 0)
        return failure("cannot read %s: %m", path);
    if (!file_unchanged(status, &after))
        return failure("%s changed while it was read; add it once it is complete", path);
    if (memorable)
        remember(status, digest);
    return 0;
}
