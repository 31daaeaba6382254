/* A job's whole life, for the programs that repeat it. Any failure ends the program. */
#ifndef CTI_ROUND_H
#define CTI_ROUND_H

#include <cti.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(call) \
    ((call) ? (void)0 : (fprintf(stderr, "%s: %s\n", #call, cti_error_str()), exit(1)))

/* In a new session, which it destroys: stages a file, and starts a tool and waits for it. */
int use_session(cti_app_id_t app);

/* Launches held, uses a session, releases, and waits for a program that ends well. */
void run_round(const char *const *launcher_arguments);

#endif
