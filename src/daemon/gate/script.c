#include "daemon/gate/script.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/gate/programs.h"
#include "daemon/gate/tokens.h"

enum {
    DEPTH_LIMIT = 32,
    FUNCTION_LIMIT = 64,
    CALL_LIMIT = 256 /* so that no script takes long to read */
};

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
    size_t kept;     /* the first endings, which a program that may not run does not replace */
    bool exits[SCRIPT_ENDINGS]; /* nor does any replace one that the script exits after */
    bool has_mpi;
    struct function functions[FUNCTION_LIMIT];
    size_t function_count, calls, call_depth;
};

/* A compound command, or the whole text. */
struct block {
    size_t kept, kept_in_list; /* outside it, and as the present list found that */
    size_t first;              /* where the endings of its branches start */
    size_t at_branch, at_list; /* the count of programs at the start of each */
    size_t full_branches;      /* those with a program */
    bool branches;
    enum {
        UNPIPED,
        BY_NAME,
        BY_PATH
    } piped; /* the pipeline's program so far */
    bool after_pipe, after_test;
    bool idle, list_is_idle; /* it does not run in the ordinary course */
};

/* Such as -c, 5, KILL and $$. */
static bool is_wrappers_own(struct token word)
{
    return *word.text == '-' || isdigit((unsigned char)*word.text) || token_is_assignment(word) ||
           token_equals(word, "$$") ||
           strspn(word.text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == word.length;
}

/* Finds what the command that starts with WORD and goes on at REST runs, behind any wrappers. */
static bool find_program(struct token word, struct lexer rest, char path[PATH_MAX])
{
    if (token_among(word, BUILTINS) || strchr("(-", *word.text))
        return false;
    for (bool wrapped = false; word.is_word; word = token_next(&rest), wrapped = true) {
        struct token plain = token_unquoted(word);

        snprintf(path, PATH_MAX, "%.*s", (int)plain.length, plain.text);
        /* A simple command for `sh -c`. */
        if (wrapped && !token_has_any(plain, ";&|\n"))
            path[strcspn(path, " ")] = 0;
        if (!program_is_wrapper(path, "") && !token_equals(word, "exec") &&
            !(wrapped && is_wrappers_own(word)))
            return true;
    }
    return false;
}

static void drop_endings(struct reading *reading, size_t from, size_t to)
{
    struct script *script = reading->script;
    size_t count = from < script->count ? from : script->count;

    for (size_t i = count; i < script->count; i++) {
        if (i < to && !reading->exits[i])
            continue;
        reading->exits[count] = reading->exits[i];
        script->endings[count++] = script->endings[i];
    }
    script->count = count;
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
    drop_endings(reading, reading->kept, script->count);
    if (script->count < SCRIPT_ENDINGS) {
        reading->exits[script->count] = false;
        script->endings[script->count++] = word.text;
    }
}

static void note_command(struct reading *reading, struct block *block, struct token word,
                         struct lexer rest)
{
    char name[PATH_MAX], path[PATH_MAX];

    if (token_equals(word, "exit") && block->branches)
        for (size_t i = reading->kept; i < reading->script->count; i++)
            reading->exits[i] = true;
    if (!find_program(word, rest, name))
        return;
    if (program_is_utility(name)) {
        if (!reading->script->count && strcmp(basename(name), "sleep") == 0)
            note_program(reading, block, word);
        return;
    }
    if (!reading->has_mpi && reading->programs < CALL_LIMIT)
        reading->has_mpi = program_find(name, getenv("PATH"), path) && program_links_parallel(path);
    note_program(reading, block, word);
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
    } else if (runs && !function) {
        note_command(reading, block, word, *lexer);
    }
    block->after_test = token_among(word, " [ [[ test ") || *word.text == '(';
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
        if (block->after_test)
            reading->kept = reading->script->count;
        skip_newlines(lexer);
    } else {
        reading->kept = block->kept_in_list;
        block->list_is_idle = false;
        block->at_list = reading->programs;
    }
}

static struct block open_block(const struct reading *reading, bool idle)
{
    return (struct block){.kept = reading->kept,
                          .kept_in_list = reading->kept,
                          .at_list = reading->programs,
                          .idle = idle};
}

/* Ends a branch, if one has begun, and begins the next. */
static void turn_branch(struct reading *reading, struct block *block)
{
    if (!block->branches)
        block->first = reading->script->count;
    else if (reading->programs > block->at_branch)
        block->full_branches++;
    block->branches = true;
    block->at_branch = reading->programs;
    block->kept_in_list = reading->kept = reading->script->count;
}

/* One branch with a program is mostly an afterthought. Several are the script's choice of program.
 */
static void close_block(struct reading *reading, struct block *block)
{
    if (block->branches)
        turn_branch(reading, block);
    if (block->full_branches > 1)
        drop_endings(reading, block->kept, block->first);
    reading->kept = block->kept;
}

// NOLINTNEXTLINE(misc-no-recursion): to DEPTH_LIMIT
static void read_commands(struct reading *reading, const char *text, bool only_one)
{
    struct block blocks[DEPTH_LIMIT] = {open_block(reading, false)}, *block = blocks;
    struct lexer lexer = {.at = text};

    for (struct token token; (token = token_next(&lexer)).length;) {
        if (token_among(token, " if case do { ( ") && block < blocks + DEPTH_LIMIT - 1) {
            block[1] = open_block(reading, block->idle || block->list_is_idle);
            block++;
        }
        if (token_among(token, " then else case ;; "))
            turn_branch(reading, block);

        if (token_among(token, " fi endif esac done } ) ")) {
            if (block > blocks)
                close_block(reading, block--);
            if (only_one && block == blocks)
                return;
        } else if (!token.is_word) {
            read_operator(reading, block, token, &lexer);
        } else if (!token_leads_command(token) && !token_equals(token, "case") &&
                   !token_is_assignment(token)) {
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
    struct reading reading = {.script = script};

    *script = (struct script){.text = text};
    read_commands(&reading, text, false);
    /* That one is known for what it is, so no other may be held in its place. */
    if (reading.has_mpi)
        script->count = 0;
}

bool script_has_word(const char *text, bool (*test)(const char *))
{
    struct lexer lexer = {.at = text};
    char word[PATH_MAX];

    for (struct token token; (token = token_unquoted(token_next(&lexer))).length || *lexer.at;) {
        snprintf(word, sizeof word, "%.*s", (int)token.length, token.text);
        char *value = token_is_assignment(token) ? word + strcspn(word, "=") : word;
        value += strspn(value, "=\"'");
        value[strcspn(value, " ")] = 0;
        if (test(value))
            return true;
    }
    return false;
}
