#include "daemon/intake.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/files.h"
#include "common/task.h"

/* A file this large is read-only, so that sessions can share one copy of it. */
enum {
    SHARED_SIZE = 4 << 20
};

/* A file that a session has. */
struct content {
    struct digest digest;
    struct stat status; /* of one that can be shared */
    char path[];
};

struct item {
    struct offer offer;
    char *waiting, *path;      /* where it is until the commit, and after it */
    const struct item *holder; /* the new directory that it waits in, or NULL */
    bool is_new_directory, moved;
    bool linked;             /* to a library of the site's */
    struct content *earlier; /* a copy of the record of the same content in some session */
    bool present;
};

struct intake {
    char *offers; /* the message that the items point into */
    char *directory;
    struct item *items;
    size_t count;
    bool deduplicate;

    int users;
    bool dropped, unpacking;
    char *failure;

    uint32_t next_chunk;
    struct reader chunk; /* until libarchive has finished with it */
    bool has_chunk, chunk_given;
};

static int by_digest(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct digest));
}

static struct content *content_create(const struct digest *digest, const struct stat *status,
                                      const char *path)
{
    struct content *content = xcalloc(1, sizeof *content + strlen(path) + 1);
    content->digest = *digest;
    content->status = *status;
    stpcpy(content->path, path);
    return content;
}

static struct content *find_earlier(const struct digest *digest)
{
    struct session *session;
    LIST_FOREACH (session, &sessions, list) {
        struct content **found = tfind(digest, &session->contents, by_digest);
        if (found)
            return content_create(digest, &(*found)->status, (*found)->path);
    }
    return NULL;
}

static void record_content(struct session *session, const struct item *item)
{
    const struct digest *digest = &item->offer.digest;
    struct stat status = {0};

    if (!tfind(digest, &session->contents, by_digest) &&
        (item->offer.size < SHARED_SIZE || stat(item->path, &status) == 0))
        tsearch(content_create(digest, &status, item->path), &session->contents, by_digest);
}

static mode_t mode_for(const struct offer *offer)
{
    return S_IRUSR | (offer->size < SHARED_SIZE ? S_IWUSR : 0) | (offer->executable ? S_IXUSR : 0);
}

static int create_waiting(const struct item *item)
{
    return open(item->waiting, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode_for(&item->offer));
}

static bool has_content(const char *path, const struct offer *offer)
{
    struct digest digest;
    struct stat status;
    return digest_file(path, &digest, &status) == 0 && digest_equal(&digest, &offer->digest);
}

static bool fits(const char *path, const struct offer *offer, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) &&
           (uint64_t)status->st_size == offer->size;
}

/* The copy is what gets checked, so it does not matter what happens to the original. */
static bool copy_from(const char *path, const struct item *item)
{
    AUTO_CLOSE int from = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_CLOSE int to = from < 0 ? -1 : create_waiting(item);

    for (long copied = 1, left = (long)item->offer.size; to >= 0 && copied > 0 && left > 0;
         left -= copied)
        copied = sendfile(to, from, NULL, (size_t)left);
    if (to >= 0 && has_content(item->waiting, &item->offer))
        return true;
    unlink(item->waiting);
    return false;
}

static bool take_earlier(const struct item *item)
{
    const struct content *earlier = item->earlier;
    struct stat status;

    if (!earlier || !fits(earlier->path, &item->offer, &status))
        return false;
    if (item->offer.size >= SHARED_SIZE && file_unchanged(&earlier->status, &status) &&
        (status.st_mode & ALLPERMS) == mode_for(&item->offer) &&
        link(earlier->path, item->waiting) == 0)
        return true;
    return copy_from(earlier->path, item);
}

static bool take_in_place(struct item *item)
{
    const struct offer *offer = &item->offer;
    struct stat status;

    if (!fits(offer->source, offer, &status))
        return false;
    /* A library that the site installed will stay. The user's own may be rebuilt or removed. */
    if (offer->kind == OFFER_DEPENDENCY && status.st_uid != getuid())
        return item->linked =
                   (file_has_stamp(&status, &offer->stamp) || has_content(offer->source, offer)) &&
                   symlink(offer->source, item->waiting) == 0;
    return copy_from(offer->source, item);
}

