#include "daemon/gate/script.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "daemon/gate/programs.h"
#include "daemon/gate/tokens.h"

enum {
    DEPTH_LIMIT = 32,
    FUNCTION_LIMIT = 64,
    CALL_LIMIT = 256 /* so that no script takes long to read */
};

static const char LEADING[] = " if then else elif do while until time command eval ! { ";
static const char BUILTINS[] =
    " : [ [[ alias break cd continue declare disown echo end exit export false for foreach getopts "
    "hash jobs kill let limit local ml module popd printf pushd pwd read readonly return select "
    "set setenv shift shopt test times trap true type typeset ulimit umask unset unsetenv wait ";

struct function {
    struct token name;
    const char *body;
};

struct reading {
    struct script *script;
    size_t programs; /* how many have been met */
    size_t kept;     /* the endings of earlier branches, which a program does not replace */
    struct function functions[FUNCTION_LIMIT];
    size_t function_count, calls, call_depth;
};

/* A compound command, or the whole text. */
struct block {
    size_t kept;               /* outside it */
    size_t at_branch, at_list; /* the count of programs at the start of each */
    enum {
        UNPIPED,
        BY_NAME,
        BY_PATH
    } piped; /* the pipeline's program so far */
    bool after_pipe;
    bool idle, list_is_idle; /* it does not run in the ordinary course */
};

static bool is_expanded(struct token word)
{
    return token_has_any(token_unquoted(word), "$`*?[{~\\\"'");
}

static bool is_assignment(struct token word)
{
    size_t length = 0;

    while (length < word.length &&
           (isalnum((unsigned char)word.text[length]) || word.text[length] == '_'))
        length++;
    return length && length < word.length && strchr("=+[", word.text[length]) &&
           token_has_any(word, "=");
}

/* The last part of the path in WORD. */
static struct token name_in(struct token word, char name[NAME_MAX + 1])
{
    const char *slash = memrchr(word.text, '/', word.length);
    const char *start = slash ? slash + 1 : word.text;
    struct token last =
        token_unquoted((struct token){start, word.length - (size_t)(start - word.text), true});

    snprintf(name, NAME_MAX + 1, "%.*s", (int)last.length, last.text);
    return last;
}

/* Whether the command that starts with WORD and goes on at REST runs more than a utility. */
static bool runs_program(struct token word, struct lexer rest, bool sleep_counts)
{
    char path[PATH_MAX];

    if (token_among(word, BUILTINS) || *word.text == '(')
        return false;
    for (bool wrapped = false; word.is_word; word = token_next(&rest), wrapped = true) {
        struct token plain = token_unquoted(word);
        bool is_option = *word.text == '-' || isdigit((unsigned char)*word.text);

        snprintf(path, sizeof path, "%.*s", (int)plain.length, plain.text);
        if (!program_is_wrapper(path, "") && !token_equals(word, "exec") &&
            !(wrapped && (is_option || is_assignment(word))))
            return !program_is_utility(path) ||
                   (sleep_counts && strcmp(basename(path), "sleep") == 0);
    }
    return false;
}

static void note_program(struct reading *reading, struct block *block, struct token word)
{
    struct script *script = reading->script;
    bool by_path = token_has_any(word, "/$");

    /* What follows a program in a pipeline is a filter, unless only it is the user's own. */
    if (block->after_pipe && (block->piped == BY_PATH || (block->piped == BY_NAME && !by_path)))
        return;
    block->piped = by_path ? BY_PATH : BY_NAME;
    reading->programs++;
    script->count = reading->kept;
    if (script->count < SCRIPT_ENDINGS)
        script->endings[script->count++] = word.text;
}

static void skip_newlines(struct lexer *lexer)
{
    while (token_equals(token_peek(*lexer), "\n"))
        token_next(lexer);
}

/* Says whether WORD starts the definition of a function. Its body is then next. */
static bool note_function(struct reading *reading, struct token word, struct lexer *lexer)
{
    bool has_keyword = token_equals(word, "function");
    struct token name = has_keyword ? token_next(lexer) : word;
    struct lexer after = *lexer;

    if (token_equals(token_next(&after), "(") && token_equals(token_next(&after), ")"))
        *lexer = after;
    else if (!has_keyword)
        return false;
    skip_newlines(lexer);
    if (reading->function_count < FUNCTION_LIMIT)
        reading->functions[reading->function_count++] = (struct function){name, lexer->at};
    return true;
}

static const struct function *function_named(const struct reading *reading, struct token word)
{
    for (size_t i = reading->function_count; i-- > 0;) {
        const struct function *function = &reading->functions[i];
        if (function->name.length == word.length &&
            memcmp(function->name.text, word.text, word.length) == 0)
            return function;
    }
    return NULL;
}

static void read_commands(struct reading *reading, const char *text, bool only_one);

// NOLINTNEXTLINE(misc-no-recursion): to DEPTH_LIMIT
static void read_simple_command(struct reading *reading, struct block *block, struct token word,
                                struct lexer *lexer)
{
    const struct function *function = function_named(reading, word);
    bool runs = !block->idle && !block->list_is_idle;

