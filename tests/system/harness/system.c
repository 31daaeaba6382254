#include <errno.h>
#include <glob.h>
#include <spawn.h>
#include <sys/stat.h>

#include "suite.h"

static void **kept;
static size_t kept_count;

/* The library promises that plain free will do, and this holds it to that. */
__attribute__((destructor)) static void free_kept(void)
{
    while (kept_count > 0)
        free(kept[--kept_count]);
}

void *keep(void *memory)
{
    return *APPEND(kept, kept_count) = memory;
}

char **keep_list(char **list)
{
    for (size_t i = 0; list && list[i]; i++)
        keep(list[i]);
    return keep(list);
}

char *text(const char *format, ...)
{
    return TEXT_OF_ARGUMENTS(format);
}

size_t count_in(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text += strlen(part))
        count++;
    return count;
}

int to_int(const char *digits)
{
    return (int)strtol(digits, NULL, 10);
}

char *here(const char *name)
{
    return text("%s/%s", getenv("SUITE_HERE"), name);
}

char *hidden(const char *name)
{
    char *directory = text("%s/%s", getenv("SUITE_HIDDEN"), basename(GOT(getenv("SUITE_HERE"))));
    mkdir(directory, 0755);
    return text("%s/%s", directory, name);
}

char *program(const char *name)
{
    return text("%s/%s", getenv("SUITE_PROGRAMS"), name);
}

char *beside_suite(const char *name)
{
    char *path = keep(GOT(realpath("/proc/self/exe", NULL)));
    return text("%.*s%s", (int)(basename(path) - path), path, name);
}

bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

/* Newlines replace the NULs that separate strings in /proc. */
static char *read_stream(FILE *stream)
{
    char *content = NULL;
    size_t size = 0;
    FILE *copy = GOT(open_memstream(&content, &size));
    for (int byte; (byte = getc(stream)) != EOF;)
        putc(byte ? byte : '\n', copy);
    fclose(copy);
    return keep(content);
}

char *read_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return "";
    char *content = read_stream(file);
    fclose(file);
    return content;
}

int open_file(const char *path, int flags)
{
    int fd = open(path, flags | O_CLOEXEC, 0644);
    if (fd < 0)
        FAIL("%s: %m", path);
    return fd;
}

char *write_file(const char *path, const char *content)
{
    AUTO_CLOSE int fd = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
    assert_int_equal(write(fd, content, strlen(content)), strlen(content));
    return keep(GOT(realpath(path, NULL)));
}

char *write_script(const char *path, const char *commands)
{
    char *full = write_file(path, text("#!/bin/sh\n%s\n", commands));
    assert_int_equal(chmod(full, 0755), 0);
    return full;
}

char **matching(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    char **paths = xcalloc(found.gl_pathc + 1, sizeof *paths);
    for (size_t i = 0; i < found.gl_pathc; i++)
        paths[i] = xstrdup(found.gl_pathv[i]);
    globfree(&found);
    return keep_list(paths);
}

int count_files(const char *pattern)
{
    return (int)strv_count(matching(pattern));
}

/* Success is read from the output, as some tests give up their children's statuses. */
char *shell(const char *format, ...)
{
    char *commands = TEXT_OF_ARGUMENTS(format);

    FILE *stream = GOT(popen(text("(set -e\n%s\n); printf '\\n%%d' $?", commands), "re"));
    char *output = read_stream(stream);
    pclose(stream);
    char *status = strrchr(output, '\n');
    if (!status || strcmp(status, "\n0") != 0)
        FAIL("failed: %s\n%s", commands, output);
    *(status > output && status[-1] == '\n' ? status - 1 : status) = '\0';
    return output;
}

pid_t start_child(char *const *argv, const char *output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, O_WRONLY | O_CREAT | O_APPEND,
                                     0644);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child;
    errno = posix_spawnp(&child, argv[0], &actions, NULL, argv, environ);
    if (errno != 0)
        FAIL("%s: %m", argv[0]);
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

int wait_child(pid_t child)
{
    int status;
    if (child <= 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child)
        FAIL("waiting for child %d: %m", child);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
