#include "cli/gdb/node/transcript.h"

#include <string.h>

#include "common/clock.h"
#include "common/strv.h"
#include "cti.h"

enum {
    TRANSCRIPT_LIMIT = CTI_MESSAGE_LIMIT / 2
};

static void append(struct transcript *transcript, const char *text, size_t size)
{
    static const char note[] = "cti: output beyond 8 MiB is left out\n";

    for (; size && !transcript->text.size && *text == '\n'; size--)
        text++;
    if (!transcript->text.size)
        transcript->since = now();
    if (transcript->cut)
        return;
    if (transcript->text.size + size <= TRANSCRIPT_LIMIT) {
        size_t start = transcript->text.size;
        put_raw(&transcript->text, text, size);
        for (size_t i = start; i < transcript->text.size; i++)
            transcript->text.data[i] = transcript->text.data[i] ? transcript->text.data[i] : '?';
        return;
    }
    AUTO_FREE char *quoted = mi_quote(note, strlen(note));
    AUTO_FREE char *line = transcript->records ? xformat("&%s\n", quoted) : xformat("\n%s", note);
    put_raw(&transcript->text, line, strlen(line));
    transcript->cut = true;
}

static void add_console_text(struct transcript *transcript, const char *text, size_t size)
{
    AUTO_FREE char *quoted = transcript->records ? mi_quote(text, size) : NULL;
    AUTO_FREE char *line = quoted ? xformat("~%s\n", quoted) : NULL;

    append(transcript, line ? line : text, line ? strlen(line) : size);
}

void transcript_say(struct transcript *transcript, const char *text)
{
    add_console_text(transcript, text, strlen(text));
}

/* gdb logs most errors before it gives them as the result. */
static void add_error(struct transcript *transcript, const char *message)
{
    AUTO_FREE char *line = xformat("%s\n", message);
    const struct writer *text = &transcript->text;
    size_t size = strlen(line);

    if (text->size < size || memcmp(text->data + text->size - size, line, size) != 0)
        append(transcript, line, size);
}

/* Ranks that were running already would not say the first, nor those that load no thread library
 * the others. */
static bool is_chatter(const char *text)
{
    static const char *const starts[] = {"Continuing.\n", "[Thread debugging using ",
                                         "Using host libthread_db "};

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (starts_with(text, starts[i]))
            return true;
    return false;
}

void transcript_add(struct transcript *transcript, const struct mi_record *record, const char *line,
                    size_t size)
{
    const char *message = mi_text(&record->value, "msg");

    if (record->kind == MI_PROMPT)
        return;
    if (!record->kind) /* from a program that gdb ran */
        add_console_text(transcript, line, size);
    else if (transcript->records)
        append(transcript, line, size);
    else if (record->value.text && !is_chatter(record->value.text))
        append(transcript, record->value.text, record->value.count);
    else if (message && mi_is(record, MI_RESULT, "error"))
        add_error(transcript, message);
}

/* The size of the whole lines within the first SIZE bytes. */
static size_t whole_lines(const struct writer *text, size_t size)
{
    const char *last = size ? memrchr(text->data, '\n', size) : NULL;

    return last ? (size_t)(last + 1 - text->data) : 0;
}

void transcript_retract(struct transcript *transcript, const char *words)
{
    struct writer *text = &transcript->text;

    for (size_t end = text->size, start; end > 0; end = start) {
        start = whole_lines(text, end - 1);
        if (memmem(text->data + start, end - start, words, strlen(words))) {
            text->size = start;
            return;
        }
    }
}

bool transcript_has_news(const struct transcript *transcript)
{
    return transcript->text.size && memchr(transcript->text.data, '\n', transcript->text.size);
}

char *transcript_take(struct transcript *transcript, bool all)
{
    struct writer *text = &transcript->text;
    size_t size = all ? text->size : whole_lines(text, text->size);
    char *taken = xstrndup(size ? text->data : "", size);

    if (size)
        memmove(text->data, text->data + size, text->size - size);
    text->size -= size;
    transcript->cut = false;
    transcript->since = now();
    return taken;
}
