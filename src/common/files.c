#include "common/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

char *file_read(const char *path, size_t *size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t done = 0, capacity = 4096;
    char *data = xrealloc(NULL, capacity, 1);
    long got = -1;
    struct stat status;
    bool fits = fd < 0 || fstat(fd, &status) < 0 || status.st_size < FILE_READ_LIMIT;

    while (fits && fd >= 0 &&
           (got = TEMP_FAILURE_RETRY(read(fd, data + done, capacity - done))) > 0) {
        done += (size_t)got;
        fits = done < FILE_READ_LIMIT;
        if (fits && done == capacity)
            data = xrealloc(data, capacity *= 2, 1);
    }
    if (!fits)
        errno = EFBIG;
    if (!fits || got < 0) {
        error_set("cannot read %s: %m%s", path, fits ? "" : "; the limit is 1 GiB");
        free(data);
        return NULL;
    }
    data[done] = 0;
    if (size)
        *size = done;
    return data;
}

int file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        long written = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (written < 0)
            return -1;
        done += (size_t)written;
    }
    return 0;
}

int file_replace(const char *path, const void *data, size_t size, mode_t mode)
{
    AUTO_FREE char *draft = xformat("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);

    if (fd < 0)
        return failure("cannot write %s: %m", path);
    bool written = file_write_all(fd, data, size) == 0 && fchmod(fd, mode) == 0;
    if (close(fd) == 0 && written && rename(draft, path) == 0)
        return 0;
    error_set("cannot write %s: %m", path);
    unlink(draft);
    return -1;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree, which descriptors bound
static void remove_at(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno != EISDIR)
        return;
    /* A tool may have locked a directory of its own. */
    fchmodat(parent, name, S_IRWXU, 0);
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        close_descriptor(&fd);
        return;
    }
    for (struct dirent *entry; (entry = readdir(directory));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_at(fd, entry->d_name);
    closedir(directory);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void file_remove_tree(const char *path)
{
    remove_at(AT_FDCWD, path);
}

bool file_unchanged(const struct stat *before, const struct stat *after)
{
    return before->st_dev == after->st_dev && before->st_ino == after->st_ino &&
           before->st_size == after->st_size && before->st_mtim.tv_sec == after->st_mtim.tv_sec &&
           before->st_mtim.tv_nsec == after->st_mtim.tv_nsec;
}

static uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

struct file_stamp file_stamp_of(const struct stat *status)
{
    if (!status->st_ctim.tv_nsec)
        return (struct file_stamp){0};
    return (struct file_stamp){status->st_ino, nanoseconds_of(status->st_mtim),
                               nanoseconds_of(status->st_ctim)};
}

bool file_has_stamp(const struct stat *status, const struct file_stamp *stamp)
{
    struct file_stamp own = file_stamp_of(status);
    return own.changed && memcmp(&own, stamp, sizeof own) == 0;
}

int file_in_memory(const char *text, char **path)
{
    int fd = memfd_create("cti-text", MFD_CLOEXEC);

    if (fd < 0 || file_write_all(fd, text, strlen(text)) < 0) {
        close_descriptor(&fd);
        return failure("cannot make a file in memory: %m");
    }
    *path = xformat("/proc/%d/fd/%d", getpid(), fd);
    return fd;
}

char *path_from(const char *directory, const char *path)
{
    return path[0] == '/' ? xstrdup(path) : xformat("%s/%s", directory, path);
}

/* Takes PATH, and gives it back if it will do. */
static char *usable(char *path, int mode)
{
    struct stat status;

    if (stat(path, &status) == 0) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        if (S_ISREG(status.st_mode) && access(path, mode) == 0)
            return path;
    }
    free(path);
    return NULL;
}

char *path_search(const char *name, const char *search_path, const char *directory, int mode)
{
    if (strchr(name, '/')) {
        char *path = usable(path_from(directory, name), mode);
        if (!path && errno == EINVAL)
            error_set("%s is not a regular file", name);
        else if (!path)
            error_set("cannot %s %s: %m", mode & X_OK ? "run" : "read", name);
        return path;
    }
    for (const char *at = search_path ? search_path : "/usr/bin:/bin"; *name; at++) {
        int length = (int)strcspn(at, ":");
        AUTO_FREE char *candidate = xformat("%.*s%s%s", length, at, length ? "/" : "", name);
        char *path = usable(path_from(directory, candidate), mode);
        if (path)
            return path;
        at += length;
        if (!*at)
            break;
    }
    errno = ENOENT;
    error_set("cannot find '%s' on PATH", name);
    return NULL;
}

char *random_text(size_t bytes)
{
    AUTO_FREE unsigned char *noise = xcalloc(bytes, 1);
    char *text = xcalloc(2 * bytes + 1, 1);

    if (TEMP_FAILURE_RETRY(getrandom(noise, bytes, 0)) != (long)bytes)
        abort();
    for (size_t i = 0; i < bytes; i++)
        sprintf(text + 2 * i, "%02x", noise[i]);
    return text;
}
