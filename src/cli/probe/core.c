#include "cli/probe/core.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#include "cli/probe/family.h"
#include "cli/probe/stacks.h"
#include "cli/shared/procfs.h"
#include "common/files.h"
#include "common/wire.h"

enum {
    CHUNK_SIZE = 1 << 20
};

struct core {
    pid_t pid, tid; /* the thread is one that lives */
    struct writer notes;
    Elf64_Phdr *segments; /* the first is for the notes */
    size_t segment_count;
};

static void add_note(struct core *core, uint32_t type, const void *data, size_t size)
{
    static const char name[8] = "CORE", padding[4];
    Elf64_Nhdr header = {sizeof "CORE", (uint32_t)size, type};

    put_raw(&core->notes, &header, sizeof header);
    put_raw(&core->notes, name, sizeof name);
    put_raw(&core->notes, data, size);
    put_raw(&core->notes, padding, -size % sizeof padding);
}

/* With FAULT, the thread is shown as it was then, whatever its handler has done since. */
static void add_thread(struct core *core, pid_t tid, const struct fault *fault)
{
    struct elf_prstatus status = {.pr_pid = tid};
    elf_fpregset_t floats;
    struct iovec buffer = {&floats, sizeof floats};

    if (registers_export(tid, fault ? &fault->registers : NULL, &status.pr_reg) < 0)
        return;
    status.pr_cursig = (short)(fault ? fault->signal.si_signo : 0);
    add_note(core, NT_PRSTATUS, &status, sizeof status);
    if (ptrace(PTRACE_GETREGSET, tid, NT_FPREGSET, &buffer) == 0)
        add_note(core, NT_FPREGSET, &floats, sizeof floats);
    if (fault)
        add_note(core, NT_SIGINFO, &fault->signal, sizeof fault->signal);
}

static void add_process(struct core *core, const struct space *space)
{
    struct elf_prpsinfo summary = {.pr_pid = core->pid};
    AUTO_FREE char *name = proc_line(core->pid, "comm");
    AUTO_FREE char *command = proc_line(core->tid, "cmdline");
    AUTO_WRITER struct writer files = {0}, paths = {0};
    uint64_t heading[] = {0, (uint64_t)getpagesize()};
    size_t size = 0;
    AUTO_FREE char *vector = proc_read(core->tid, "auxv", &size);

    snprintf(summary.pr_fname, sizeof summary.pr_fname, "%s", name);
    snprintf(summary.pr_psargs, sizeof summary.pr_psargs, "%s", command);
    add_note(core, NT_PRPSINFO, &summary, sizeof summary);
    if (vector)
        add_note(core, NT_AUXV, vector, size);
    put_raw(&files, heading, sizeof heading);
    for (size_t i = 0; i < space->mapping_count; i++) {
        const struct mapping *at = &space->mappings[i];
        uint64_t entry[] = {at->start, at->end, at->file_offset / heading[1]};
        if (!at->inode)
            continue;
        heading[0]++;
        put_raw(&files, entry, sizeof entry);
        put_raw(&paths, at->path, strlen(at->path) + 1);
    }
    memcpy(files.data, heading, sizeof heading);
    put_raw(&files, paths.data, paths.size);
    add_note(core, NT_FILE, files.data, files.size);
}

/* As the kernel chooses: what no file has, and the first page of each file, for its build id.
 * DETAILS is the mapping's part of smaps. */
static uint64_t size_to_save(const struct mapping *mapping, const char *details)
{
    const char *flags = strstr(details, "\nVmFlags:");

    if (strcmp(mapping->path, "[vdso]") == 0)
        return mapping->end - mapping->start;
    if (!flags || strstr(flags, " dd") || strstr(flags, " io"))
        return 0;
    if (status_field(details, "Anonymous", 10) || status_field(details, "Swap", 10) ||
        strstr(flags, " ht") || (strstr(mapping->path, " (deleted)") && strstr(flags, " rd")))
        return mapping->end - mapping->start;
    return mapping->inode && !mapping->file_offset ? (uint64_t)getpagesize() : 0;
}

static void add_segments(struct core *core, const struct space *space)
{
    AUTO_FREE char *text = proc_read(core->tid, "smaps", NULL);

    (void)APPEND(core->segments, core->segment_count);
    for (char *details = text, *end; details && (end = strstr(details, "\nVmFlags:"));
         details = end + 1) {
        if (!(end = strchr(end + 1, '\n')))
            break;
        *end = '\0';
        const struct mapping *mapping = space_mapping_at(space, strtoull(details, NULL, 16));
        if (mapping)
            *APPEND(core->segments, core->segment_count) =
                (Elf64_Phdr){.p_type = PT_LOAD,
                             .p_flags = PF_R | (mapping->executable ? PF_X : PF_W),
                             .p_vaddr = mapping->start,
                             .p_memsz = mapping->end - mapping->start,
                             .p_filesz = size_to_save(mapping, details),
                             .p_align = (uint64_t)getpagesize()};
    }
}

