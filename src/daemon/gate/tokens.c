#include "daemon/gate/tokens.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t\r"

enum {
    NESTING_LIMIT = 32
};

bool token_equals(struct token token, const char *text)
{
    return strlen(text) == token.length && memcmp(text, token.text, token.length) == 0;
}

bool token_among(struct token token, const char *list)
{
    for (const char *at = list;
         token.length && (at = memmem(at, strlen(at), token.text, token.length)); at++)
        if (at > list && at[-1] == ' ' && at[token.length] == ' ')
            return true;
    return false;
}

bool token_has_any(struct token token, const char *characters)
{
    for (; *characters; characters++)
        if (memchr(token.text, *characters, token.length))
            return true;
    return false;
}

struct token token_unquoted(struct token word)
{
    if (word.length && strchr("\"'", word.text[word.length - 1]))
        word.length--;
    if (word.length && strchr("\"'", *word.text)) {
        word.text++;
        word.length--;
    }
    return word;
}

bool token_is_expanded(struct token word)
{
    return token_has_any(token_unquoted(word), "$`*?[{~\\\"'");
}

bool token_is_assignment(struct token word)
{
    size_t length = 0;

    while (length < word.length &&
           (isalnum((unsigned char)word.text[length]) || word.text[length] == '_'))
        length++;
    return length && length < word.length && strchr("=+[", word.text[length]) &&
           token_has_any(word, "=");
}

bool token_leads_command(struct token word)
{
    return token_among(word, " if then else elif do while until time -p command eval ! { ");
}

/* Arithmetic and the substitution of a process, which read as one word. */
static bool starts_bracketed_word(const char *at)
{
    return *at && strchr("(<>", *at) && at[1] == '(';
}

static const char *end_of_word(const char *start)
{
    char closers[NESTING_LIMIT];
    size_t depth = 0;
    const char *at = start;

    if (starts_bracketed_word(at)) {
        closers[depth++] = ')';
        at += *at == '(' ? 1 : 2;
    }
    for (; *at; at++) {
        int closer = depth ? closers[depth - 1] : 0, opened = 0;

        if (depth && *at == closer)
            depth--;
        else if (closer == '\'')
            continue;
        else if (*at == '\\')
            at += at[1] != 0;
        else if (*at == '$' && (at[1] == '(' || at[1] == '{'))
            opened = *++at == '(' ? ')' : '}';
        else if (*at == '"' || *at == '`' || (*at == '\'' && closer != '"'))
            opened = (unsigned char)*at;
        else if (*at == '(' && (closer == ')' || (!depth && at > start && at[-1] == '=')))
            opened = ')';
        else if (!depth && strchr(BLANKS "\n;&|<>()", *at))
            break;
        if (opened && depth < NESTING_LIMIT)
            closers[depth++] = (char)opened;
    }
    return at;
}

static struct token take_word(struct lexer *lexer)
{
    const char *start = lexer->at;

    lexer->at = end_of_word(start);
    return (struct token){start, (size_t)(lexer->at - start), true};
}

static void skip_blanks_and_comment(struct lexer *lexer)
{
    for (;;) {
        const char *at = lexer->at += strspn(lexer->at, BLANKS);
        if (*at == '#')
            lexer->at = strchrnul(at, '\n');
        if (*at != '\\' || at[1 + (at[1] == '\r')] != '\n')
            return;
        lexer->at = strchr(at, '\n') + 1;
    }
}

static bool skip_redirection(struct lexer *lexer)
{
    const char *at = lexer->at + (*lexer->at == '&' ? 1 : strspn(lexer->at, "0123456789"));

    if ((*at != '<' && *at != '>') || starts_bracketed_word(at))
        return false;
    bool starts_document = strspn(at, "<") == 2;
    at += strspn(at, "<>");
    at += *at && strchr("&|-", *at);
    lexer->at = at + strspn(at, BLANKS);
    lexer->at += starts_document && *lexer->at == '\\';

    struct token target = take_word(lexer);
    if (starts_document)
        lexer->here_end = token_unquoted(target);
    return true;
}

static void skip_here_document(struct lexer *lexer)
{
    const struct token end = lexer->here_end;

    for (bool inside = end.length > 0; inside && *lexer->at;) {
        const char *line = lexer->at + strspn(lexer->at, "\t");
        inside = strncmp(line, end.text, end.length) != 0 || !strchr("\r\n", line[end.length]);
        lexer->at = strchrnul(line, '\n');
        lexer->at += *lexer->at != 0;
    }
    lexer->here_end.length = 0;
}

struct token token_next(struct lexer *lexer)
{
    do
        skip_blanks_and_comment(lexer);
    while (skip_redirection(lexer));

    const char *at = lexer->at;
    if (!strchr("\n;&|()", *at) || starts_bracketed_word(at))
        return take_word(lexer);
    size_t length = !*at ? 0 : strchr(";&|", *at) && at[1] == *at ? 2 : 1;
    lexer->at += length + (*at == '|' && at[1] == '&');
    if (*at == '\n')
        skip_here_document(lexer);
    return (struct token){at, length, false};
}

struct token token_peek(struct lexer lexer)
{
    return token_next(&lexer);
}
