#include "cli/gdb/interpret.h"

#include <ctype.h>
#include <string.h>

#include "cli/gdb/mi.h"
#include "cli/gdb/show.h"
#include "cli/output.h"
#include "common/strv.h"

static const char spaces[] = " \t\r";

/* One line, taken apart. */
struct request {
    struct interpreter *interpreter;
    struct debugging *debugging;
    struct rangeset ranks;
    char *token;          /* of an MI command; otherwise empty */
    const char *text;     /* all that is for gdb */
    const char *command;  /* the same, after the token */
    const char *argument; /* and after the first word */
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, spaces);
}

static size_t word_length(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || text[length] == '-' || text[length] == '_')
        length++;
    return length;
}

/* Whether TEXT starts with one of NAMES. What follows a '|' in a name may be cut short. */
static bool is_one_of(const char *text, const char *names)
{
    AUTO_STRV char **list = strv_split(names, " ");
    size_t length = word_length(text);

    for (char **name = list; *name; name++) {
        size_t needed = strcspn(*name, "|");
        const char *optional = *name + needed + ((*name)[needed] != '\0');
        if (length >= needed && strncmp(text, *name, needed) == 0 &&
            strncmp(text + needed, optional, length - needed) == 0)
            return true;
    }
    return false;
}

/* A program gets a result for every command, and from every rank that it was meant for. */
static void give_result(const struct request *request, const struct rangeset *ranks,
                        const char *error)
{
    AUTO_FREE char *quoted = error ? mi_quote(error, strlen(error)) : NULL;
    AUTO_FREE char *record = error ? xformat("%s^error,msg=%s", request->token, quoted)
                                   : xformat("%s^done", request->token);

    if (request->debugging->records && ranks->count)
        show_answer(request->debugging, ranks, record);
}

static int refuse(const struct request *request)
{
    request->debugging->refused = true;
    if (request->debugging->records)
        give_result(request, request->ranks.count ? &request->ranks : &request->debugging->focus,
                    error_text());
    else
        complain_of_error();
    return -1;
}

static struct rangeset chosen_ranks(const struct debugging *debugging)
{
    struct rangeset chosen = {0};

    rangeset_unite(&chosen, &debugging->live);
    rangeset_unite(&chosen, &debugging->ended);
    rangeset_unite(&chosen, &debugging->detached);
    rangeset_unite(&chosen, &debugging->lost);
    return chosen;
}

/* Replaces RANKS, or on failure leaves them. */
static int select_ranks(const struct debugging *debugging, const char *text, struct rangeset *ranks)
{
    AUTO_RANGESET struct rangeset chosen = chosen_ranks(debugging), set = {0}, others = {0};

    if (strcmp(text, "all") == 0)
        rangeset_unite(&set, &chosen);
    else if (strcmp(text, "stopped") == 0)
        set = debugging_stopped(debugging);
    else if (rangeset_parse(&set, text) < 0)
        return failure("'%s' is not all, stopped, or a set of ranks such as 0-3,8", text);
    if (!set.count)
        return failure("no rank is stopped");

    rangeset_unite(&others, &set);
    rangeset_subtract(&others, &chosen);
    if (others.count) {
        AUTO_FREE char *ours = rangeset_format(&chosen);
        return failure("rank %u is not among those being debugged, %s", others.ranges[0].first,
                       ours);
    }
    rangeset_clear(ranks);
    rangeset_unite(ranks, &set);
    return 0;
}

static int do_ranks(struct request *request)
{
    const struct debugging *debugging = request->debugging;
    AUTO_RANGESET struct rangeset stopped = debugging_stopped(debugging);
    const struct {
        const struct rangeset *ranks;
        const char *state;
    } states[] = {{&stopped, debugging->held ? "held" : "stopped"},
                  {&debugging->running, "running"},
                  {&debugging->busy, "busy"},
                  {&debugging->ended, "ended"},
                  {&debugging->detached, "detached"},
                  {&debugging->lost, "lost"}};

    for (size_t i = 0; i < COUNT_OF(states); i++) {
        AUTO_FREE char *line =
            debugging->records ? xformat("%s^done,state=\"%s\"", request->token, states[i].state)
                               : xstrdup(states[i].state);
        if (states[i].ranks->count)
            show_answer(debugging, states[i].ranks, line);
    }
    return 0;
}

