#include "cli/probe/stacks.h"

#include <string.h>

#include "cli/probe/family.h"
#include "cli/probe/gap.h"
#include "cli/probe/motion.h"
#include "cli/probe/mpi.h"
#include "cli/shared/procfs.h"
#include "cli/shared/protocol.h"
#include "common/strv.h"

enum {
    THREADS_AT_ONCE = 256 /* bounds the memory for copies */
};

void survey_add_process(struct survey *survey, int rank, pid_t pid, bool is_descendant)
{
    AUTO_PIDS struct pid_list threads = threads_of(pid);
    size_t main = threads.count > 1 && state_letter(pid) == 'Z' ? 1 : 0;

    for (size_t i = main; i < threads.count; i++) {
        const struct thread *watched = tracer_thread(threads.pids[i]);
        if (i == main || survey->style.threads || (watched && watched->fault_count))
            *APPEND(survey->specimens, survey->count) =
                (struct specimen){.rank = rank,
                                  .pid = pid,
                                  .tid = threads.pids[i],
                                  .is_main = i == main,
                                  .is_descendant = is_descendant};
    }
}

void survey_clear(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++) {
        json_decref(survey->specimens[i].stack);
        json_decref(survey->specimens[i].fault_stack);
        free(survey->specimens[i].refusal);
    }
    free(survey->specimens);
    survey->specimens = NULL;
    survey->count = 0;
}

/* Code that is in no file lies elsewhere in each rank, so its address would keep equals apart. */
static json_t *encode_place(struct place place, bool keep_bare_address)
{
    if (!place.module)
        return keep_bare_address ? json_pack("{s:o}", "offset", json_address(place.offset))
                                 : json_object();
    return json_pack("{s:o, s:s?, s:o}", "module", json_text(place.module->path), "build_id",
                     place.module->build_id, "offset", json_address(place.offset));
}

static struct place place_of(struct space *space, const struct trace *trace, size_t depth)
{
    return space_locate(space, frame_address(&trace->frames[depth]));
}

/* The frame at DEPTH may be that of a function which the program's call jumped on to. */
static struct place mpi_entry(struct space *space, const struct trace *trace, size_t depth)
{
    if (depth + 1 < trace->count) {
        struct place entry =
            space_locate(space, call_target(space->pid, trace->frames[depth + 1].pc));
        if (entry.in_mpi)
            return entry;
    }
    return place_of(space, trace, depth);
}

/* Whether the MPI call that ends at DEPTH has asked the launcher to end the job. */
static bool is_aborting(struct space *space, const struct trace *trace, size_t depth)
{
    for (size_t i = 0; i <= depth; i++) {
        struct place place = place_of(space, trace, i);
        const char *name = place.in_mpi ? module_symbol_at(place.module, place.offset) : NULL;
        if (name && (strcasestr(name, "_abort") || strstr(name, "_global_exit") ||
                     strstr(name, "MPIR_Err_return")))
            return true;
    }
    return false;
}

static json_t *encode_stack(const struct specimen *specimen, struct space *space,
                            const struct trace *trace, const struct python_thread *python,
                            bool full, bool at_fault)
{
    json_t *stack = json_pack("{s:s}", "event", EVENT_STACK);
    json_t *frames = array_at(stack, "frames");
    size_t call = trace->count; /* the outermost frame in MPI */
    struct python_weaver weaver = {.thread = python, .trace = trace, .full = full};

    for (size_t i = 0; i < trace->count; i++)
        if (place_of(space, trace, i).in_mpi)
            call = i;
    size_t first = full || call == trace->count ? 0 : call;
    for (size_t i = first; i < trace->count; i++) {
        i = skip_middle(frames, i, first, trace->count);
        if (!python_weave(&weaver, frames, i, place_of(space, trace, i).module))
            continue;
        bool is_cut = i == call && !full;
        json_t *frame = encode_place(
            is_cut ? mpi_entry(space, trace, i) : place_of(space, trace, i), at_fault && i == 0);
        if (i == call)
            json_object_set_new(frame, is_cut ? "cut" : "mpi", json_true());
        json_array_append_new(frames, frame);
    }
    python_weave_rest(&weaver, frames);

    if (call < trace->count && tracer_process(specimen->pid) && is_aborting(space, trace, call))
        json_object_set_new(stack, "aborting", json_true());
    const struct process *traced = tracer_process(specimen->pid);
    if (traced && traced->rank && mpi_part_of(space, specimen->is_descendant) != PART_NONE)
        json_object_set_new(stack, "uses_mpi", json_true());
    if (!specimen->is_main) {
        AUTO_FREE char *name = proc_line(specimen->tid, "comm");
        json_object_set_new(stack, "thread", json_text(name));
    }
    if (specimen->is_descendant) {
        AUTO_FREE char *name = proc_line(specimen->pid, "comm");
        json_object_set_new(stack, "program", json_text(name));
    }
    if (is_wrapper(specimen->pid))
        json_object_set_new(stack, "wrapper", json_true());
    return stack;
}

static json_t *unwind_fault(const struct specimen *specimen, struct space *space,
                            const struct fault *fault)
{
    AUTO_TRACE struct trace trace =
        unwind(space, &(struct snapshot){.registers = fault->registers});
    AUTO_PYTHON struct python_thread python = {0};

    /* The innermost frame is off the stack if that overflowed. */
    python_thread_find(&python, space, specimen->tid, trace.frames[trace.count - 1].sp);
    python_thread_read(&python, trace.frames[0].sp);
    return encode_stack(specimen, space, &trace, &python, true, true);
}