static int gather(void *context)
{
    struct intake *intake = context;

    for (size_t i = 0; i < intake->count; i++) {
        struct item *item = &intake->items[i];
        bool is_directory = item->offer.kind == OFFER_DIRECTORY;
        if (is_directory && mkdir(item->waiting, S_IRWXU) < 0)
            return failure("cannot make %s: %m", item->waiting);
        item->present =
            is_directory || (intake->deduplicate && (take_earlier(item) || take_in_place(item)));
    }
    return 0;
}

static long next_chunk(struct archive *archive, void *context, const void **data)
{
    (void)archive;
    struct intake *intake = context;

    if (intake->chunk_given)
        intake->has_chunk = intake->chunk_given = false;
    if (!AWAIT(intake->has_chunk || intake->dropped, NEVER) || intake->dropped)
        return -1;
    intake->chunk_given = true;
    *data = intake->chunk.at;
    return intake->chunk.end - intake->chunk.at;
}

static int unpack_item(struct archive *archive, struct item *item)
{
    AUTO_CLOSE int fd = create_waiting(item);
    const void *data;
    size_t size;
    int64_t offset;
    int status = ARCHIVE_OK;

    while (fd >= 0 &&
           (status = archive_read_data_block(archive, &data, &size, &offset)) == ARCHIVE_OK)
        if (file_write_all(fd, data, size) < 0)
            break;
    if (status == ARCHIVE_OK)
        return failure("cannot write %s in %s: %m; set CTI_BACKEND_TMPDIR to a place with room",
                       item->offer.name, node.job.directory);
    if (status != ARCHIVE_EOF)
        return failure("the transfer of %s broke off", item->offer.name);
    item->present = true;
    return 0;
}

