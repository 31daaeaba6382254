/* The application of a launcher that runs on this host, which only that launcher's memory tells. */
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/proc.h"
#include "common/strv.h"
#include "common/task.h"
#include "frontend/agent/tracee.h"
#include "frontend/elf/symbols.h"
#include "frontend/wlm/pals/pals.h"

enum {
    PUBLISH_SECONDS = 30
};

struct launcher_memory {
    pid_t pid;
    uint64_t flag, apid, table; /* the addresses of MPIR's variables */
};

static char **known_hosts; /* APID=HOST */

const char *pals_known_host(const char *apid)
{
    return env_get(known_hosts, apid);
}

void pals_note_host(const char *apid, const char *host)
{
    env_set(&known_hosts, apid, host);
}

/* srun has these too, and also one for its step. */
static bool is_launcher(pid_t pid, struct launcher_memory *memory)
{
    AUTO_FREE char *path = xformat("/proc/%d/exe", pid);
    struct elf_symbols *symbols = elf_symbols_open(path);

    if (!symbols)
        return false;
    uint64_t base = proc_auxiliary_value(pid, AT_ENTRY) - elf_symbols_entry(symbols);
    *memory =
        (struct launcher_memory){.pid = pid,
                                 .flag = base + elf_symbols_address(symbols, "MPIR_being_debugged"),
                                 .apid = base + elf_symbols_address(symbols, "totalview_jobid"),
                                 .table = base + elf_symbols_address(symbols, "MPIR_proctable")};
    bool is_srun = elf_symbols_address(symbols, "totalview_stepid");
    elf_symbols_close(symbols);
    return !is_srun && memory->flag != base && memory->apid != base && memory->table != base;
}

/* Leaves *APID NULL if the launcher has not yet published it. */
static int read_apid(const struct launcher_memory *memory, char **apid)
{
    uint64_t text, table, host;

    if (tracee_read(memory->pid, memory->apid, &text, sizeof text) < 0 ||
        tracee_read(memory->pid, memory->table, &table, sizeof table) < 0)
        return failure("%s; if kernel.yama.ptrace_scope forbids it, give the apid or the PBS job",
                       error_text());
    if (!text || !table || tracee_read(memory->pid, table, &host, sizeof host) < 0 || !host)
        return 0;
    AUTO_FREE char *name = tracee_text(memory->pid, host);
    *apid = name ? tracee_text(memory->pid, text) : NULL;
    if (!*apid)
        return -1;
    pals_note_host(*apid, name);
    return 0;
}

static bool has_connected(pid_t pid)
{
    AUTO_PIDS struct pid_list descriptors = proc_descriptors(pid);
    struct stat status;

    for (size_t i = 0; i < descriptors.count; i++) {
        AUTO_FREE char *path = xformat("/proc/%d/fd/%d", pid, descriptors.pids[i]);
        if (descriptors.pids[i] > STDERR_FILENO && stat(path, &status) == 0 &&
            S_ISSOCK(status.st_mode))
            return true;
    }
    return false;
}

static char *await_apid(const struct launcher_memory *memory)
{
    AUTO_FREE char *path = xformat("/proc/%d/mem", memory->pid);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    double pause = 0, deadline = now() + PUBLISH_SECONDS;
    int32_t before = 0;
    bool asked = false;
    char *apid = NULL;

    while (read_apid(memory, &apid) == 0 && !apid) {
        /* A launcher that finds the flag set as it starts would arm its barrier. */
        if (!asked && has_connected(memory->pid))
            asked = pread(fd, &before, sizeof before, (off_t)memory->flag) > 0 &&
                    pwrite(fd, &(int32_t){1}, sizeof before, (off_t)memory->flag) > 0;
        if (!task_pace(&pause, 0.02, deadline)) {
            (void)await_failure("process %d has not named its application within %d s; give the "
                                "apid or the PBS job instead",
                                memory->pid, PUBLISH_SECONDS);
            break;
        }
    }
    if (asked && pwrite(fd, &before, sizeof before, (off_t)memory->flag) < 0 && !apid)
        error_set("process %d has ended", memory->pid);
    return apid;
}

char *pals_job_of_launcher(const char *host, const struct pid_list *pids,
                           const struct context *context)
{
    (void)context;
    AUTO(job_list_clear) struct job_list found = {0};
    struct launcher_memory memory;
    char *apid;

    if (host) {
        error_set("a PALS launcher on %s cannot be read from here; give its apid or PBS job", host);
        return NULL;
    }
    for (size_t i = 0; i < pids->count; i++) {
        struct proc_status status;
        if (!is_launcher(pids->pids[i], &memory) || proc_status(memory.pid, &status) < 0 ||
            status.only_forked)
            continue;
        if (!(apid = await_apid(&memory)))
            return NULL;
        AUTO_STRV char **words = proc_arguments(memory.pid);
        AUTO_FREE char *line = strv_join(words, " ");
        job_list_add(&found, &pals_wlm, apid, line);
        free(apid);
    }
    AUTO_FREE char *what = xformat("PALS application that process %d runs", pids->pids[0]);
    return job_list_only(&found, what);
}
