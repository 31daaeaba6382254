/* Stands in front of exec in the processes that the gate lets through, to keep the gate in what
 * they start (`env -i` would drop it), or to take it out once the barrier is open. A shell gets
 * here after vfork, so everything is on the stack. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/gate/gate.h"
#include "daemon/gate/programs.h"
#include "daemon/gate/relay.h"

#define EXPORTED __attribute__((visibility("default")))

typedef int exec_f(const char *, char *const *, char *const *);

static exec_f *real_execve, *real_execvpe;

/* Also on first use, since another library's constructor may exec before ours has run. */
__attribute__((constructor)) static void find_real_functions(void)
{
    *(void **)&real_execve = dlsym(RTLD_NEXT, "execve");
    *(void **)&real_execvpe = dlsym(RTLD_NEXT, "execvpe");
}

static bool takes_preload(const char *file, bool search)
{
    char path[PATH_MAX];

    if (!search)
        return program_takes_preload(file);
    return !program_find(file, gate_getenv(environ, "PATH"), path) || program_takes_preload(path);
}

static bool takes_over(char *const *argv)
{
    if (!gate.arguments || !argv || !argv[0])
        return false;
    return command_is_tail_of(argv, gate.arguments) ||
           script_ends_with(&gate.script, argv, gate.arguments);
}

/* Runs the program with the gate set for PLACE, or with no gate if that is NULL. */
static int exec_at(const struct place *place, exec_f *exec, const char *file, char *const *argv,
                   char *const *env)
{
    const char *theirs = gate_getenv(env, "LD_PRELOAD");
    size_t count = 0, kept = 0;

    while (env && env[count])
        count++;
    char *entries[count + 3], instructions[GATE_TEXT_SIZE];
    char preload[sizeof "LD_PRELOAD=:" + strlen(gate.path) + (theirs ? strlen(theirs) : 0)];

    for (size_t i = 0; i < count; i++)
        if (strncmp(env[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0 &&
            strncmp(env[i], GATE_VARIABLE "=", strlen(GATE_VARIABLE "=")) != 0)
            entries[kept++] = env[i];

    char *rest = stpcpy(preload, "LD_PRELOAD=");
    if (place) {
        rest = stpcpy(stpcpy(rest, gate.path), ":");
        gate_describe(place, instructions);
        entries[kept++] = instructions;
    }
    preload_without_gate(theirs ? theirs : "", rest);
    if (!place)
        gate_close_directory();
    if (place && !*rest)
        rest[-1] = 0;
    if (place || *rest)
        entries[kept++] = preload;
    entries[kept] = NULL;
    return exec(file, argv, entries);
}

/* Once our file has been removed, another user could put one of theirs in its place. */
static bool gate_is_over(void)
{
    struct stat file;
    return (gate.released && *gate.released) || stat(gate.path, &file) < 0 ||
           file.st_uid != gate.owner;
}

/* For when the gate can go no further. Unless that is by a release, what would start now might
 * reach main. */
static int exec_ungated(exec_f *exec, const char *file, char *const *argv, char *const *env)
{
    if (gate.released && !*gate.released)
        gate_end_rank(&gate.place, "the tool has gone");
    return exec_at(NULL, exec, file, argv, env);
}

/* Runs a launcher's remote shell, whose command starts at index RELAY: see daemon/spread.h. */
static int exec_remote_shell(size_t relay, exec_f *exec, const char *file, char *const *argv,
                             char *const *env)
{
    int line = gate_reach(argv[relay - 1]);
    size_t count = relay, kept = 0;

    if (line < 0 || dup2(line, STDIN_FILENO) < 0 || dup2(line, STDOUT_FILENO) < 0)
        return exec_ungated(exec, file, argv, env);
    /* A launcher may have closed either, and then the socket has come in its place. */
    fcntl(line, F_SETFD, line > STDOUT_FILENO ? FD_CLOEXEC : 0);
    while (argv[count])
        count++;
    char *words[count + 3];
    for (size_t i = 0; i <= count; i++) {
        /* A terminal would echo and alter what we send. The last such option counts. */
        if (i == relay - 1 && strcmp(basename(file), "ssh") == 0)
            words[kept++] = (char *)"-T";
        if (i == relay)
            words[kept++] = (char *)GATE_REMOTE_PRELUDE;
        if (i >= relay || !option_closes_input(argv[i]))
            words[kept++] = argv[i];
    }
    return exec_at(NULL, exec, file, words, env);
}

/* Ends a launcher's child that would lead to ranks which are not held. */
static void refuse_escape(char *const *argv, char *const *env)
{
    if (gate_getenv(env, PMI_PORT_RANK_VARIABLE))
        dprintf(STDERR_FILENO, "cti: " PMI_PORT_REFUSAL "\n");
    else if (relay_argument(argv) && !gate_getenv(env, "SLURM_JOB_ID"))
        gate_reach(GATE_NO_ALLOCATION);
    else if (relay_is_disguised(argv) && !relay_is_through_slurm(argv))
        gate_reach(GATE_UNKNOWN_AGENT);
    else
        return;
    _exit(1);
}

static int exec_gated(bool search, const char *file, char *const *argv, char *const *env)
{
    if (!real_execve)
        find_real_functions();

    exec_f *exec = search ? real_execvpe : real_execve;
    struct place place = gate.place;

    if (!gate.active || (!place.in_rank && !gate_getenv(env, GATE_VARIABLE)))
        return exec(file, argv, env);
    if (gate_is_over())
        return exec_ungated(exec, file, argv, env);

    bool in_mpirun = !place.in_rank && *gate.field[GATE_RELAYS];
    size_t relay = in_mpirun ? relay_argument(argv) : 0;
    if (relay && !relay_is_through_slurm(argv))
        return exec_remote_shell(relay, exec, file, argv, env);

    /* In a launcher, this exec may be the start of a rank. */
    if (!place.in_rank)
        gate_locate(&place, env);
    else if (takes_over(argv))
        place.heir = getpid();

    if (in_mpirun && !place.in_rank)
        refuse_escape(argv, env);

    /* Said now, so that a rank is known even if it never comes as far as the gate. */
    bool starts_rank = in_mpirun && place.in_rank && !program_is_relay(file);
    if (starts_rank)
        gate_ask(&place, GATE_STARTING);
    if (starts_rank && gate_is_over())
        return exec_ungated(exec, file, argv, env);
    if (in_mpirun && !starts_rank)
        return exec(file, argv, env);

    if (place.in_rank && place.heir == getpid() && !takes_preload(file, search) &&
        !program_is_wrapper(file, gate.field[GATE_WRAPPER])) {
        gate_ask(&place, GATE_EXECUTING);
        return exec_at(NULL, exec, file, argv, env);
    }
    /* The launcher may have given it an LD_PRELOAD of the user's, or one from another host. */
    return gate.place.in_rank || starts_rank ? exec_at(&place, exec, file, argv, env)
                                             : exec(file, argv, env);
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    return exec_gated(false, path, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    return exec_gated(false, path, argv, environ);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return exec_gated(true, file, argv, envp);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    return exec_gated(true, file, argv, environ);
}