static int unpack_all(struct archive *archive, struct intake *intake)
{
    struct archive_entry *entry;
    int status = archive_read_open(archive, intake, NULL, next_chunk, NULL);

    while (status == ARCHIVE_OK &&
           (status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK) {
        size_t number = strtoul(archive_entry_pathname(entry), NULL, 10);
        /* The stream also has what only other nodes lack. */
        if (number < intake->count && !intake->items[number].present &&
            unpack_item(archive, &intake->items[number]) < 0)
            return -1;
    }
    return status == ARCHIVE_EOF ? 0 : failure("the transfer broke off");
}

static void unpack(void *context)
{
    struct intake *intake = context;
    struct archive *archive = archive_read_new();

    task_cancel_by(&node.closing);
    archive_read_support_format_tar(archive);
    if (unpack_all(archive, intake) < 0)
        intake->failure = xstrdup(error_text());
    archive_read_free(archive);
    intake->unpacking = intake->has_chunk = false;
    intake->users--;
}

static void drop(struct session *session)
{
    struct intake *intake = session->intake;

    if (!intake)
        return;
    session->intake = NULL;
    intake->dropped = true;
    AWAIT_SURELY(intake->users == 0);

    file_remove_tree(intake->directory);
    for (size_t i = 0; i < intake->count; i++) {
        free(intake->items[i].waiting);
        free(intake->items[i].path);
        free(intake->items[i].earlier);
    }
    free(intake->items);
    free(intake->offers);
    free(intake->directory);
    free(intake->failure);
    free(intake);
    malloc_trim(0);
}

void intake_forget(struct session *session)
{
    drop(session);
    tdestroy(session->contents, free);
}

static struct intake *intake_create(struct reader *body)
{
    static unsigned made;
    struct intake *intake = xcalloc(1, sizeof *intake);

    intake->deduplicate = get_u32(body);
    intake->directory = xformat("%s/incoming.%u.%u", node.job.directory, node.number, made++);

    size_t size = (size_t)(body->end - body->at);
    intake->offers = xcalloc(size, 1);
    get_raw(body, intake->offers, size);
    for (struct reader offers = reader_of(intake->offers, size); reader_has_more(&offers);) {
        struct item *item = APPEND(intake->items, intake->count);
        get_offer(&offers, &item->offer);
        item->earlier = find_earlier(&item->offer.digest);
    }
    return intake;
}

/* A new directory waits with all that is in it, so that one rename serves thousands of files. */
static int choose_paths(struct intake *intake, const struct session *session)
{
    const struct item *fresh = NULL;

    for (size_t i = 0; i < intake->count; i++) {
        struct item *item = &intake->items[i];
        if (!(item->path = session_path(session, item->offer.name)))
            return -1;
        size_t length = fresh ? strlen(fresh->path) : 0;
        if (fresh && strncmp(item->path, fresh->path, length) == 0 && item->path[length] == '/') {
            item->holder = fresh;
            item->waiting = xformat("%s%s", fresh->waiting, item->path + length);
            continue;
        }
        item->waiting = xformat("%s/%zu", intake->directory, i);
        item->is_new_directory =
            item->offer.kind == OFFER_DIRECTORY && access(item->path, F_OK) < 0;
        if (item->is_new_directory)
            fresh = item;
    }
    return 0;
}

int handle_offer(struct work *work)
{
    uint32_t id = get_u32(&work->body);
    struct session *session = session_find(id);
    AUTO_RANGESET struct rangeset wanted = {0};

    if (session)
        drop(session);
    if (!(session = session_find(id)))
        return -1;
    struct intake *intake = session->intake = intake_create(&work->body);
    if (choose_paths(intake, session) < 0)
        return -1;
    if (mkdir(intake->directory, S_IRWXU) < 0)
        return failure("cannot make %s: %m", intake->directory);

    intake->users++;
    int result = task_offload(gather, intake);
    intake->users--;
    if (result < 0)
        return -1;
    for (size_t i = 0; i < intake->count; i++)
        if (!intake->items[i].present)
            rangeset_add(&wanted, (uint32_t)i);
    put_set(&work->answer, &wanted);
    if (wanted.count) {
        intake->unpacking = true;
        intake->users++;
        task_start(unpack, intake);
    }
    return 0;
}

static struct intake *intake_of(const struct session *session)
{
    if (session && !session->intake)
        error_set("it expects no files");
    return session ? session->intake : NULL;
}

int handle_chunk(struct work *work)
{
    struct intake *intake = intake_of(session_find(get_u32(&work->body)));
    uint32_t number = get_u32(&work->body);

    if (!intake)
        return -1;
    intake->users++;
    bool in_turn = AWAIT(!intake->unpacking || intake->next_chunk == number, work->deadline);
    if (in_turn && intake->unpacking) {
        intake->chunk = work->body;
        intake->has_chunk = true;
        /* No deadline: libarchive holds these bytes, and needs nothing else to finish with them. */
        AWAIT_SURELY(!intake->has_chunk);
        intake->next_chunk++;
    }
    intake->users--;
    if (intake->failure)
        return failure("%s", intake->failure);
    return in_turn ? 0 : await_failure("a part of the transfer never came");
}

/* A new directory may be there by now, as when nodes share the place. Its files then go singly. */
static int give_name(struct session *session, struct item *item)
{
    bool is_directory = item->offer.kind == OFFER_DIRECTORY;

    if (item->holder && item->holder->moved)
        item->moved = true;
    else if (!is_directory || item->is_new_directory)
        item->moved = rename(item->waiting, item->path) == 0;
    /* What is in a directory that could not be moved whole goes there piece by piece. */
    bool exists =
        item->moved || (is_directory && (mkdir(item->path, S_IRWXU) == 0 || errno == EEXIST));
    if (!exists)
        return failure("cannot make %s: %m", item->path);
    if (!is_directory && !item->linked)
        record_content(session, item);
    return 0;
}

static int keep(struct session *session)
{
    const struct intake *intake = session->intake;

    for (size_t i = 0; intake && i < intake->count; i++)
        if (!intake->items[i].present)
            return failure("%s never came", intake->items[i].offer.name);
    for (size_t i = 0; intake && i < intake->count; i++)
        if (give_name(session, &intake->items[i]) < 0)
            return -1;
    return 0;
}

int handle_commit(struct work *work)
{
    struct session *session = session_find(get_u32(&work->body));
    bool wanted = get_u32(&work->body);
    const char *lock_name = get_text(&work->body);

    if (!session)
        return -1;
    int result = wanted ? keep(session) : 0;
    if (result == 0 && *lock_name)
        result = session_write_lock(session, lock_name);
    drop(session);
    return result;
}
