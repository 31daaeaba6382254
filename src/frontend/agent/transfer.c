#include "frontend/agent/transfer.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/requests.h"

enum {
    CHUNK_SIZE = 1 << 20,
    CHUNKS_IN_FLIGHT = 4,

    /* A node may have to read what it is offered. It gets time for that at this rate. */
    SLOWEST_BYTES_PER_SECOND = 10 << 20,
    SLOWEST_FILES_PER_SECOND = 100
};

#define STAGING "stage the files"

struct file {
    struct session_entry *entry;
    struct offer offer;
    struct stat status; /* when it was hashed */
};

struct transfer {
    struct session *session;
    struct file *files;
    size_t count;
    double reading_seconds;

    struct rangeset wanted, wanting; /* files, and the nodes that lack any */
    struct writer chunk;
    struct request window[CHUNKS_IN_FLIGHT];
    uint32_t sent;
    bool failed;
};

static void transfer_clear(struct transfer *transfer)
{
    for (size_t i = 0; i < CHUNKS_IN_FLIGHT; i++)
        request_clear(&transfer->window[i]);
    rangeset_clear(&transfer->wanted);
    rangeset_clear(&transfer->wanting);
    writer_clear(&transfer->chunk);
    free(transfer->files);
    if (transfer->sent > 1)
        malloc_trim(0);
}

static int hash_files(void *context)
{
    struct transfer *transfer = context;

    for (struct file *file = transfer->files; file < transfer->files + transfer->count; file++) {
        struct offer *offer = &file->offer;
        if (offer->kind != OFFER_DIRECTORY &&
            digest_file(offer->source, &offer->digest, &file->status) < 0)
            return -1;
        offer->size = (uint64_t)file->status.st_size;
        offer->stamp = file_stamp_of(&file->status);
        offer->executable = file->status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH);
        transfer->reading_seconds +=
            (double)offer->size / SLOWEST_BYTES_PER_SECOND + 1.0 / SLOWEST_FILES_PER_SECOND;
    }
    return 0;
}

static bool deduplicates(const struct context *context)
{
    const char *first = env_get(context->env, "CTI_DEDUPLICATE_FILES");
    const char *second = env_get(context->env, "CTI_FILE_DEDUPLICATION");
    return !(first && strcmp(first, "0") == 0) && !(second && strcmp(second, "0") == 0);
}

static int offer_files(struct transfer *transfer, const struct context *context)
{
    struct session *session = transfer->session;
    AUTO_WRITER struct writer body = {0};
    AUTO_REQUEST struct request request = {0};

    put_u32(&body, session->handle);
    put_u32(&body, deduplicates(context));
    for (size_t i = 0; i < transfer->count; i++)
        put_offer(&body, &transfer->files[i].offer);
    request_send(&request, session->job->tree, OP_OFFER, &body, &session->nodes,
                 transfer->reading_seconds);
    if (session_finish(session, &request, STAGING) < 0)
        return -1;

    FOLD_FOREACH (entry, &request.result) {
        struct reader answer = reader_of(entry->value.data, entry->value.size);
        AUTO_RANGESET struct rangeset wanted = {0};
        if (entry->value.kind == RESULT_DONE)
            get_set(&answer, &wanted);
        rangeset_unite(&transfer->wanted, &wanted);
        if (wanted.count)
            rangeset_unite(&transfer->wanting, &entry->set);
    }
    return 0;
}

/* Waits for the chunk, if any, that has that place in the window. */
static int settle(struct transfer *transfer, uint32_t number)
{
    struct request *request = &transfer->window[number % CHUNKS_IN_FLIGHT];
    int result = request->id ? session_finish(transfer->session, request, STAGING) : 0;

    request_clear(request);
    rangeset_intersect(&transfer->wanting, &transfer->session->nodes);
    return result;
}

static int send_chunk(struct transfer *transfer)
{
    if (settle(transfer, transfer->sent) < 0)
        return -1;
    request_send(&transfer->window[transfer->sent++ % CHUNKS_IN_FLIGHT],
                 transfer->session->job->tree, OP_CHUNK, &transfer->chunk, &transfer->wanting, 0);
    return 0;
}

static long take_output(struct archive *archive, void *context, const void *data, size_t size)
{
    (void)archive;
    struct transfer *transfer = context;

    if (transfer->failed)
        return -1;
    if (!transfer->chunk.size) {
        put_u32(&transfer->chunk, transfer->session->handle);
        put_u32(&transfer->chunk, transfer->sent);
    }
    put_raw(&transfer->chunk, data, size);
    transfer->failed = transfer->chunk.size >= CHUNK_SIZE && send_chunk(transfer) < 0;
    return transfer->failed ? -1 : (long)size;
}

