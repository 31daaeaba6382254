/* The command line and variables of mpiexec and aprun. */
#ifndef PALS_OPTIONS_H
#define PALS_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

struct program {
    char **arguments;
    int ranks;
};

struct options {
    const char *prefix; /* of the variables: PALS or APRUN */
    struct program *programs;
    size_t program_count;
    char **hosts;
    char **environment; /* of the ranks */
    const char *directory, *pmi;
    int ranks, ranks_per_node, depth; /* ranks_per_node is 0 if not given */
    bool transfer, label, line_buffer, abort_on_failure, verbose;
};

/* Ends the program on a mistake, or after --version. */
void options_read(struct options *options, int argc, char **argv);

#endif
