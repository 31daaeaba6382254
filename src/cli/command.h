/* The subcommands. Each takes its own arguments, and returns the exit status. */
#ifndef CTI_CLI_COMMAND_H
#define CTI_CLI_COMMAND_H

enum {
    EXIT_USAGE = 2,
    EXIT_TIMED_OUT = 124,
    EXIT_OUR_FAULT = 125, /* for commands that otherwise pass on the status of a job */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128 /* plus the signal */
};

int cmd_doctor(int argc, char **argv);
int cmd_exec(int argc, char **argv);
int cmd_gdb(int argc, char **argv);
int cmd_ps(int argc, char **argv);
int cmd_run(int argc, char **argv);
int cmd_show(int argc, char **argv);
int cmd_signal(int argc, char **argv);
int cmd_stacks(int argc, char **argv);

#endif
