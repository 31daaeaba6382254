#include "cli/gdb/prompt.h"

#include <histedit.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#include "cli/gdb/show.h"
#include "common/clock.h"

enum {
    HISTORY_LINES = 1000
};

/* News is printed once no more of it has come for the first time, or after the second at most. */
static const double lull_seconds = 0.1, longest_seconds = 1;

enum event {
    EVENT_INPUT,
    EVENT_NEWS,
    EVENT_SIGNAL
};

static enum event await_event(struct debugging *debugging)
{
    while (!debugging->interrupted && !debugging->quitting) {
        double show_at = earlier(fmax(debugging->changed_at, debugging->news_at) + lull_seconds,
                                 debugging->news_at + longest_seconds);
        bool has_news = debugging_has_news(debugging);
        if (has_news && now() >= show_at)
            return EVENT_NEWS;
        if (debugging_listen(debugging, STDIN_FILENO, has_news ? show_at : NEVER))
            return EVENT_INPUT;
    }
    return EVENT_SIGNAL;
}

static void stop_all(struct interpreter *interpreter)
{
    struct debugging *debugging = interpreter->debugging;

    interpreter_clear(interpreter);
    show_interrupt(debugging);
    debugging_interrupt(debugging, &debugging->live);
    show_news(debugging, &debugging->live);
}

static void say_ready(const struct interpreter *interpreter)
{
    if (interpreter->debugging->records && !interpreter->debugging->quitting)
        puts("(cti)");
    fflush(stdout);
}

void prompt_plainly(struct interpreter *interpreter)
{
    struct debugging *debugging = interpreter->debugging;
    AUTO_WRITER struct writer line = {0};
    char bytes[4096];

    say_ready(interpreter);
    for (bool ended = false; !ended && !debugging->quitting;) {
        enum event event = await_event(debugging);
        if (event == EVENT_NEWS)
            show_news(debugging, &debugging->live);
        if (event == EVENT_SIGNAL && !debugging->quitting)
            stop_all(interpreter);
        if (event != EVENT_INPUT)
            continue;
        ssize_t size = read(STDIN_FILENO, bytes, sizeof bytes);
        if ((ended = size <= 0)) {
            bytes[0] = '\n';
            size = line.size > 0;
        }
        for (ssize_t i = 0; i < size && !debugging->quitting; i++) {
            put_raw(&line, bytes[i] == '\n' ? "" : &bytes[i], 1);
            if (bytes[i] != '\n')
                continue;
            interpret(interpreter, line.data);
            say_ready(interpreter);
            line.size = 0;
        }
    }
}

static struct interpreter *interpreter_of(EditLine *editor)
{
    void *interpreter;

    el_get(editor, EL_CLIENTDATA, &interpreter);
    return interpreter;
}

static char *prompt_text(EditLine *editor)
{
    static char text[48];
    const struct interpreter *interpreter = interpreter_of(editor);
    const struct rangeset *focus = &interpreter->debugging->focus;
    AUTO_FREE char *set = rangeset_format(focus);

    if (interpreter->block)
        strcpy(text, "> ");
    else if (snprintf(text, sizeof text, "(cti %s) ", set) >= (int)sizeof text)
        snprintf(text, sizeof text, "(cti %zu ranks) ", rangeset_size(focus));
    return text;
}

/* libedit's source of characters: 1 for one, 0 for the end and -1 to give up the line. */
static int read_character(EditLine *editor, wchar_t *character)
{
    struct debugging *debugging = interpreter_of(editor)->debugging;
    mbstate_t state = {0};

    for (enum event event; (event = await_event(debugging)) != EVENT_SIGNAL;) {
        char byte;
        if (event == EVENT_NEWS) {
            fputs("\r\033[K", stdout);
            show_news(debugging, &debugging->live);
            el_set(editor, EL_REFRESH);
            continue;
        }
        if (read(STDIN_FILENO, &byte, 1) != 1)
            return 0;
        size_t result = mbrtowc(character, &byte, 1, &state);
        if (result <= 1)
            return 1;
        if (result == (size_t)-1)
            state = (mbstate_t){0};
    }
    return -1;
}

void prompt_with_editing(struct interpreter *interpreter)
{
    struct debugging *debugging = interpreter->debugging;
    HistEvent event;
    int size;

    setlocale(LC_CTYPE, "");
    History *past = history_init();
    EditLine *editor = el_init("cti", stdin, stdout, stderr);
    history(past, &event, H_SETSIZE, HISTORY_LINES);
    history(past, &event, H_SETUNIQUE, 1);
    el_set(editor, EL_CLIENTDATA, interpreter);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_HIST, history, past);
    el_set(editor, EL_PROMPT, prompt_text);
    el_set(editor, EL_GETCFN, read_character);
    el_set(editor, EL_SIGNAL, 1); /* for Ctrl-Z and resizing; those that we block never get there */
    el_set(editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_source(editor, NULL);

    interpreter->repeats = true;
    while (!debugging->quitting) {
        const char *line = el_gets(editor, &size);
        if (debugging->interrupted) {
            stop_all(interpreter);
        } else if (!line || debugging->quitting) {
            puts("");
            break;
        } else {
            if (line[strspn(line, " \t\n")])
                history(past, &event, H_ENTER, line);
            interpret(interpreter, line);
        }
    }
    el_end(editor);
    history_end(past);
}