/* Zeroes, and what cannot be read, become holes. */
static int write_segment(int fd, pid_t tid, const Elf64_Phdr *segment)
{
    AUTO_FREE char *chunk = xrealloc(NULL, CHUNK_SIZE, 1);

    for (uint64_t done = 0, size; done < segment->p_filesz;
         done += size ? size : segment->p_align) {
        uint64_t left = segment->p_filesz - done;
        size =
            memory_read(tid, segment->p_vaddr + done, chunk, left < CHUNK_SIZE ? left : CHUNK_SIZE);
        if (!size || (!*chunk && memcmp(chunk, chunk + 1, size - 1) == 0))
            continue;
        if (lseek(fd, (off_t)(segment->p_offset + done), SEEK_SET) < 0 ||
            file_write_all(fd, chunk, size) < 0)
            return -1;
    }
    return 0;
}

static int write_file(int fd, struct core *core)
{
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_CORE,
        .e_machine = MACHINE_IN_ELF,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof header,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = (uint16_t)core->segment_count};
    size_t table_size = core->segment_count * sizeof(Elf64_Phdr);
    uint64_t end = sizeof header + table_size, page = (uint64_t)getpagesize();

    core->segments[0] = (Elf64_Phdr){.p_type = PT_NOTE, .p_filesz = core->notes.size, .p_align = 4};
    for (size_t i = 0; i < core->segment_count; i++) {
        core->segments[i].p_offset = end;
        end = (end + core->segments[i].p_filesz + page - 1) & -page;
    }
    if (file_write_all(fd, &header, sizeof header) < 0 ||
        file_write_all(fd, core->segments, table_size) < 0 ||
        file_write_all(fd, core->notes.data, core->notes.size) < 0)
        return -1;
    for (size_t i = 1; i < core->segment_count; i++)
        if (write_segment(fd, core->tid, &core->segments[i]) < 0)
            return -1;
    return ftruncate(fd, (off_t)end);
}

static int save(struct core *core, const char *path)
{
    AUTO_FREE char *temporary = xformat("%s.XXXXXX", path);

    if (core->segment_count >= PN_XNUM)
        return failure("it has over %d mappings", PN_XNUM - 2);
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd >= 0 && write_file(fd, core) == 0 && fsync(fd) == 0 && rename(temporary, path) == 0)
        return 0;
    error_set("cannot write %s: %m", path);
    if (fd >= 0)
        unlink(temporary);
    return -1;
}

static int write_core(const struct rank *rank, pid_t pid, const char *path)
{
    AUTO_PIDS struct pid_list threads = threads_of(pid);
    AUTO_FREE struct reading *readings = xcalloc(threads.count, sizeof *readings);
    pid_t faulted = pid == rank->pid ? rank->faulted_thread : 0;
    struct core core = {.pid = pid};

    for (size_t i = 0; i < threads.count; i++)
        readings[i] = (struct reading){.pid = pid, .tid = threads.pids[i], .keep_stopped = true};
    tracer_read(readings, threads.count);
    if (faulted) /* a debugger starts in the first thread */
        add_thread(&core, faulted, &rank->fault);
    for (size_t i = 0; i < threads.count; i++) {
        if (readings[i].taken && !core.tid)
            core.tid = readings[i].tid;
        if (readings[i].tid != faulted)
            add_thread(&core, readings[i].tid, NULL);
    }
    struct space *space = core.notes.size ? space_read(core.tid) : NULL;
    if (space) {
        add_process(&core, space);
        add_segments(&core, space);
    }
    int result = space ? save(&core, path) : failure("it has ended, or cannot be stopped");
    for (size_t i = 0; i < threads.count; i++) {
        tracer_resume_thread(readings[i].tid);
        reading_clear(&readings[i]);
    }
    space_destroy(space);
    free(core.notes.data);
    free(core.segments);
    return result;
}

/* The rank's descendant that is named PROGRAM, or its first process if that is NULL; else 0. */
static pid_t find_process(const struct rank *rank, const char *program)
{
    AUTO_PIDS struct pid_list family = family_of(rank);

    for (size_t i = 1; program && i < family.count; i++) {
        AUTO_FREE char *name = proc_line(family.pids[i], "comm");
        if (strcmp(name, program) == 0)
            return family.pids[i];
    }
    return program ? 0 : rank->pid;
}

void answer_core(const struct question *question)
{
    NODE_FOREACH (rank) {
        if (!question_is_for(question, rank))
            continue;
        AUTO_FREE char *number = xformat("%d", rank->number);
        AUTO_FREE char *path = xformat("%s%s", text_or(question->body, "prefix", ""), number);
        const char *program = text_of(json_object_get(question->body, "programs"), number);
        pid_t pid = rank_has_ended(rank) ? 0 : find_process(rank, program);
        int result = !pid ? failure("the process had ended")
                     : pid == rank->pid && rank->lost_memory
                         ? failure("the kernel took its memory when it killed it")
                         : write_core(rank, pid, path);
        send_reply(question, rank->number,
                   json_pack("{s:o}", result < 0 ? "reason" : "path",
                             json_text(result < 0 ? error_text() : path)));
    }
}
