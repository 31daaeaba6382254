/* Whose launcher a program is. Every MPI and several managers install an mpiexec, so it is asked.
 */
#include <string.h>

#include "common/files.h"
#include "common/log.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/wlm/mpirun/mpirun.h"

enum {
    ANSWER_SECONDS = 20
};

static struct answer {
    struct stat file;
    bool is_launcher;
} * answers;
static size_t answer_count;

static const char *family_in(const char *version)
{
    static const char *const FAMILIES[] = {"(Open MPI)", "(OpenRTE)", "(PRRTE)", "(PRTE)",
                                           "HYDRA build details"};

    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        if (strstr(version, FAMILIES[i]))
            return FAMILIES[i];
    return NULL;
}

/* -1 if it could not be asked. */
static int ask(const char *path, const struct context *context)
{
    AUTO_STRV char **env = context_own_env(context);
    struct command *command = command_start(STRV(path, "--version"), env, context->directory);
    int result = -1;

    if (!command)
        return -1;
    command_feed(command, NULL, 0);
    if (AWAIT(command_finished(command), now() + ANSWER_SECONDS)) {
        const char *family = family_in(capture_text(&command->out));
        family = family ? family : family_in(capture_text(&command->err));
        log_debug("%s answers as %s", path, family ? family : "no launcher of MPI");
        result = family != NULL;
    }
    command_destroy(command);
    return result;
}

bool mpirun_is_launcher(const char *path, const struct context *context)
{
    struct stat file;

    if (stat(path, &file) < 0)
        return false;
    for (size_t i = 0; i < answer_count; i++)
        if (file_unchanged(&answers[i].file, &file))
            return answers[i].is_launcher;
    int result = ask(path, context);
    if (result >= 0)
        *APPEND(answers, answer_count) = (struct answer){file, result};
    return result > 0;
}
