#include "daemon/workdir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/files.h"
#include "common/protocol.h"

#define MARKER ".owner."

static struct claim {
    char *path;
    int lock;
} * claims;
static size_t claim_count;
static const char *adopted_file, *best_place;

void workdir_survey(struct writer *facts, char *const *places)
{
    for (; *places; places++) {
        struct statvfs status = {0};
        const char *fault = "";

        if (access(*places, W_OK | X_OK) < 0 || statvfs(*places, &status) < 0)
            fault = strerror(errno);
        else if (status.f_flag & ST_NOEXEC)
            fault = "it is mounted noexec";
        if (!*fault && !best_place)
            best_place = *places;
        put_u64(facts, (uint64_t)status.f_bavail * status.f_frsize);
        put_text(facts, fault);
    }
}

const char *workdir_best_place(void)
{
    return best_place;
}

static char *own_marker_prefix(void)
{
    struct utsname host;
    uname(&host);
    return xformat(MARKER "%s@", host.nodename);
}

static bool is_private_directory(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == getuid() &&
           !(status.st_mode & (S_IRWXG | S_IRWXO));
}

int workdir_claim(const char *path)
{
    for (size_t i = 0; i < claim_count; i++)
        if (strcmp(claims[i].path, path) == 0)
            return 0;
    if (mkdir(path, S_IRWXU) < 0 && errno != EEXIST)
        return failure("cannot make %s: %m; set CTI_BACKEND_TMPDIR to another place", path);
    if (!is_private_directory(path))
        return failure("%s exists and is not this user's own directory", path);

    /* Locked before it has its name, or a sweep could take it for a dead daemon's. */
    AUTO_FREE char *prefix = own_marker_prefix();
    AUTO_FREE char *marker = xformat("%s/%s%d", path, prefix, getpid());
    AUTO_FREE char *draft = xformat("%s/.claim.XXXXXX", path);
    int lock = mkostemp(draft, O_CLOEXEC);
    if (lock >= 0)
        flock(lock, LOCK_EX);
    if (lock < 0 || rename(draft, marker) < 0) {
        error_set("cannot write in %s: %m; set CTI_BACKEND_TMPDIR to another place", path);
        close_descriptor(&lock);
        unlink(draft);
        rmdir(path);
        return -1;
    }
    *APPEND(claims, claim_count) = (struct claim){xstrdup(path), lock};
    return 0;
}

static bool is_abandoned(int directory, const char *marker)
{
    AUTO_CLOSE int fd = openat(directory, marker, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0;
}

/* Takes out OWN_MARKER or, if NULL, those of dead daemons; and the directory with the last. */
static void vacate(const char *path, const char *own_marker)
{
    DIR *directory = is_private_directory(path) ? opendir(path) : NULL;
    AUTO_FREE char *prefix = own_marker_prefix();
    bool removed = false, occupied = false;
    struct dirent *entry;

    if (!directory)
        return;
    while ((entry = readdir(directory))) {
        bool spent = own_marker ? strcmp(entry->d_name, own_marker) == 0
                                : strncmp(entry->d_name, prefix, strlen(prefix)) == 0 &&
                                      is_abandoned(dirfd(directory), entry->d_name);
        removed |= spent && unlinkat(dirfd(directory), entry->d_name, 0) == 0;
    }
    /* A second look, so that of two who leave at once, one finds it empty. */
    rewinddir(directory);
    while ((entry = readdir(directory)))
        occupied |= strncmp(entry->d_name, MARKER, strlen(MARKER)) == 0;
    closedir(directory);
    if (removed && !occupied)
        file_remove_tree(path);
}

void workdir_adopt_file(const char *path)
{
    adopted_file = path;
}

void workdir_release(void)
{
    AUTO_FREE char *prefix = own_marker_prefix();
    AUTO_FREE char *marker = xformat("%s%d", prefix, getpid());

    for (size_t i = 0; i < claim_count; i++) {
        close(claims[i].lock);
        vacate(claims[i].path, marker);
        free(claims[i].path);
    }
    claim_count = 0;
    if (adopted_file)
        unlink(adopted_file);
}

void workdir_sweep(char *const *places)
{
    for (; *places; places++) {
        DIR *directory = opendir(*places);
        for (struct dirent *entry; directory && (entry = readdir(directory));) {
            if (strncmp(entry->d_name, WORKDIR_PREFIX, strlen(WORKDIR_PREFIX)) == 0) {
                AUTO_FREE char *path = xformat("%s/%s", *places, entry->d_name);
                vacate(path, NULL);
            }
        }
        if (directory)
            closedir(directory);
    }
}
