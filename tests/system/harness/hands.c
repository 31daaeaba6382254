#include "hands.h"

#include <dirent.h>
#include <sys/stat.h>

#include "common/files.h"

void need_hands(void)
{
    if (!getenv("SUITE_HANDS"))
        skip_because("only tests/faults/run can start it");
}

bool order(const char *host, const char *format, ...)
{
    AUTO_CLOSE int orders = open_file(text("%s/%s", getenv("SUITE_HANDS"), host), O_WRONLY);
    AUTO_CLOSE int answers = open_file(text("%s/%s.done", getenv("SUITE_HANDS"), host), O_RDONLY);
    char answer[2];
    va_list arguments;

    va_start(arguments, format);
    vdprintf(orders, text("%s\n", format), arguments);
    va_end(arguments);
    return read(answers, answer, sizeof answer) == sizeof answer && answer[0] == '0';
}

/* A process that has ended has an empty command line. */
static bool fits(const char *directory, const char *name, const char *argument)
{
    AUTO_FREE char *name_path = xformat("%s/comm", directory);
    AUTO_FREE char *line_path = xformat("%s/cmdline", directory);
    struct stat status;
    size_t size = 0;

    if (stat(directory, &status) < 0 || status.st_uid != getuid())
        return false;
    AUTO_FREE char *its_name = file_read(name_path, NULL);
    if (!its_name || strncmp(its_name, name, strlen(name)) != 0)
        return false;
    AUTO_FREE char *line = file_read(line_path, &size);
    return size && memmem(line, size, argument, strlen(argument));
}

pid_t process_on(const char *host, const char *name, const char *argument)
{
    AUTO_FREE char *proc =
        strcmp(host, LOGIN) == 0 ? xstrdup("/proc") : xformat("/run/hosts/%s/proc", host);
    DIR *all = GOT(opendir(proc));
    pid_t found = 0;

    for (struct dirent *entry; !found && (entry = readdir(all));) {
        AUTO_FREE char *directory = xformat("%s/%s", proc, entry->d_name);
        if (to_int(entry->d_name) > 1 && fits(directory, name, argument))
            found = to_int(entry->d_name);
    }
    closedir(all);
    return found;
}
