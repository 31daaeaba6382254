#include "frontend/agent/batch_script.h"

#include <openssl/evp.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/strv.h"

char *batch_script_printer(const void *data, size_t size)
{
    AUTO_FREE unsigned char *text = xcalloc(size / 3 + 2, 4);

    EVP_EncodeBlock(text, data, (int)size);
    return xformat("printf %%s '%s' | base64 -d", text);
}

/* As some editors save it: with a byte order mark, and with CR before each LF. */
static void clean_text(char *text, size_t *size)
{
    static const char MARK[] = "\xef\xbb\xbf";
    size_t at = strncmp(text, MARK, strlen(MARK)) == 0 ? strlen(MARK) : 0, kept = 0;

    at += strspn(text + at, " \t\r\n");
    const char *line_end = strchrnul(text + at, '\n');
    bool has_returns = line_end > text + at && line_end[-1] == '\r';
    for (; at < *size; at++)
        if (!has_returns || text[at] != '\r' || (text[at + 1] != '\n' && at + 1 < *size))
            text[kept++] = text[at];
    text[ *size = kept] = 0;
}

/* The kernel gives an interpreter the rest of its line as one argument. */
static char *interpreter_command(const char *script)
{
    if (strncmp(script, "#!", 2) != 0)
        return xstrdup("/bin/sh");

    const char *start = script + 2 + strspn(script + 2, " \t");
    size_t length = strcspn(start, "\n");
    while (length > 0 && strchr(" \t", start[length - 1]))
        length--;
    AUTO_FREE char *line = xstrndup(start, length);
    char *rest = line;
    AUTO_FREE char *program = shell_quote(strsep(&rest, " \t"));
    AUTO_FREE char *argument = rest ? shell_quote(rest + strspn(rest, " \t")) : xstrdup("");
    return xformat("%s %s", program, argument);
}

static size_t header_length(const char *script)
{
    const char *line = script;

    while (*line && strchr("#\n", line[strspn(line, " \t")]))
        line += strcspn(line, "\n") + (strchr(line, '\n') != NULL);
    return (size_t)(line - script);
}

char *batch_script_wrap(const char *path, const char *directives, const char *preamble)
{
    AUTO_FREE char *regular = path_search(path, NULL, "/", R_OK);
    struct stat status;
    size_t size;

    if (regular && stat(regular, &status) == 0 && status.st_size > BATCH_SCRIPT_LIMIT) {
        error_set("the script %s is past the limit of %d MiB", path, BATCH_SCRIPT_LIMIT >> 20);
        return NULL;
    }
    AUTO_FREE char *script = regular ? file_read(regular, &size) : NULL;
    if (!script)
        return NULL;
    clean_text(script, &size);
    if (!size) {
        error_set("the script %s is empty", path);
        return NULL;
    }

    /* exec, so that signals for the batch shell reach the user's. */
    AUTO_FREE char *printer = batch_script_printer(script, size);
    AUTO_FREE char *interpreter = interpreter_command(script);
    return xformat("#!/bin/sh\n%s\n%.*s\n"
                   "cti_script=$(mktemp) && exec 9<\"$cti_script\" && rm \"$cti_script\" || exit\n"
                   "%s >/proc/self/fd/9 || exit\n"
                   "%s\nexec %s /proc/self/fd/9 \"$@\"\n",
                   directives, (int)header_length(script), script, printer, preamble, interpreter);
}
