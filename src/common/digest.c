#include "common/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/files.h"

enum {
    BLOCK_SIZE = 128 << 10,
    PIECE_SIZE = 2 << 20,
    HELPERS_LIMIT = 7,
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

struct hashing {
    int fd;
    struct digest *pieces;
    size_t count;
    atomic_size_t next;
    atomic_int fault; /* an errno */
};

static bool hash_piece(const struct hashing *hashing, size_t number, EVP_MD_CTX *context,
                       char *block)
{
    off_t at = (off_t)number * PIECE_SIZE, end = at + PIECE_SIZE;
    bool good = EVP_DigestInit_ex(context, EVP_sha256(), NULL);

    for (long got = 1; good && got > 0 && at < end; at += got) {
        got = TEMP_FAILURE_RETRY(
            pread(hashing->fd, block, (size_t)(end - at < BLOCK_SIZE ? end - at : BLOCK_SIZE), at));
        good = got >= 0 && EVP_DigestUpdate(context, block, (size_t)got);
    }
    return good && EVP_DigestFinal_ex(context, hashing->pieces[number].bytes, NULL);
}

static void *hash_pieces(void *argument)
{
    struct hashing *hashing = argument;
    AUTO_FREE char *block = xrealloc(NULL, BLOCK_SIZE, 1);
    EVP_MD_CTX *context = EVP_MD_CTX_new();

    for (size_t number; !hashing->fault && (number = hashing->next++) < hashing->count;)
        if (!context || !hash_piece(hashing, number, context, block))
            hashing->fault = errno ? errno : EIO;
    EVP_MD_CTX_free(context);
    return NULL;
}

static int hash(int fd, off_t size, struct digest *digest)
{
    size_t count = (size_t)size / PIECE_SIZE + 1, helpers = 0;
    AUTO_FREE struct digest *pieces = xcalloc(count, sizeof *pieces);
    struct hashing hashing = {.fd = fd, .pieces = pieces, .count = count};
    pthread_t threads[HELPERS_LIMIT];
    cpu_set_t processors;
    size_t usable = count > 2 && sched_getaffinity(0, sizeof processors, &processors) == 0
                        ? (size_t)CPU_COUNT(&processors)
                        : 1;

    while (helpers < HELPERS_LIMIT && helpers + 1 < usable && helpers + 2 < count &&
           pthread_create(&threads[helpers], NULL, hash_pieces, &hashing) == 0)
        helpers++;
    hash_pieces(&hashing);
    while (helpers > 0)
        pthread_join(threads[--helpers], NULL);

    errno = hashing.fault;
    return !errno && EVP_Digest(pieces, count * sizeof *pieces, digest->bytes, NULL, EVP_sha256(),
                                NULL)
               ? 0
               : -1;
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
    if (hash(fd, status->st_size, digest) < 0 || fstat(fd, &after) < 0)
        return failure("cannot read %s: %m", path);
    if (!file_unchanged(status, &after))
        return failure("%s changed while it was read; add it once it is complete", path);
    if (memorable)
        remember(status, digest);
    return 0;
}
