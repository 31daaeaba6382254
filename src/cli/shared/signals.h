/* Names of signals. */
#ifndef CTI_CLI_SIGNALS_H
#define CTI_CLI_SIGNALS_H

struct signal_name {
    char text[24];
};

/* "SIGSEGV", "SIGRTMIN+2" or, for one with no name, "SIG33". */
struct signal_name signal_name(int signal);

#endif
