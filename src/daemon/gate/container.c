/* Takes the gate into an Apptainer or Singularity container. The runtime starts the program by no
 * exec that we can stand in front of, may clear its environment, and may hide our file. So the
 * runtime is started afresh, with the variables that it sets inside for us, and with a descriptor
 * through which the loader there reaches the gate's directory. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/gate/gate.h"
#include "daemon/gate/programs.h"

#define DESCRIPTORS "/proc/self/fd/"

enum {
    LOWEST_DESCRIPTOR = 200 /* above those that scripts choose */
};

static bool has_argument(char *const *arguments, const char *word)
{
    while (*++arguments)
        if (strcmp(*arguments, word) == 0)
            return true;
    return false;
}

static int open_gate_directory(void)
{
    char path[PATH_MAX];

    if (!realpath(gate.path, path))
        return -1;
    *strrchr(path, '/') = 0;
    int fd = open(path, O_PATH | O_CLOEXEC), kept = fcntl(fd, F_DUPFD, LOWEST_DESCRIPTOR);
    close(fd);
    return kept;
}

/* What LD_PRELOAD would have been inside. The runtime expands it there, unless told not to. */
static const char *preload_inside(char *const *arguments)
{
    const char *given = getenv("APPTAINERENV_LD_PRELOAD") ?: getenv("SINGULARITYENV_LD_PRELOAD");

    if (given)
        return given;
    if (has_argument(arguments, "--no-eval") || has_argument(arguments, "--compat"))
        return getenv("LD_PRELOAD") ?: "";
    return "$LD_PRELOAD";
}

void gate_enter_container(const char *self, char *const *arguments)
{
    if (!program_is_container_runtime(self) ||
        !(has_argument(arguments, "exec") || has_argument(arguments, "run")))
        return;
    int directory = open_gate_directory();
    if (directory < 0)
        return;

    struct place place = gate.place;
    char assignment[GATE_TEXT_SIZE];
    place.heir = place.heir == getpid() || program_is_container_runtime(gate.field[GATE_WRAPPER])
                     ? HEIR_NEXT
                     : HEIR_ELSEWHERE;
    gate_describe(&place, assignment);
    gate_leave_no_trace();

    const char *theirs = preload_inside(arguments);
    char preload[sizeof DESCRIPTORS "2147483647/" GATE_FILE ":" + strlen(theirs)];
    sprintf(preload, DESCRIPTORS "%d/" GATE_FILE ":%s", directory, theirs);
    /* Apptainer heeds both prefixes, and remarks on it unless they agree. */
    setenv("APPTAINERENV_LD_PRELOAD", preload, 1);
    setenv("SINGULARITYENV_LD_PRELOAD", preload, 1);
    setenv("APPTAINERENV_" GATE_VARIABLE, strchr(assignment, '=') + 1, 1);
    setenv("SINGULARITYENV_" GATE_VARIABLE, strchr(assignment, '=') + 1, 1);
    execv(self, arguments);
    gate_end_rank(&place, "the container's runtime cannot be started");
}

void gate_close_directory(void)
{
    if (strncmp(gate.path, DESCRIPTORS, strlen(DESCRIPTORS)) == 0 && access(gate.path, F_OK) == 0)
        close((int)strtol(gate.path + strlen(DESCRIPTORS), NULL, 10));
}
