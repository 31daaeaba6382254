/* Which of a shell script's commands is the program that it is there to run: the last, leaving
 * aside utilities, filters and what runs only after a failure. The gate needs this only for a
 * program that has no MPI and no exec. Nothing here allocates, so it is safe after vfork. */
#ifndef CTI_GATE_SCRIPT_H
#define CTI_GATE_SCRIPT_H

#include <stdbool.h>
#include <stddef.h>

enum {
    SCRIPT_ENDINGS = 32
};

struct script {
    const char *text;
    const char *endings[SCRIPT_ENDINGS]; /* where that command starts, in each branch */
    size_t count;
};

/* TEXT must last as long as SCRIPT does. */
void script_read(struct script *script, const char *text);

/* Whether TEST holds for any word outside comments, or for the first of a value that is assigned.
 */
bool script_has_word(const char *text, bool (*test)(const char *));

/* Whether COMMAND, which a shell with ARGUMENTS is about to exec, is such an ending. */
bool script_ends_with(const struct script *script, char *const *command, char *const *arguments);

#endif
