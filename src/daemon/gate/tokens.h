/* Cuts a shell script into words and operators, leaving out comments, redirections and
 * here-documents. Nothing here allocates, so it is safe after vfork. */
#ifndef CTI_GATE_TOKENS_H
#define CTI_GATE_TOKENS_H

#include <stdbool.h>
#include <stddef.h>

struct token {
    const char *text;
    size_t length; /* 0 at the script's end */
    bool is_word;
};

struct lexer {
    const char *at;
    struct token here_end; /* of a document that starts on the next line */
};

struct token token_next(struct lexer *lexer);
struct token token_peek(struct lexer lexer);

bool token_equals(struct token token, const char *text);

/* LIST has a space on both sides of each entry. */
bool token_among(struct token token, const char *list);

bool token_has_any(struct token token, const char *characters);

/* Whether the shell may turn it into something else than it says. */
bool token_is_expanded(struct token word);

bool token_is_assignment(struct token word);

/* A word such as `then` or `time`, after which the command is yet to come. */
bool token_leads_command(struct token word);

/* Without a quote at either end. */
struct token token_unquoted(struct token word);

#endif
