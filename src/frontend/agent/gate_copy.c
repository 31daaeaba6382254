#include "frontend/agent/gate_copy.h"

#include <openssl/evp.h>
#include <string.h>

#include "common/files.h"
#include "common/protocol.h"
#include "common/strv.h"
#include "common/task.h"
#include "daemon/gate/meeting.h"

#define ABSENT "cti-gate absent on "

enum {
    WORD_SIZE = 64 << 10 /* Linux takes no argument longer than twice this */
};

static const char LOOK[] = "[ -r \"$0\" ] || echo \"" ABSENT "$(uname -n)\"";

/* By renaming, so that several may write at once and another user's file is never taken for ours.
 * The test for execution fails on a noexec mount, where no library can be loaded either. */
static const char WRITE[] =
    "draft=$(mktemp \"$0.XXXXXX\") && printf %s \"$@\" | base64 -d >\"$draft\" && "
    "chmod 500 \"$draft\" && [ -x \"$draft\" ] && mv -fT \"$draft\" \"$0\" || "
    "{ rm -f \"$draft\"; echo \"" ABSENT "$(uname -n)\"; }";

bool gate_path_is_usable(const char *path)
{
    return !strpbrk(path, ": ");
}

char **gate_copy_command(const char *path)
{
    AUTO_FREE char *gate = installed_path(GATE_FILE);
    size_t size;
    AUTO_FREE char *image = file_read(gate, &size);

    if (!image)
        return NULL;
    AUTO_FREE unsigned char *text = xcalloc(size / 3 + 2, 4);
    int length = EVP_EncodeBlock(text, (unsigned char *)image, (int)size);
    char **command = strv_copy(STRV("/bin/sh", "-c", WRITE, path));
    for (int at = 0; at < length; at += WORD_SIZE)
        strv_addf(&command, "%.*s", WORD_SIZE, text + at);
    return command;
}

void gate_copy_withdraw(const char *path, node_runner_f *run, void *context)
{
    if (!gate_is_copy(path))
        return;
    KEEP_FAILURE;
    UNCANCELLABLE;

    free(run(STRV("/bin/sh", "-c", "rm -f \"$0\"", path), context));
}

static char *copy_to_nodes(const struct job *job, node_runner_f *run, void *context)
{
    AUTO_STRV char **faults = NULL;

    for (char **place = job->places; *place; place++) {
        AUTO_FREE char *path = xformat("%s/%s-" GATE_FILE, *place, job->directory_name);
        AUTO_STRV char **command = gate_copy_command(path);
        AUTO_FREE char *output = command ? run(command, context) : NULL;
        const char *absent = output ? strstr(output, ABSENT) : NULL;

        if (output && !absent)
            return xstrdup(path);
        gate_copy_withdraw(path, run, context);
        if (!output)
            return NULL;
        absent += strlen(ABSENT);
        strv_addf(&faults, "%s on %.*s", *place, (int)strcspn(absent, "\n"), absent);
    }
    AUTO_FREE char *text = strv_join(faults, "; ");
    error_set("the nodes cannot see our installation, and no copy of the gate can be written and "
              "loaded there (%s); set " CTI_BACKEND_TMPDIR_ENV_VAR
              " to a directory that allows writing and execution on every node",
              text);
    return NULL;
}

char *gate_copy_provide(const struct job *job, node_runner_f *run, void *context)
{
    AUTO_FREE char *gate = installed_path(GATE_FILE);

    if (!gate_path_is_usable(gate))
        return copy_to_nodes(job, run, context);
    AUTO_FREE char *output = run(STRV("/bin/sh", "-c", LOOK, gate), context);
    if (!output)
        return NULL;
    return strstr(output, ABSENT) ? copy_to_nodes(job, run, context) : xstrdup(gate);
}