static int do_focus(struct request *request)
{
    struct debugging *debugging = request->debugging;

    if (*request->argument && select_ranks(debugging, request->argument, &debugging->focus) < 0)
        return -1;
    if (!*request->argument && !debugging->records)
        show_answer(debugging, &debugging->focus, "in focus");
    give_result(request, &debugging->focus, NULL);
    return 0;
}

static int do_interrupt(struct request *request)
{
    give_result(request, &request->ranks, NULL);
    debugging_interrupt(request->debugging, &request->ranks);
    return 0;
}

static int do_quit(struct request *request)
{
    AUTO_FREE char *record = xformat("%s^exit", request->token);

    if (request->debugging->records)
        show_answer(request->debugging, &request->ranks, record);
    request->debugging->quitting = true;
    return 0;
}

static void note_running(const struct debugging *debugging, const struct rangeset *ranks)
{
    AUTO_RANGESET struct rangeset running = ranks_common(ranks, &debugging->running);
    AUTO_RANGESET struct rangeset busy = ranks_common(ranks, &debugging->busy);

    if (running.count)
        show_answer(debugging, &running, "(still running; Ctrl-C or `interrupt` stops them)");
    if (busy.count)
        show_answer(debugging, &busy, "(gdb is still at work; Ctrl-C stops it)");
}

/* Ranks that run already are where `continue` would put them, so it waits for them too. */
static int send_to_gdbs(struct request *request, const char *text)
{
    struct debugging *debugging = request->debugging;
    AUTO_RANGESET struct rangeset stopped = debugging_stopped(debugging), passed = {0};
    AUTO_RANGESET struct rangeset live = ranks_common(&request->ranks, &debugging->live);
    bool continues = is_one_of(text, "c cont|inue fg");
    size_t length = strlen(text);
    bool in_background = !debugging->records && text[length - 1] == '&';
    AUTO_FREE char *command = xstrndup(text, length - in_background);

    if (!live.count)
        return failure("no rank in focus is left: see `ranks`");
    rangeset_intersect(&stopped, &live);
    rangeset_unite(&passed, &request->ranks);
    rangeset_subtract(&passed, &stopped);
    give_result(request, &passed, "the rank is not stopped under gdb");
    debugging->refused |= !stopped.count && !continues;

    debugging_send(debugging, &stopped, command);
    if (in_background || request->interpreter->asynchronous)
        debugging_await_gdbs(debugging, &stopped);
    else
        debugging_await(debugging, continues ? &live : &stopped);
    show_news(debugging, &debugging->live);
    if (!debugging->records && !in_background && !debugging->quitting)
        note_running(debugging, &live);
    return 0;
}

/* gdb would kill the rank, and start a process that is no part of the job. */
static int do_run(struct request *request)
{
    bool records = request->debugging->records;

    if (!request->debugging->held || *request->argument || records)
        return failure("a rank cannot be started again: use `%s`",
                       records ? "-exec-continue" : "continue");
    if (is_one_of(request->command, "start") && send_to_gdbs(request, "tbreak main") < 0)
        return -1;
    return send_to_gdbs(request, "continue");
}

static int do_attach(struct request *request)
{
    (void)request;
    return failure("each gdb stays with its own rank");
}

static int do_help(struct request *request)
{
    if (*request->argument || request->debugging->records)
        return send_to_gdbs(request, request->text);
    puts("Any gdb command goes to the stopped ranks in focus, and equal answers are shown once.\n"
         "  focus SET      Choose the ranks: such as 2 or 0-3,8, or all, or stopped\n"
         "  [SET] COMMAND  Give one command to other ranks\n"
         "  ranks          Say which ranks are stopped, running or gone\n"
         "  interrupt      Stop the ranks in focus; Ctrl-C stops them all\n"
         "  quit           End a job that was launched here, or leave any other running\n"
         "  help COMMAND   Ask gdb about one of its own, such as break, continue, next, print, bt");
    return 0;
}