json_t *stack_at_fault(const struct specimen *specimen, const struct fault *fault)
{
    struct space *space = space_read(specimen->tid);
    json_t *stack = space ? unwind_fault(specimen, space, fault) : NULL;

    space_destroy(space);
    return stack;
}

/* MPICH and its kin have their last words on the stack while they wait to be killed, and under srun
 * the code is to be had nowhere else. */
static void note_abort_code(json_t *stack, const struct snapshot *snapshot)
{
    static const char words[] = "application called MPI_Abort(";
    const char *found = flag_of(stack, "aborting") && snapshot->size
                            ? memmem(snapshot->bytes, snapshot->size, words, strlen(words))
                            : NULL;
    AUTO_FREE char *message =
        found ? xstrndup(found, snapshot->size - (size_t)(found - snapshot->bytes)) : NULL;
    const char *comma = message ? strchr(message, ',') : NULL;

    if (comma)
        json_object_set_new(stack, "code", json_integer(strtol(comma + 1, NULL, 10)));
}

static bool has_moved_since(const struct reading *reading)
{
    const struct thread *thread = tracer_thread(reading->tid);
    return !(thread && thread->stop) && !reading->snapshot.registers.partial;
}

static void examine(struct specimen *specimen, struct reading *reading, struct space *space,
                    struct stack_style style)
{
    AUTO_TRACE struct trace trace = unwind(space, &reading->snapshot);
    const struct thread *thread = tracer_thread(specimen->tid);
    bool in_handler = thread && fault_in_progress(thread, &reading->snapshot, &trace);

    /* The copy was not enough, so read it again, and keep it still this time. */
    if (has_moved_since(reading) && (trace.outgrew_copy || in_handler)) {
        reading->keep_stopped = true;
        tracer_read(reading, 1);
        if (!reading->taken)
            return;
        trace_clear(&trace);
        trace = unwind(space, &reading->snapshot);
        thread = tracer_thread(specimen->tid);
    }
    const struct fault *fault =
        thread ? fault_in_progress(thread, &reading->snapshot, &trace) : NULL;
    if (fault) {
        specimen->fault = *fault;
        specimen->fault.seen = reading->snapshot.time;
        specimen->fault_stack = unwind_fault(specimen, space, fault);
    }
    if (reading->keep_stopped)
        tracer_resume_thread(specimen->tid);
    specimen->stack = encode_stack(specimen, space, &trace, &reading->python, style.full, false);
    if (style.motion)
        motion_examine(specimen, space, reading, &trace);
    note_abort_code(specimen->stack, &reading->snapshot);
}

/* Python's frames are not on the stack, so they are read while the thread is stopped. That takes a
 * second stop, since only the first shows that the process has an interpreter. */
static bool needs_second_stop(struct reading *reading, struct space *space)
{
    uint64_t sp = reading->snapshot.registers.general[REGISTER_SP];

    if (reading->python.tid || !python_thread_find(&reading->python, space, reading->tid, sp))
        return false;
    if (has_moved_since(reading))
        return true;
    python_thread_read(&reading->python, sp);
    return false;
}

/* Returns how many of READINGS are to be taken again, and puts them and their SPECIMENS first. */
static size_t read_round(struct specimen **specimens, struct reading *readings, size_t count,
                         struct stack_style style)
{
    struct space *space = NULL;
    size_t again = 0;
    pid_t pid = 0;

    tracer_read(readings, count);
    for (size_t i = 0; i < count; i++) {
        if (readings[i].pid != pid) {
            space_destroy(space);
            space = NULL;
            pid = readings[i].pid;
        }
        if (readings[i].taken && (space || (space = space_read(readings[i].tid)))) {
            if (needs_second_stop(&readings[i], space)) {
                specimens[again] = specimens[i];
                readings[again++] = readings[i];
                continue;
            }
            examine(specimens[i], &readings[i], space, style);
        }
        if (readings[i].refusal)
            specimens[i]->refusal = xstrdup(readings[i].refusal);
        else if (readings[i].taken && !space && state_letter(readings[i].tid) != 'Z')
            specimens[i]->refusal =
                xstrdup("its memory cannot be read, as it has cleared PR_SET_DUMPABLE");
        reading_clear(&readings[i]);
    }
    space_destroy(space);
    return again;
}

static void read_batch(struct specimen *specimens, size_t count, struct stack_style style)
{
    AUTO_FREE struct reading *readings = xcalloc(count, sizeof *readings);
    AUTO_FREE struct specimen **unread = xcalloc(count, sizeof *unread);

    for (size_t i = 0; i < count; i++) {
        readings[i] = (struct reading){.pid = specimens[i].pid, .tid = specimens[i].tid};
        unread[i] = &specimens[i];
    }
    while (count)
        count = read_round(unread, readings, count, style);
}

void survey_read(struct survey *survey)
{
    for (size_t done = 0; done < survey->count; done += THREADS_AT_ONCE) {
        size_t left = survey->count - done;
        read_batch(survey->specimens + done, left < THREADS_AT_ONCE ? left : THREADS_AT_ONCE,
                   survey->style);
    }
}
