#include "cli/gdb/node/inspect.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/shared/procfs.h"
#include "cli/shared/signals.h"

char *inspect_death(pid_t pid)
{
    if (pid > 0 && strcmp(state_name(pid), "exited") != 0)
        return NULL;
    /* The wait status of a process that has yet to be collected is the last field. */
    AUTO_FREE char *fields = pid > 0 ? proc_read(pid, "stat", NULL) : NULL;
    const char *last = fields ? strrchr(fields, ' ') : NULL;
    int status = last ? (int)strtol(last, NULL, 10) : 0;

    if (WIFSIGNALED(status))
        return xformat("Program terminated with signal %s.\n", signal_name(WTERMSIG(status)).text);
    return xstrdup("The program has exited.\n");
}

static const char *function_of(const struct mi_value *frame)
{
    const char *name = mi_text(frame, "func");

    return name ? name : "??";
}

char *inspect_place(const struct mi_value *stack, size_t *level)
{
    size_t count = stack && stack->members ? stack->count : 0;

    for (*level = 0; *level < count; ++*level) {
        const struct mi_value *frame = &stack->members[*level];
        const char *path = mi_text(frame, "fullname"), *line = mi_text(frame, "line");
        if (!path || !line || access(path, R_OK) < 0)
            continue;
        if (*level == 0)
            return xformat("Stopped in %s at %s:%s\n", function_of(frame), basename(path), line);
        return xformat("Stopped in %s, called from %s at %s:%s\n", function_of(frame - 1),
                       function_of(frame), basename(path), line);
    }
    *level = 0;
    return xformat("Stopped in %s\n", function_of(count ? stack->members : NULL));
}

bool inspect_outermost_call(const struct mi_value *stack, size_t *level)
{
    for (*level = stack && stack->members ? stack->count : 0; (*level)-- > 0;)
        if (strcmp(function_of(&stack->members[*level]), "<function called from gdb>") == 0)
            return true;
    return false;
}
