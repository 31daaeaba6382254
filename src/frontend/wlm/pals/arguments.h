/* The command lines of mpiexec and aprun: options and a program, then more of both after each ':'.
 */
#ifndef CTI_PALS_ARGUMENTS_H
#define CTI_PALS_ARGUMENTS_H

#include <stdbool.h>

#include "common/memory.h"

#define AUTO_LINE AUTO(pals_line_clear)

struct pals_line {
    bool aprun;
    struct pals_part {
        char **options;
        char **command; /* NULL if there is none */
    } * parts;
    size_t count;
};

struct pals_line pals_line_parse(char *const *arguments, bool aprun);
void pals_line_clear(struct pals_line *line);

/* The arguments again. Unless NULL, COMMAND takes the place of each program. */
char **pals_line_words(const struct pals_line *line, char *const *command);

/* Gives every program a variable, whatever else the options say of the environment. */
void pals_line_set(struct pals_line *line, const char *name, const char *value);

/* Puts PRELOAD ahead of any LD_PRELOAD that the options set. */
void pals_line_preload(struct pals_line *line, const char *preload);

#endif
