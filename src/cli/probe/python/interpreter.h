/* Finding CPython in a process, and where its version keeps what a stack is made of. */
#ifndef CTI_PROBE_PYTHON_INTERPRETER_H
#define CTI_PROBE_PYTHON_INTERPRETER_H

#include "cli/probe/space.h"

/* Members of CPython's structures. */
enum python_member {
    RUNTIME_INTERPRETERS,
    INTERPRETER_NEXT,
    INTERPRETER_THREADS,
    THREAD_NEXT,
    THREAD_FRAME,  /* not in 3.11 and 3.12, which have it in the cframe */
    THREAD_ID,     /* from 3.13 */
    THREAD_CFRAME, /* until 3.12, as are the next two */
    CFRAME_PREVIOUS,
    CFRAME_FRAME,
    FRAME_PREVIOUS,
    FRAME_CODE,
    FRAME_INSTRUCTION, /* an index in 3.10, and then a pointer */
    FRAME_ENTRY,       /* is_entry in 3.11, and then the owner */
    FRAME_COPY,        /* which of CODE_COPIES it runs */
    CODE_FILE,
    CODE_NAME,
    CODE_LINES,
    CODE_FIRST_LINE,
    CODE_INSTRUCTIONS,
    CODE_COPIES, /* 0 unless threads have their own copies of the instructions */
    OBJECT_TYPE,
    BYTES_SIZE,
    BYTES_DATA,
    STRING_STATE,
    STRING_LENGTH,
    STRING_ASCII_DATA,
    PYTHON_MEMBER_COUNT
};

struct interpreter {
    const struct module *module; /* NULL if the process has none */
    int minor;                   /* 0 if it is older than 3.10 */
    bool is_known;               /* the rest is valid only if so */
    bool is_free_threaded;
    uint64_t runtime, code_type; /* addresses */
    uint64_t offsets[PYTHON_MEMBER_COUNT];
};

struct interpreter interpreter_find(struct space *space);

/* Whether PATH is CPython's own program or library, and not one that has CPython linked into it. */
bool is_named_python(const char *path);

#endif
