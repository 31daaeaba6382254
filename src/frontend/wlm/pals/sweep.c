/* Removing our files by a launch of its own. PALS kills an application's tools outright when it
 * ends, and palscmd then has nowhere to run. */
#include <string.h>

#include "common/files.h"
#include "common/log.h"
#include "common/strv.h"
#include "frontend/agent/daemons.h"
#include "frontend/wlm/pals/pals.h"

/* A tool may have taken away its own right to a directory. */
static const char REMOVE[] =
    "find \"$@\" -type d ! -perm -700 -exec chmod 700 {} \\; 2>/dev/null; rm -rf \"$@\"";

/* $0 is the list of hosts, which goes with the agent unless it is held open. */
static const char AT_END_OF_INPUT[] =
    "exec 3<\"$0\" >/dev/null 2>&1; read -r _; mpiexec --hostfile /proc/$$/fd/3 \"$@\"; exit";

static void add_removal(char ***argv, char *const *hosts, char *const *paths)
{
    AUTO_FREE char *count = xformat("%zu", strv_count(hosts));

    strv_extend(argv, STRV("-n", count, "--ppn", "1", "--no-vni", "/bin/sh", "-c", REMOVE, "sh"));
    strv_extend(argv, paths);
}

void pals_remove(char *const *hosts, char *const *paths, char *const *own_env)
{
    if (!strv_count(hosts) || !strv_count(paths))
        return;
    AUTO_FREE char *lines = strv_join(hosts, "\n"), *text = xformat("%s\n", lines), *list = NULL;
    AUTO_CLOSE int file = file_in_memory(text, &list);
    AUTO_STRV char **env = strv_copy(own_env);
    AUTO_STRV char **argv = strv_copy(STRV("mpiexec", "--hostfile", list));

    add_removal(&argv, hosts, paths);
    pals_plain_launch(&env);
    AUTO_FREE char *output = file < 0 ? NULL : command_run(argv, env);
    if (!output)
        log_debug("cannot sweep the nodes: %s", error_text());
}

static void add_copied_gate(char ***paths, const struct job *job)
{
    if (job->gate_path && gate_is_copy(job->gate_path))
        strv_add(paths, job->gate_path);
}

void pals_sweep(struct job *job)
{
    AUTO_STRV char **paths = NULL;

    if (job->directory)
        strv_add(&paths, job->directory);
    add_copied_gate(&paths, job);
    pals_remove(pals_job_of(job)->hosts, paths, job->own_env);
}

int pals_start_sweeper(struct job *job)
{
    struct pals_job *pals = pals_job_of(job);
    AUTO_FREE char *list = daemons_list_file(job, pals->hosts);

    if (!list)
        return -1;
    AUTO_STRV char **argv = strv_copy(STRV("/bin/sh", "-c", AT_END_OF_INPUT, list));
    AUTO_STRV char **env = strv_copy(job->own_env), **paths = NULL;

    /* The place has yet to be chosen. */
    for (char **place = job->places; *place; place++)
        strv_addf(&paths, "%s/%s", *place, job->directory_name);
    add_copied_gate(&paths, job);
    add_removal(&argv, pals->hosts, paths);
    pals_plain_launch(&env);
    pals->sweeper = command_start(argv, env, "/");
    return pals->sweeper ? 0 : -1;
}
