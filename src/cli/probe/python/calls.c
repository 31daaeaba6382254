#include "cli/probe/python/calls.h"

#include <string.h>

#include "cli/probe/gap.h"
#include "cli/probe/python/objects.h"
#include "common/proc.h"

enum {
    LIST_LIMIT = 1 << 16,  /* thread states, in case a damaged list leads round in a circle */
    FRAME_LIMIT = 1 << 18, /* likewise */
    STATE_BYTES = 512,     /* the cframe of an idle thread is within its state */
    OWNED_BY_C = 3         /* this and higher owners mark frames that run no Python code */
};

static void forget_calls(struct python_thread *thread)
{
    while (thread->count)
        json_decref(thread->calls[--thread->count].frame);
    free(thread->calls);
    thread->calls = NULL;
}

void python_thread_clear(struct python_thread *thread)
{
    forget_calls(thread);
    *thread = (struct python_thread){0};
}

bool python_thread_find(struct python_thread *thread, struct space *space, pid_t tid,
                        uint64_t in_stack)
{
    python_thread_clear(thread);
    thread->interpreter = interpreter_find(space);
    if (!thread->interpreter.is_known)
        return false;
    const struct mapping *stack = space_mapping_at(space, in_stack);
    thread->tid = tid;
    thread->own_tid = thread->interpreter.offsets[THREAD_ID] ? proc_inner_pid(tid) : 0;
    thread->stack_end = stack ? stack->end : 0;
    return true;
}

/* Until 3.12 a thread state's id may be absent, or stale after a fork, but its cframe tells. */
static bool is_own_state(const struct python_thread *thread, struct heap *heap, uint64_t state,
                         uint64_t sp)
{
    if (thread->own_tid)
        return heap_pointer(heap, state, THREAD_ID) == (uint64_t)thread->own_tid;
    uint64_t cframe = heap_pointer(heap, state, THREAD_CFRAME);
    return cframe >= sp && cframe < thread->stack_end && cframe - state > STATE_BYTES;
}

static void read_frames(struct python_thread *thread, struct heap *heap, uint64_t state)
{
    int minor = thread->interpreter.minor;
    uint64_t cframe = minor <= 12 ? heap_pointer(heap, state, THREAD_CFRAME) : 0;
    uint64_t frame = thread->interpreter.offsets[THREAD_FRAME]
                         ? heap_pointer(heap, state, THREAD_FRAME)
                         : heap_pointer(heap, cframe, CFRAME_FRAME);
    size_t anchored = thread->count;

    for (size_t seen = 0; frame && !heap->failed && seen < FRAME_LIMIT; seen++) {
        uint64_t entry = minor == 10 ? 1 : heap_number(heap, frame, FRAME_ENTRY, 1);
        bool is_marker = minor >= 12 && entry >= OWNED_BY_C;
        json_t *described = is_marker ? NULL : heap_describe_frame(heap, frame);
        if (described)
            *APPEND(thread->calls, thread->count) =
                (struct python_call){UINT64_MAX, described, frame};
        if (is_marker || (minor < 12 && entry)) {
            while (anchored < thread->count)
                thread->calls[anchored++].anchor = is_marker ? frame : cframe;
            if (!is_marker && cframe)
                cframe = heap_pointer(heap, cframe, CFRAME_PREVIOUS);
        }
        frame = heap_pointer(heap, frame, FRAME_PREVIOUS);
    }
    thread->is_damaged |= frame || heap->failed;
}

/* Subinterpreters give a thread several states, whose runs of the loop may alternate. */
static void merge_calls(struct python_thread *thread, size_t first_new)
{
    struct python_call *calls = thread->calls;

    for (size_t i = first_new, at = 0; i < thread->count; i++) {
        struct python_call call = calls[i];
        while (at < i && calls[at].anchor <= call.anchor)
            at++;
        memmove(calls + at + 1, calls + at, (i - at) * sizeof *calls);
        calls[at++] = call;
    }
}

void python_thread_read(struct python_thread *thread, uint64_t sp)
{
    if (!thread->interpreter.is_known)
        return;
    struct heap heap = heap_open(&thread->interpreter, thread->tid);
    uint64_t interpreter = heap_pointer(&heap, thread->interpreter.runtime, RUNTIME_INTERPRETERS);
    size_t seen = 0;

    forget_calls(thread);
    thread->is_damaged = false;
    for (; interpreter && seen++ < LIST_LIMIT;
         interpreter = heap_pointer(&heap, interpreter, INTERPRETER_NEXT)) {
        uint64_t state = heap_pointer(&heap, interpreter, INTERPRETER_THREADS);
        while (state && seen++ < LIST_LIMIT && !is_own_state(thread, &heap, state, sp))
            state = heap_pointer(&heap, state, THREAD_NEXT);
        size_t before = thread->count;
        if (state && seen <= LIST_LIMIT)
            read_frames(thread, &heap, state);
        merge_calls(thread, before);
    }
    thread->is_damaged |= !thread->count && (heap.failed || seen > LIST_LIMIT);
}

/* Adds the calls whose anchors are not above END. */
static void add_calls(struct python_weaver *weaver, json_t *frames, uint64_t end)
{
    const struct python_thread *thread = weaver->thread;
    size_t first = weaver->next;

    while (weaver->next < thread->count && thread->calls[weaver->next].anchor <= end)
        weaver->next++;
    for (size_t i = first; i < weaver->next; i++) {
        i = skip_middle(frames, i, first, weaver->next);
        json_array_append(frames, thread->calls[i].frame);
    }
}

static json_t *note_unread(const struct interpreter *interpreter)
{
    AUTO_FREE char *note =
        interpreter->is_known ? xstrdup("[Python frames could not all be read]")
        : interpreter->minor
            ? xformat("[no Python frames: this Python 3.%d is unknown to cti]", interpreter->minor)
            : xstrdup("[no Python frames: this Python is older than 3.10]");

    return json_pack("{s:b, s:s}", "gap", true, "note", note);
}

bool python_weave(struct python_weaver *weaver, json_t *frames, size_t depth,
                  const struct module *module)
{
    const struct python_thread *thread = weaver->thread;
    const struct frame *native = &weaver->trace->frames[depth];
    bool is_whole = thread->interpreter.is_known && !thread->is_damaged;
    bool is_shown =
        weaver->full || !is_whole || !thread->count || !module || !is_named_python(module->path);

    if (!module || module != thread->interpreter.module)
        return is_shown;
    /* A signal's handler may have a stack of its own, anywhere. */
    if (native->sp < thread->stack_end && depth + 1 < weaver->trace->count) {
        while (weaver->next < thread->count && thread->calls[weaver->next].anchor < native->sp)
            weaver->next++;
        add_calls(weaver, frames, native[1].sp - 1);
    }
    /* The innermost frame is kept for what the thread is doing. */
    if (!is_whole && !weaver->has_noted && depth > 0) {
        json_array_append_new(frames, note_unread(&thread->interpreter));
        weaver->has_noted = true;
    }
    return is_shown;
}

void python_weave_rest(struct python_weaver *weaver, json_t *frames)
{
    add_calls(weaver, frames, UINT64_MAX);
}
