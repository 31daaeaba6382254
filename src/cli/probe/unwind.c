#include "cli/probe/unwind.h"

#include <string.h>

#include "common/clock.h"
#include "common/mark.h"

enum {
    RED_ZONE = 128, /* below the stack pointer, where a leaf function may save registers */
    COPY_SIZE = 128 << 10,
    CHUNK_SIZE = 4096,
    FRAME_COUNT_LIMIT = 1 << 20 /* in case a damaged stack leads round in a circle */
};

/* libdw is given its argument once for each space, and there is one unwinding at a time. */
static struct unwinding {
    struct space *space;
    const struct snapshot *snapshot;
    struct registers registers;
    struct trace trace;
    bool skip_first;
    uint64_t context; /* of the signal frame that unwinding has stopped at */
    uint64_t chunk_start;
    size_t chunk_size;
    char chunk[CHUNK_SIZE + sizeof(Dwarf_Word)];
} current;

void snapshot_copy(struct snapshot *snapshot, pid_t tid, const struct registers *registers)
{
    snapshot_clear(snapshot);
    snapshot->time = now();
    snapshot->registers = *registers;
    snapshot->start = registers->general[REGISTER_SP] - RED_ZONE;
    snapshot->bytes = xrealloc(NULL, COPY_SIZE, 1);
    snapshot->size = memory_read(tid, snapshot->start, snapshot->bytes, COPY_SIZE);
}

int snapshot_take(struct snapshot *snapshot, pid_t tid)
{
    struct registers registers;

    if (registers_read(tid, &registers) < 0)
        return -1;
    snapshot_copy(snapshot, tid, &registers);
    return 0;
}

void snapshot_clear(struct snapshot *snapshot)
{
    free(snapshot->bytes);
    *snapshot = (struct snapshot){0};
}

uint64_t frame_address(const struct frame *frame)
{
    return frame->pc - (frame->interrupted ? 0 : 1);
}

static bool word_from(const char *bytes, uint64_t start, size_t size, Dwarf_Addr address,
                      Dwarf_Word *word)
{
    if (size < sizeof *word || address < start || address - start > size - sizeof *word)
        return false;
    memcpy(word, bytes + (address - start), sizeof *word);
    return true;
}

static bool read_word(Dwarf_Addr address, Dwarf_Word *word)
{
    const struct snapshot *copy = current.snapshot;

    if (word_from(copy->bytes, copy->start, copy->size, address, word) ||
        word_from(current.chunk, current.chunk_start, current.chunk_size, address, word))
        return true;
    current.chunk_start = address & -(uint64_t)CHUNK_SIZE;
    current.chunk_size =
        memory_read(current.space->pid, current.chunk_start, current.chunk, sizeof current.chunk);
    current.trace.outgrew_copy |= current.chunk_size > 0;
    return word_from(current.chunk, current.chunk_start, current.chunk_size, address, word);
}

/* libdw does not say which of the words is a return address, and the others are of little use. */
static bool give_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *unused)
{
    (void)dwfl, (void)unused;
    if (!read_word(address, word))
        return false;
    *word = strip_signature(*word);
    return true;
}

static pid_t only_thread(Dwfl *dwfl, void *unused, void **cursor)
{
    (void)dwfl, (void)unused;
    if (*cursor)
        return 0;
    *cursor = &current;
    return current.space->pid;
}

static bool give_registers(Dwfl_Thread *thread, void *unused)
{
    const struct registers *known = &current.registers;
    int first = known->partial ? REGISTER_SP : 0;

    (void)unused;
    dwfl_thread_state_register_pc(thread, known->pc);
#ifdef __x86_64__
    /* To DWARF it is also the register after the general ones, and the rule for a PLT reads that.
     */
    dwfl_thread_state_registers(thread, REGISTER_COUNT, 1, &known->pc);
#endif
    return dwfl_thread_state_registers(thread, first, known->partial ? 1 : REGISTER_COUNT,
                                       known->general + first);
}

static void add_frame(uint64_t pc, uint64_t sp, bool interrupted)
{
    *APPEND(current.trace.frames, current.trace.count) = (struct frame){pc, sp, interrupted, 0};
}

static int take_frame(Dwfl_Frame *state, void *unused)
{
    Dwarf_Addr pc, sp = 0;
    bool interrupted;

    (void)unused;
    if (!dwfl_frame_pc(state, &pc, &interrupted))
        return DWARF_CB_ABORT;
    if (current.skip_first) {
        current.skip_first = false;
        return DWARF_CB_OK;
    }
    if (!interrupted && !space_is_code(current.space, pc - 1))
        return DWARF_CB_ABORT;
    dwfl_frame_reg(state, REGISTER_SP, &sp);
    current.context = bare_signal_context(current.space->pid, pc, sp);
    add_frame(pc, sp, interrupted || current.context);
    uint64_t *mark = &current.trace.frames[current.trace.count - 1].saved_mark;
    for (unsigned i = 0; i < REGISTER_COUNT; i++) {
        Dwarf_Word value;
        if (REGISTERS_SAVED >> i & 1 && dwfl_frame_reg(state, i, &value) == 0)
            *mark = mark_with(*mark, value);
    }
    return current.trace.count < FRAME_COUNT_LIMIT && !current.context ? DWARF_CB_OK
                                                                       : DWARF_CB_ABORT;
}

/* From current.registers, up to the end or to a signal frame that libdw cannot pass. */
static void unwind_part(void)
{
    static const Dwfl_Thread_Callbacks callbacks = {.next_thread = only_thread,
                                                    .memory_read = give_word,
                                                    .set_initial_registers = give_registers};
    struct registers *registers = &current.registers;
    struct space *space = current.space;

    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers->general[i] = strip_signature(registers->general[i]);
    add_frame(registers->pc, registers->general[REGISTER_SP], true);
    current.context =
        bare_signal_context(space->pid, registers->pc, registers->general[REGISTER_SP]);
    if (current.context)
        return;
    if (!space_is_code(space, registers->pc) || is_in_bare_stub(space->pid, registers->pc)) {
        if (registers_leave_call(space->pid, registers) < 0 || !space_is_code(space, registers->pc))
            return;
        add_frame(registers->pc--, registers->general[REGISTER_SP], false);
    }
    current.skip_first = true;
    if (dwfl_pid(space->dwfl) > 0 ||
        dwfl_attach_state(space->dwfl, NULL, space->pid, &callbacks, NULL))
        dwfl_getthread_frames(space->dwfl, space->pid, take_frame, NULL);
}

static bool enter_context(void)
{
    struct registers *registers = &current.registers;

    registers->partial = false;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        if (!read_word(current.context + i * sizeof(Dwarf_Word), &registers->general[i]))
            return false;
    return read_word(current.context + sizeof registers->general, &registers->pc);
}

struct trace unwind(struct space *space, const struct snapshot *snapshot)
{
    current =
        (struct unwinding){.space = space, .snapshot = snapshot, .registers = snapshot->registers};
    do
        unwind_part();
    while (current.context && current.trace.count < FRAME_COUNT_LIMIT && enter_context());
    return current.trace;
}

void trace_clear(struct trace *trace)
{
    free(trace->frames);
    *trace = (struct trace){0};
}