    if (runs && function && reading->calls < CALL_LIMIT && reading->call_depth < DEPTH_LIMIT) {
        reading->calls++;
        reading->call_depth++;
        read_commands(reading, function->body, true);
        reading->call_depth--;
    } else if (runs && !function &&
               runs_program(word, *lexer, reading->script->count == reading->kept)) {
        note_program(reading, block, word);
    }
    /* Such a test has operators of its own. */
    if (token_equals(word, "[["))
        while (word.length && !token_equals(word, "]]"))
            word = token_next(lexer);
    while (token_peek(*lexer).is_word)
        token_next(lexer);
}

static void skip_case_pattern(struct lexer *lexer)
{
    while (!token_equals(token_peek(*lexer), "esac")) {
        struct token token = token_next(lexer);
        if (!token.length || token_equals(token, ")"))
            return;
    }
}

static void read_operator(struct reading *reading, struct block *block, struct token token,
                          struct lexer *lexer)
{
    block->after_pipe = token_equals(token, "|");
    if (!block->after_pipe)
        block->piped = UNPIPED;
    if (token_among(token, " | || && ")) {
        block->list_is_idle |= token_equals(token, "||") && reading->programs > block->at_list;
        skip_newlines(lexer);
    } else {
        block->list_is_idle = false;
        block->at_list = reading->programs;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): to DEPTH_LIMIT
static void read_commands(struct reading *reading, const char *text, bool only_one)
{
    struct block blocks[DEPTH_LIMIT] = {{.at_list = reading->programs}}, *block = blocks;
    struct lexer lexer = {.at = text};

    for (struct token token; (token = token_next(&lexer)).length;) {
        if (token_among(token, " if case do { ( ") && block < blocks + DEPTH_LIMIT - 1) {
            block[1] = (struct block){.kept = reading->kept,
                                      .at_branch = reading->programs,
                                      .at_list = reading->programs,
                                      .idle = block->idle || block->list_is_idle};
            block++;
        } else if (token_among(token, " else elif ;; ") && reading->programs > block->at_branch) {
            reading->kept = reading->script->count;
            block->at_branch = reading->programs;
        }

        if (token_among(token, " fi endif esac done } ) ")) {
            if (block > blocks)
                reading->kept = (block--)->kept;
            if (only_one && block == blocks)
                return;
        } else if (!token.is_word) {
            read_operator(reading, block, token, &lexer);
        } else if (!token_among(token, LEADING) && !token_equals(token, "case") &&
                   !is_assignment(token)) {
            if (note_function(reading, token, &lexer))
                block->list_is_idle = true;
            else
                read_simple_command(reading, block, token, &lexer);
        }
        if (token_among(token, " case ;; "))
            skip_case_pattern(&lexer);
    }
}

void script_read(struct script *script, const char *text)
{
    *script = (struct script){.text = text};
    read_commands(&(struct reading){.script = script}, text, false);
}

/* Whether COMMAND has each of the words at REST that stands for itself, and others only where one
 * does not. */
static bool has_arguments(char *const *command, struct lexer rest, bool more_may_come)
{
    for (struct token word; (word = token_next(&rest)).is_word;) {
        if (is_expanded(word)) {
            more_may_come = true;
            continue;
        }
        while (more_may_come && *command && !token_equals(token_unquoted(word), *command))
            command++;
        if (!*command || !token_equals(token_unquoted(word), *command++))
            return false;
    }
    return more_may_come || !*command;
}

/* Whether TEXT has NAME where a command starts, in a substitution too. */
static bool spells_out(const char *text, const char *name)
{
    for (const char *at = text; *name && (at = strstr(at, name)); at++) {
        const char *end = at, *start;

        if (!strchr(" \t\r\n;&|<>)`\"'", at[strlen(name)]))
            continue;
        while (at > text && at[-1] == '/' && end > text && !strchr(" \t\n;&|(`=", end[-1]))
            end--;
        bool stands_apart = end > text && strchr(" \t", end[-1]);
        while (end > text && strchr(" \t", end[-1]))
            end--;
        for (start = end; start > text && !strchr(" \t\n;&|(`", start[-1]);)
            start--;
        struct token before = {start, (size_t)(end - start), true};
        if (!before.length ||
            (stands_apart && (token_among(before, LEADING) ||
                              (is_assignment(before) && !token_has_any(before, "\"'")))))
            return true;
    }
    return false;
}

static bool is_among(const char *word, char *const *list)
{
    while (*list && strcmp(*list, word) != 0)
        list++;
    return *list;
}

static bool matches(const struct script *script, const char *ending, char *const *command,
                    char *const *arguments)
{
    struct lexer rest = {.at = ending};
    char name[NAME_MAX + 1];
    const char *own = basename(command[0]);

    if (!is_expanded(name_in(token_next(&rest), name))) {
        /* `time` is a program to some shells. */
        for (char *const *word = command; *word; word++)
            if (strcmp(basename(*word), name) == 0 && has_arguments(word + 1, rest, false))
                return word == command || program_is_wrapper(own, "");
        return false;
    }
    if (!has_arguments(command, rest, true))
        return false;
    const char *variable = name + strspn(name, "${");
    if (*name == '$' && *variable && strchr("@*0123456789", *variable))
        return is_among(command[0], arguments);
    /* What another variable holds cannot be seen, but is none of the script's other commands. */
    return !program_is_utility(command[0]) && !program_is_shell(own) &&
           !spells_out(script->text, own);
}

bool script_ends_with(const struct script *script, char *const *command, char *const *arguments)
{
    for (size_t i = 0; i < script->count; i++)
        if (matches(script, script->endings[i], command, arguments))
            return true;
    return false;
}
