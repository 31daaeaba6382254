/* Names of signals, and taking them as events. */
#ifndef CTI_CLI_SIGNALS_H
#define CTI_CLI_SIGNALS_H

#include <stdbool.h>
#include <stddef.h>

struct signal_name {
    char text[24];
};

/* "SIGSEGV", "SIGRTMIN+2" or, for one with no name, "SIG33". */
struct signal_name signal_name(int signal);

/* Blocks SIGNALS, and returns a signalfd for them that does not block. */
int divert(const int *signals, size_t count);

/* The number of a signal that has come on such a descriptor, or 0. */
int take_signal(int fd);

/* For our programs on the nodes, which end with their channel. A manager sends its signals to every
 * process of a job, and it is then that they are needed. */
void block_node_signals(void);

#endif
