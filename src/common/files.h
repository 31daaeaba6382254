/* Whole-file operations. Failures name the path, and leave errno set. */
#ifndef CTI_FILES_H
#define CTI_FILES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "common/memory.h"

enum {
    FILE_READ_LIMIT = 1 << 30
};

/* The contents, followed by a NUL. SIZE may be NULL. */
char *file_read(const char *path, size_t *size);

int file_write_all(int fd, const void *data, size_t size);

/* Makes PATH appear whole, or stay as it was. */
int file_replace(const char *path, const void *data, size_t size, mode_t mode);

/* Puts TEXT in a file in memory, for a command that takes a file's name. Returns a descriptor, and
 * in *PATH a name that this user's programs can open for as long as that stays open. */
int file_in_memory(const char *text, char **path);

/* Removes whatever is at PATH, following no link. */
void file_remove_tree(const char *path);

/* Whether two readings show the same file with no write in between. */
bool file_unchanged(const struct stat *before, const struct stat *after);

/* What is equal on two hosts only if they see the very same file, as on a shared file system. It is
 * all zeros where times are too coarse for that, as in many images. */
struct file_stamp {
    uint64_t inode, modified, changed;
};

struct file_stamp file_stamp_of(const struct stat *status);
bool file_has_stamp(const struct stat *status,
                    const struct file_stamp *stamp); /* never for zeros */

/* PATH made absolute from DIRECTORY. */
char *path_from(const char *directory, const char *path);

/* The regular file that NAME stands for, on which access(MODE) succeeds: NAME itself if it has a
 * slash, else the first match in SEARCH_PATH. Relative paths count from DIRECTORY. */
char *path_search(const char *name, const char *search_path, const char *directory, int mode);

/* BYTES random bytes as hexadecimal text. */
char *random_text(size_t bytes);

#endif
