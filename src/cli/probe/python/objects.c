#include "cli/probe/python/objects.h"

#include <iconv.h>
#include <string.h>

#include "cli/probe/machine.h"
#include "cli/probe/python/lines.h"

enum {
    PAGE_BYTES = 4096,
    PAGE_COUNT = 61,
    STRING_LIMIT = 4096,        /* characters; the rest is left out */
    LINE_TABLE_LIMIT = 1 << 26, /* bytes */
    INSTRUCTION_BYTES = 2,
    REFERENCE_TAGS = 3 /* from 3.14, the low bits of a frame's references */
};

/* A thread stands still while its frames are read, and a page costs little more than a word. */
static uint64_t page_addresses[PAGE_COUNT];
static char pages[PAGE_COUNT][PAGE_BYTES];

struct heap heap_open(const struct interpreter *interpreter, pid_t pid)
{
    memset(page_addresses, 0xff, sizeof page_addresses);
    return (struct heap){.interpreter = interpreter, .pid = pid};
}

/* Leaves BUFFER as it is from where reading fails. */
static void copy_out(struct heap *heap, uint64_t address, void *buffer, size_t size)
{
    for (size_t done = 0, part; done < size && !heap->failed; done += part) {
        size_t within = (address + done) % PAGE_BYTES;
        uint64_t page = address + done - within;
        size_t slot = page / PAGE_BYTES % PAGE_COUNT;
        if (page_addresses[slot] != page &&
            memory_read(heap->pid, page, pages[slot], PAGE_BYTES) != PAGE_BYTES) {
            heap->failed = true;
            return;
        }
        page_addresses[slot] = page;
        part = size - done < PAGE_BYTES - within ? size - done : PAGE_BYTES - within;
        memcpy((char *)buffer + done, pages[slot] + within, part);
    }
}

static uint64_t number_at(struct heap *heap, uint64_t address, size_t size)
{
    uint64_t number = 0;

    copy_out(heap, address, &number, size);
    return number;
}

uint64_t heap_number(struct heap *heap, uint64_t object, enum python_member member, size_t size)
{
    return number_at(heap, object + heap->interpreter->offsets[member], size);
}

uint64_t heap_pointer(struct heap *heap, uint64_t object, enum python_member member)
{
    return heap_number(heap, object, member, sizeof(uint64_t));
}

static json_t *text_from_code_points(struct heap *heap, uint64_t data, size_t length, size_t width)
{
    AUTO_FREE uint32_t *points = xcalloc(length + 1, sizeof *points);
    AUTO_FREE char *text = xcalloc(length + 1, sizeof *points);
    char *in = (char *)points, *out = text;
    size_t in_left = length * sizeof *points, out_left = in_left;

    for (size_t i = 0; i < length; i++) {
        points[i] = (uint32_t)number_at(heap, data + i * width, width);
        if (points[i] >> 11 == 0x1b) /* a surrogate: a byte of a file name that is not UTF-8 */
            points[i] = '?';
    }
    iconv_t converter = iconv_open("UTF-8", "WCHAR_T");
    if ((intptr_t)converter == -1)
        return json_null();
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    return json_text(text);
}

static json_t *read_string(struct heap *heap, uint64_t string)
{
    const struct interpreter *python = heap->interpreter;
    int interned_bits = python->is_free_threaded && python->minor >= 14 ? 8 : 2;
    uint64_t state = heap_number(heap, string, STRING_STATE, 4) >> interned_bits;
    size_t width = state & 7, length = heap_pointer(heap, string, STRING_LENGTH);
    bool is_compact = state & 8, is_ascii = state & 16;
    uint64_t data = string + python->offsets[STRING_ASCII_DATA];

    if (!is_compact || !is_ascii)
        data += python->minor < 12 ? 24 : 16; /* the rest of a PyCompactUnicodeObject */
    if (!is_compact)
        data = number_at(heap, data, sizeof data);
    length = length < STRING_LIMIT ? length : STRING_LIMIT;
    if (!is_ascii)
        return text_from_code_points(heap, data, length, width);
    AUTO_FREE char *text = xcalloc(length + 1, 1);
    copy_out(heap, data, text, length);
    return json_text(text);
}

static int64_t instruction_index(struct heap *heap, uint64_t frame, uint64_t code)
{
    const struct interpreter *python = heap->interpreter;
    uint64_t first = code + python->offsets[CODE_INSTRUCTIONS];

    if (python->minor == 10)
        return (int32_t)heap_number(heap, frame, FRAME_INSTRUCTION, 4);
    if (python->offsets[CODE_COPIES]) { /* a count, and then a pointer to each */
        uint64_t copy = heap_number(heap, frame, FRAME_COPY, 4);
        first = number_at(heap, heap_pointer(heap, code, CODE_COPIES) + (1 + copy) * sizeof first,
                          sizeof first);
    }
    return (int64_t)(heap_pointer(heap, frame, FRAME_INSTRUCTION) - first) / INSTRUCTION_BYTES;
}

static int64_t read_line(struct heap *heap, uint64_t frame, uint64_t code)
{
    uint64_t lines = heap_pointer(heap, code, CODE_LINES);
    size_t size = heap_pointer(heap, lines, BYTES_SIZE);

    if (size > LINE_TABLE_LIMIT)
        return 0;
    AUTO_FREE uint8_t *bytes = xcalloc(size + 1, 1);
    copy_out(heap, lines + heap->interpreter->offsets[BYTES_DATA], bytes, size);
    struct line_table table = {bytes, size, (int32_t)heap_number(heap, code, CODE_FIRST_LINE, 4)};
    return python_line(table, heap->interpreter->minor, instruction_index(heap, frame, code));
}

json_t *heap_describe_frame(struct heap *heap, uint64_t frame)
{
    uint64_t code = heap_pointer(heap, frame, FRAME_CODE) & ~(uint64_t)REFERENCE_TAGS;

    heap->failed |= heap_pointer(heap, code, OBJECT_TYPE) != heap->interpreter->code_type;
    uint64_t name = heap_pointer(heap, code, CODE_NAME), file = heap_pointer(heap, code, CODE_FILE);
    int64_t line = read_line(heap, frame, code);

    /* From 3.13, a frame named __init__ in a file of that name checks what a constructor returns.
     */
    if (heap->failed || (name == file && line <= 0))
        return NULL;
    return json_pack("{s:o, s:o, s:o, s:s}", "function", read_string(heap, name), "file",
                     read_string(heap, file), "line", line > 0 ? json_integer(line) : json_null(),
                     "language", "python");
}
