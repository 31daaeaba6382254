#include "cli/probe/motion.h"

#include <search.h>
#include <string.h>

#include "cli/probe/family.h"
#include "cli/probe/mpi.h"
#include "cli/probe/watcher.h"
#include "cli/shared/loan.h"
#include "cli/shared/procfs.h"
#include "cli/shared/protocol.h"
#include "common/mark.h"
#include "common/strv.h"

enum {
    STATIC_DATA_LIMIT = 256 << 10, /* bytes of each of the program's mappings to compare */
    PYTHON_CALL_LIMIT = 8,
    PYTHON_FRAME_WORDS = 96,
    PYTHON_OBJECT_BYTES = 48,
    RESUMING_NANOSECONDS = 200000, /* more than it takes to go back to sleep after a stop */
    RECORD_LIMIT = 1 << 16
};

struct activity {
    bool runs;
    uint64_t sleeps;      /* how often it has given up the processor */
    uint64_t nanoseconds; /* on a processor; 0 if the kernel does not count */
};

struct record {
    pid_t tid;
    bool is_known, serves_runtime;
    struct activity activity;
    uint64_t call_mark;

    /* `cti stacks` and `cti run --stall` may both be looking. */
    bool moved_since_sample, moved_since_question;
};

static void *records;
static size_t record_count;

static int compare_records(const void *left, const void *right)
{
    return ((const struct record *)left)->tid - ((const struct record *)right)->tid;
}

static struct record *record_of(pid_t tid)
{
    struct record key = {.tid = tid}, **found = tfind(&key, &records, compare_records);

    if (found)
        return *found;
    if (++record_count > RECORD_LIMIT) { /* nearly all are of threads that have ended */
        tdestroy(records, free);
        records = NULL;
        record_count = 1;
    }
    struct record *record = xcalloc(1, sizeof *record);
    record->tid = tid;
    tsearch(record, &records, compare_records);
    return record;
}

static uint64_t mix_static_data(uint64_t mark, const struct space *space)
{
    AUTO_FREE char *program = proc_executable(space->pid);
    AUTO_FREE char *bytes = xrealloc(NULL, STATIC_DATA_LIMIT, 1);
    size_t last = space->mapping_count;

    for (size_t i = 0; program && i < space->mapping_count; i++)
        if (strcmp(space->mappings[i].path, program) == 0)
            last = i;
    /* Its last mapping has .data, and a nameless one right behind has the rest of .bss. */
    for (size_t i = last; i < space->mapping_count && i <= last + 1; i++) {
        const struct mapping *at = &space->mappings[i];
        size_t size = at->end - at->start;
        if (i > last && (*at->path || at->start != at[-1].end))
            break;
        size = size < STATIC_DATA_LIMIT ? size : STATIC_DATA_LIMIT;
        mark = mark_with_bytes(mark, bytes, memory_read(space->pid, at->start, bytes, size));
    }
    return mark;
}

/* A Python loop's counter or iterator is an object that its frame points to. */
static uint64_t mix_python_calls(uint64_t mark, const struct space *space,
                                 const struct python_thread *python)
{
    for (size_t i = 0; i < python->count && i < PYTHON_CALL_LIMIT; i++) {
        uint64_t words[PYTHON_FRAME_WORDS] = {0};
        char object[PYTHON_OBJECT_BYTES];

        memory_read(space->pid, python->calls[i].address, words, sizeof words);
        for (size_t j = 0; j < COUNT_OF(words); j++) {
            mark = mark_with(mark, words[j]);
            if (space_mapping_at(space, words[j]))
                mark = mark_with_bytes(mark, object,
                                       memory_read(space->pid, words[j], object, sizeof object));
        }
    }
    return mark;
}

static uint64_t bytes_written(const struct specimen *specimen)
{
    AUTO_FREE char *name = xformat("task/%d/io", specimen->tid);
    AUTO_FREE char *counts = proc_read(specimen->pid, name, NULL);

    return status_field(counts, "wchar", 10);
}

/* Whether the thread was started by a library under MPI, or a driver. Those wake on timers. */
static bool serves_runtime(struct space *space, const struct trace *trace)
{
    static const char *const libraries[] = {"libpmi", "libopen-", "mca_",    "libucs", "libfabric",
                                            "libpsm", "libcuda.", "libhsa-", "libnccl"};

    for (size_t i = trace->count; i-- > 0;) {
        const struct module *module = space_locate(space, frame_address(&trace->frames[i])).module;
        const char *name = module ? basename(module->path) : "";
        if (path_is_c_library(name))
            continue;
        for (size_t j = 0; j < COUNT_OF(libraries); j++)
            if (strncmp(name, libraries[j], strlen(libraries[j])) == 0)
                return true;
        break;
    }
    return false;
}

/* A loop of calls from one line has the same stack each time. But its counter is somewhere: in the
 * caller's registers, on its stack, or in static data. None of those changes during one call. */
void motion_examine(struct specimen *specimen, struct space *space, const struct reading *reading,
                    const struct trace *trace)
{
    const struct snapshot *snapshot = &reading->snapshot;
    size_t caller = trace->count;

    specimen->serves_runtime = !specimen->is_main && serves_runtime(space, trace);
    while (caller > 0 && !space_locate(space, frame_address(&trace->frames[caller - 1])).in_mpi)
        caller--;
    if (caller == 0 || caller == trace->count)
        return;
    const struct frame *frame = &trace->frames[caller];
    uint64_t mark = mark_with(mark_with(frame->pc, frame->saved_mark), bytes_written(specimen));
    uint64_t from = frame->sp - snapshot->start;
    uint64_t to = trace->frames[trace->count - 1].sp - snapshot->start;

    to = to < snapshot->size ? to : snapshot->size;
    if (from < to)
        mark = mark_with_bytes(mark, snapshot->bytes + from, to - from);
    mark = mix_python_calls(mark, space, &reading->python);
    specimen->call_mark = mix_static_data(mark, space) | 1;
}

