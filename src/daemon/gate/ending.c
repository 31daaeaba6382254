/* Knowing a script's last command again, once the shell has expanded it and is about to exec it. */
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/gate/programs.h"
#include "daemon/gate/script.h"
#include "daemon/gate/tokens.h"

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

/* Whether COMMAND has each of the words at REST that stands for itself, and others only where one
 * does not. */
static bool has_arguments(char *const *command, struct lexer rest, bool more_may_come)
{
    for (struct token word; (word = token_next(&rest)).is_word;) {
        if (token_is_expanded(word)) {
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
            (stands_apart && (token_leads_command(before) ||
                              (token_is_assignment(before) && !token_has_any(before, "\"'")))))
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

static bool is_in_name(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static bool mentions(struct token text, const char *name)
{
    const char *end = text.text + text.length;

    for (const char *at = text.text;
         *name && (at = memmem(at, (size_t)(end - at), name, strlen(name))); at++)
        if ((at == text.text || !is_in_name(at[-1])) && !is_in_name(at[strlen(name)]))
            return true;
    return false;
}

enum sight {
    UNSEEN,
    OTHER,
    SAME
};

/* Compares PROGRAM with what the environment and the assignments in TEXT give to VARIABLE. */
static enum sight look_up(const char *text, const char *variable, const char *program)
{
    const char *inherited = getenv(variable);
    size_t length = strlen(variable);
    bool is_set = inherited, is_computed = false;

    if (inherited && mentions((struct token){inherited, strlen(inherited), true}, program))
        return SAME;
    for (const char *at = text; length && (at = strstr(at, variable)); at++) {
        char name[NAME_MAX + 1];

        if (at[length] != '=' || (at > text && is_in_name(at[-1])))
            continue;
        struct token value = token_peek((struct lexer){.at = at});
        if (mentions(value, program))
            return SAME;
        name_in(value, name);
        is_set = true;
        is_computed |= strpbrk(name, "$`*?)") != NULL;
    }
    return is_set && !is_computed ? OTHER : UNSEEN;
}

/* For a command whose first word is HEAD, with the expansion NAME as its last part. */
static bool may_expand_to(const struct script *script, struct token head, char *name,
                          const char *program, char *const *arguments)
{
    char *variable = name + strspn(name, "${");
    const char *own = basename(program);
    bool is_positional = *name == '$' && *variable && strchr("@*0123456789", *variable);

    if (is_positional && is_among(program, arguments))
        return true;
    if (program_is_utility(program) || program_is_shell(own))
        return false;
    /* As a default, or as the next word after a variable that is empty. */
    if (mentions((struct token){head.text, strcspn(head.text, "\n;&|<>#"), true}, own))
        return true;
    /* As a function's argument. */
    if (is_positional)
        return mentions((struct token){script->text, strlen(script->text), true}, program) &&
               !spells_out(script->text, own);

    size_t length = 0;
    while (*name == '$' && is_in_name(variable[length]))
        length++;
    variable[length] = 0;
    enum sight sight = look_up(script->text, variable, own);
    return sight == UNSEEN ? !spells_out(script->text, own) : sight == SAME;
}

static bool matches(const struct script *script, const char *ending, char *const *command,
                    char *const *arguments)
{
    struct lexer rest = {.at = ending};
    struct token head = token_next(&rest);
    char name[NAME_MAX + 1];

    if (token_is_expanded(name_in(head, name)) || strchr(name, '}'))
        return has_arguments(command, rest, true) &&
               may_expand_to(script, head, name, command[0], arguments);
    return strcmp(basename(command[0]), name) == 0 && has_arguments(command + 1, rest, false);
}

bool script_ends_with(const struct script *script, char *const *command, char *const *arguments)
{
    /* To some shells it is a program and no keyword. */
    if (strcmp(command[0], "time") == 0 && command[1])
        command += strcmp(command[1], "-p") == 0 && command[2] ? 2 : 1;
    for (size_t i = 0; i < script->count; i++)
        if (matches(script, script->endings[i], command, arguments))
            return true;
    return false;
}