static const struct {
    const char *names;
    int (*run)(struct request *request);
} own_commands[] = {
    {"foc|us -cti-focus", do_focus},
    {"ranks -cti-ranks", do_ranks},
    {"interr|upt -exec-interrupt", do_interrupt},
    {"q|uit exi|t -gdb-exit", do_quit},
    {"r|un start starti -exec-run", do_run},
    {"at|tach -target-attach", do_attach},
    {"h|elp", do_help},
};

static int dispatch(struct request *request, const char *line)
{
    const char *closer = *line == '[' ? strchr(line, ']') : NULL;
    AUTO_FREE char *set = closer ? xstrndup(line + 1, (size_t)(closer - line - 1)) : NULL;

    request->text = closer ? skip_spaces(closer + 1) : line;
    request->token = xstrndup(
        request->text, request->debugging->records ? strspn(request->text, "0123456789") : 0);
    request->command = request->text + strlen(request->token);
    request->argument = skip_spaces(request->command + word_length(request->command));
    rangeset_unite(&request->ranks, &request->debugging->focus);
    if (set && select_ranks(request->debugging, set, &request->ranks) < 0)
        return -1;
    if (!*request->command)
        return failure("a command must follow");

    for (size_t i = 0; i < COUNT_OF(own_commands); i++)
        if (is_one_of(request->command, own_commands[i].names))
            return own_commands[i].run(request);
    return send_to_gdbs(request, request->text);
}

static void execute(struct interpreter *interpreter, const char *line)
{
    struct request request = {.interpreter = interpreter, .debugging = interpreter->debugging};

    if (dispatch(&request, line) < 0)
        refuse(&request);
    show_news(request.debugging, &request.debugging->live);
    rangeset_clear(&request.ranks);
    free(request.token);
}

static const char *skip_set(const char *line)
{
    return *line == '[' && strchr(line, ']') ? skip_spaces(strchr(line, ']') + 1) : line;
}

/* Returns whether LINE belongs to a block, which it runs if that is complete. */
static bool gather_block(struct interpreter *interpreter, const char *line)
{
    const char *command = skip_set(skip_spaces(line));
    bool is_bare = !*skip_spaces(command + word_length(command));
    bool is_foreign = is_one_of(command, "doc|ument") ||
                      (is_bare && is_one_of(command, "py python gu guile expr|ession"));

    if (is_bare && is_one_of(command, "end") && interpreter->block) {
        interpreter->depth--;
        interpreter->verbatim = false;
    } else if (!interpreter->verbatim &&
               (is_foreign || is_one_of(command, "comm|ands define if while"))) {
        interpreter->depth++;
        interpreter->verbatim = is_foreign;
    } else if (!interpreter->block) {
        return false;
    }
    char *block = xformat("%s%s\n", interpreter->block ? interpreter->block : "", line);
    free(interpreter->block);
    interpreter->block = block;
    if (interpreter->depth == 0) {
        execute(interpreter, skip_spaces(block));
        interpreter_clear(interpreter);
    }
    return true;
}

void interpret(struct interpreter *interpreter, const char *line)
{
    size_t length = strlen(line);

    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    AUTO_FREE char *trimmed = xstrndup(line, length);
    const char *text = skip_spaces(trimmed);

    if (gather_block(interpreter, trimmed) || *text == '#')
        return;
    if (!*text && interpreter->last)
        execute(interpreter, interpreter->last);
    if (!*text)
        return;
    interpreter_clear(interpreter);
    if (interpreter->repeats && is_one_of(skip_set(text), "l li|st"))
        interpreter->last = xformat("%.*slist", (int)(skip_set(text) - text), text);
    else if (interpreter->repeats &&
             is_one_of(skip_set(text), "n next s step ni nexti si stepi c cont|inue fin|ish u "
                                       "unt|il up do down"))
        interpreter->last = xstrdup(text);
    execute(interpreter, text);
}

void interpreter_clear(struct interpreter *interpreter)
{
    free(interpreter->block);
    free(interpreter->last);
    interpreter->block = interpreter->last = NULL;
    interpreter->depth = 0;
    interpreter->verbatim = false;
}