static struct activity activity_of(pid_t tid)
{
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    AUTO_FREE char *times = proc_line(tid, "schedstat");

    return (struct activity){.nanoseconds = strtoull(times, NULL, 10),
                             .runs = status && strstr(status, "\nState:\tR"),
                             .sleeps = status_field(status, "voluntary_ctxt_switches", 10)};
}

/* Takes note of how the thread is now, without disturbing it. */
static bool has_run(pid_t tid)
{
    struct record *record = record_of(tid);
    struct activity now = activity_of(tid);

    /* On a busy node, one that we woke may still be waiting for a processor. */
    if (now.runs && !record->activity.runs && now.sleeps + 1 == record->activity.sleeps &&
        now.nanoseconds && now.nanoseconds < record->activity.nanoseconds + RESUMING_NANOSECONDS)
        return false;
    bool has = !record->is_known || now.runs || now.sleeps != record->activity.sleeps;

    record->is_known = true;
    record->activity = now;
    return has;
}

static void note_move(struct record *record)
{
    record->moved_since_sample = record->moved_since_question = true;
}

/* For a thread that we have just stopped and read. */
static void judge(const struct specimen *specimen, bool had_run)
{
    struct record *record = record_of(specimen->tid);
    struct activity now = activity_of(specimen->tid);
    bool in_same_call = specimen->call_mark && specimen->call_mark == record->call_mark;

    /* Our stop woke it, and it may have yet to go back to sleep. */
    record->activity.sleeps = now.sleeps + (now.runs && !record->activity.runs);
    record->activity.nanoseconds = now.nanoseconds;
    record->call_mark = specimen->call_mark;
    record->serves_runtime = specimen->serves_runtime;
    if (had_run && !in_same_call && !specimen->serves_runtime)
        note_move(record);
}

void motion_sample(struct survey *survey)
{
    AUTO_FREE bool *had_run = xcalloc(survey->count, sizeof *had_run);

    for (size_t i = 0; i < survey->count; i++)
        had_run[i] = has_run(survey->specimens[i].tid);
    survey->style.motion = true;
    survey_read(survey);
    for (size_t i = 0; i < survey->count; i++) {
        const struct specimen *specimen = &survey->specimens[i];
        judge(specimen, had_run[i]);
        struct record *record = record_of(specimen->tid);
        if (record->moved_since_sample)
            json_object_set_new(specimen->stack, "moving", json_true());
        record->moved_since_sample = false;
    }
}

/* Stops only the threads that have run, and only where they might have been polling. */
static bool process_has_moved(const struct rank *rank, pid_t pid)
{
    AUTO_PIDS struct pid_list threads = threads_of(pid);
    AUTO_SURVEY struct survey survey = {.style = {.motion = true}};
    bool moved = false, may_poll = false;

    if (!tracer_process(pid) && tracer_of(pid))
        return true; /* somebody is debugging it */
    for (size_t i = 0; i < threads.count; i++) {
        pid_t tid = threads.pids[i];
        if (record_of(tid)->serves_runtime || !has_run(tid))
            continue;
        may_poll |= record_of(tid)->call_mark != 0;
        *APPEND(survey.specimens, survey.count) =
            (struct specimen){.rank = rank->number, .pid = pid, .tid = tid, .is_main = i == 0};
    }
    if (survey.count && !may_poll && !process_has_mpi(pid))
        return true;
    survey_read(&survey);
    for (size_t i = 0; i < survey.count; i++)
        judge(&survey.specimens[i], true);
    for (size_t i = 0; i < threads.count; i++) {
        struct record *record = record_of(threads.pids[i]);
        moved |= record->moved_since_question;
        record->moved_since_question = false;
    }
    return moved;
}

static bool rank_has_moved(const struct rank *rank)
{
    AUTO_PIDS struct pid_list family = family_of(rank);
    bool moved = false;

    for (size_t i = 0; i < family.count; i++)
        moved |= process_has_moved(rank, family.pids[i]);
    return moved;
}

/* The orphans of a rank that is not traced cannot be followed, but they keep its Unix session. */
static bool session_has_moved(const struct rank *rank, const struct proc_status *own)
{
    AUTO_PIDS struct pid_list owned = proc_owned();
    struct proc_status other;

    for (size_t i = 0; i < owned.count; i++)
        if (owned.pids[i] != own->parent && proc_status(owned.pids[i], &other) == 0 &&
            other.session == own->session && other.started >= own->started &&
            process_has_moved(rank, owned.pids[i]))
            return true;
    return false;
}

static const struct rank *find_witness(const struct rank *tried)
{
    struct proc_status status;
    pid_t searched = -1;

    NODE_FOREACH (rank)
        if (rank != tried && rank_has_moved(rank))
            return rank;
    NODE_FOREACH (rank) {
        if (!watcher_is_blind_to(rank) || proc_status(rank->pid, &status) < 0 ||
            status.session == searched)
            continue;
        if (session_has_moved(rank, &status))
            return rank;
        searched = status.session;
    }
    return NULL;
}

/* One rank that moves is answer enough, so a healthy job has just that one looked at. */
void answer_motion(const struct question *question)
{
    static const struct rank *witness;

    if (!witness || !rank_has_moved(witness))
        witness = find_witness(witness);
    if (witness) {
        send_reply(question, witness->number, json_pack("{s:b}", "moving", true));
        return;
    }
    NODE_FOREACH (rank)
        if (!rank_has_ended(rank) && !strchr("Tt", state_letter(rank->pid)))
            send_reply(question, rank->number, json_pack("{s:b}", "waiting", true));
}
