/* The cti command: picks a subcommand. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/output.h"
#include "common/memory.h"
#include "cti.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", cmd_run, "Run a job, and say where it was if it crashes or times out"},
    {"stacks", cmd_stacks, "Print the merged stacks of a running job"},
    {"show", cmd_show, "Print a saved report"},
    {"ps", cmd_ps, "List the host, pid, state, CPU time and memory of each rank"},
    {"exec", cmd_exec, "Run a program once on each node of a job"},
    {"signal", cmd_signal, "Send a signal to ranks"},
    {"gdb", cmd_gdb, "Debug a job from one prompt, with a gdb on each rank"},
    {"doctor", cmd_doctor, "Check that cti works on this system"},
};

static void print_usage(FILE *out)
{
    fputs("Usage: cti COMMAND [ARGUMENTS...]\n"
          "Find out where a parallel job hangs or crashes.\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\nFor example:\n"
          "  cti run --timeout 10m srun -n 64 ./app\n"
          "  cti stacks 812.0\n\n"
          "See `cti COMMAND --help` or `man cti`.\n",
          out);
}

/* A descriptor of ours must not take the place of a stream that the caller closed. */
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
            exit(EXIT_OUR_FAULT);
}

static int dispatch(int argc, char **argv)
{
    static char title[32]; /* how usage messages name the program */

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(argv[0], commands[i].name) == 0) {
            snprintf(title, sizeof title, "cti %s", commands[i].name);
            argv[0] = title;
            return commands[i].run(argc, argv);
        }
    }
    complain("there is no command '%s'; see `cti --help`", argv[0]);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    int status = EXIT_SUCCESS;

    fill_closed_streams();
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "help") == 0 && argc > 2)
        status = dispatch(2, (char *[]){argv[2], "--help", NULL});
    else if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
        print_usage(stdout);
    else if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V"))
        printf("cti %s\n", cti_version());
    else
        status = dispatch(argc - 1, argv + 1);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write the output: %s", strerror(errno));
        return status ? status : EXIT_FAILURE;
    }
    return status;
}