struct reading {
    int fd;
    char *block;
};

static int read_block(void *context)
{
    struct reading *reading = context;
    int got = (int)read(reading->fd, reading->block, CHUNK_SIZE);
    return got < 0 ? failure("%m") : got;
}

static int archive_file(struct archive *archive, size_t number, const struct file *file,
                        char *block)
{
    AUTO_CLOSE int fd = open(file->offer.source, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_FREE char *name = xformat("%zu", number);
    struct reading reading = {fd, block};
    struct stat after;

    if (fd < 0)
        return failure("cannot read %s: %m", file->offer.source);
    struct archive_entry *header = archive_entry_new();
    archive_entry_set_pathname(header, name);
    archive_entry_set_filetype(header, AE_IFREG);
    archive_entry_set_size(header, (int64_t)file->offer.size);
    bool written = archive_write_header(archive, header) == ARCHIVE_OK;
    archive_entry_free(header);

    for (int64_t left = (int64_t)file->offer.size, got = 1; written && got && left > 0;
         left -= got) {
        /* What is small was read a moment ago, to hash it. */
        got = left < CHUNK_SIZE ? read_block(&reading) : task_offload(read_block, &reading);
        if (got < 0)
            return failure("cannot read %s: %s", file->offer.source, error_text());
        written = archive_write_data(archive, block, (size_t)got) >= 0;
    }
    if (written && (fstat(fd, &after) < 0 || !file_unchanged(&file->status, &after)))
        return failure("%s changed while it was sent; add it once it is complete",
                       file->offer.source);
    return written ? 0 : -1;
}

static int stream_files(struct transfer *transfer)
{
    AUTO_FREE char *block = xrealloc(NULL, CHUNK_SIZE, 1);
    struct archive *archive = archive_write_new();

    archive_write_set_format_gnutar(archive);
    archive_write_set_bytes_per_block(archive, 0);
    archive_write_open(archive, transfer, NULL, take_output, NULL);
    RANGESET_FOREACH (number, &transfer->wanted)
        if (!transfer->failed && (size_t)number < transfer->count &&
            archive_file(archive, (size_t)number, &transfer->files[number], block) < 0)
            transfer->failed = true;
    archive_write_free(archive);

    if (transfer->failed || (transfer->chunk.size && send_chunk(transfer) < 0))
        return -1;
    for (uint32_t i = 0; i < CHUNKS_IN_FLIGHT; i++)
        if (settle(transfer, transfer->sent + i) < 0)
            return -1;
    return 0;
}

static int commit(struct transfer *transfer, bool keep, const char *lock_name)
{
    struct session *session = transfer->session;
    AUTO_WRITER struct writer body = {0};
    AUTO_REQUEST struct request request = {0};

    put_u32(&body, session->handle);
    put_u32(&body, keep);
    put_text(&body, lock_name);
    request_send(&request, session->job->tree, OP_COMMIT, &body, &session->nodes,
                 (double)transfer->count / SLOWEST_FILES_PER_SECOND);
    return session_finish(session, &request, STAGING);
}

static void set_staged(struct transfer *transfer, bool staged)
{
    for (size_t i = 0; i < transfer->count; i++) {
        transfer->files[i].entry->staged = staged;
        transfer->files[i].entry->digest = transfer->files[i].offer.digest;
    }
}

int transfer_manifest(const struct manifest *manifest, const char *lock_name,
                      const struct context *context)
{
    AUTO(transfer_clear) struct transfer transfer = {.session = manifest->session};

    /* Marked as they are listed, so that a repeat is passed over. */
    for (size_t i = 0; i < manifest->count; i++) {
        struct session_entry *entry = manifest->entries[i];
        if (!entry->staged)
            *APPEND(transfer.files, transfer.count) = (struct file){
                entry, {.kind = entry->kind, .name = entry->name, .source = entry->source}, {0}};
        entry->staged = true;
    }
    set_staged(&transfer, false);
    if (!transfer.count)
        return *lock_name ? commit(&transfer, true, lock_name) : 0;
    if (task_offload(hash_files, &transfer) < 0)
        return -1;

    if (offer_files(&transfer, context) < 0 ||
        (transfer.wanted.count && stream_files(&transfer) < 0)) {
        KEEP_FAILURE;
        commit(&transfer, false, "");
        return -1;
    }
    if (commit(&transfer, true, lock_name) < 0)
        return -1;
    set_staged(&transfer, true);
    return 0;
}
