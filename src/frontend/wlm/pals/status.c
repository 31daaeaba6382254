#include "frontend/wlm/pals/status.h"

#include <ctype.h>
#include <string.h>

#include "common/strv.h"

#define BLANKS " \t\r"

bool pals_is_apid(const char *text)
{
    static const char FORM[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

    for (size_t i = 0; i < sizeof FORM; i++)
        if (FORM[i] == 'x' ? !isxdigit((unsigned char)text[i]) : text[i] != FORM[i])
            return false;
    return true;
}

static char *trimmed(char *text)
{
    size_t length = strlen(text);

    while (length > 0 && strchr(BLANKS, text[length - 1]))
        text[--length] = 0;
    return text + strspn(text, BLANKS);
}

void pals_parse_applications(struct pals_applications *list, const char *text, uid_t uid,
                             const char *name)
{
    AUTO_STRV char **lines = strv_split(text, "\n");
    AUTO_FREE char *number = xformat("%u", uid);
    struct pals_application *last = NULL;

    for (char **line = lines; line && *line; line++) {
        char *rest = *line;
        const char *key = trimmed(strsep(&rest, ":")), *value = rest ? trimmed(rest) : "";

        if (strcmp(key, "APID") == 0) {
            last = APPEND(list->all, list->count);
            *last = (struct pals_application){.apid = xstrdup(value), .batch_job = xstrdup("")};
        } else if (last && strcmp(key, "JobID") == 0) {
            free(last->batch_job);
            last->batch_job = xstrdup(value);
        } else if (last && strcmp(key, "State") == 0) {
            last->over = !strv_contains(STRV("pending", "startup", "running"), value);
        } else if (last && strcmp(key, "User") == 0) {
            AUTO_STRV char **words = strv_split(value, " ()");
            last->foreign = words && !strv_contains(words, number) && !strv_contains(words, name);
        }
    }
}

void pals_applications_clear(struct pals_applications *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->all[i].apid);
        free(list->all[i].batch_job);
    }
    free(list->all);
    *list = (struct pals_applications){0};
}

/* A program's path may have spaces in it, so the pid is read from the end. */
bool pals_parse_row(char *line, struct pals_row *row)
{
    char *rest = trimmed(line);

    row->host = strsep(&rest, BLANKS);
    if (!rest)
        return false;
    char *number = rest + strlen(rest);
    while (number > rest && isdigit((unsigned char)number[-1]))
        number--;
    if (number == rest || !strchr(BLANKS, number[-1]) || strlen(number) > 9)
        return false;
    number[-1] = 0;
    row->program = trimmed(rest);
    row->pid = (pid_t)strtol(number, NULL, 10);
    return row->pid > 0;
}

bool pbs_same_job(const char *a, const char *b)
{
    size_t length = strcspn(a, ".");
    return length && length == strcspn(b, ".") && strncmp(a, b, length) == 0;
}

char *pbs_attribute(const char *text, const char *name)
{
    AUTO_FREE char *joined = xstrdup(text), *start = xformat("\n    %s = ", name);
    char *end = joined;

    /* A long line goes on after a tab on the next. */
    for (const char *at = text; *at; at++) {
        if (at[0] == '\n' && at[1] == '\t')
            at++;
        else if (*at != '\r')
            *end++ = *at;
    }
    *end = 0;
    const char *value = strstr(joined, start);
    return value ? xstrndup(value + strlen(start), strcspn(value + strlen(start), "\n")) : NULL;
}

char **pbs_hosts(const char *text)
{
    AUTO_FREE char *value = pbs_attribute(text, "exec_host");
    AUTO_STRV char **chunks = strv_split(value, "+");

    for (char **chunk = chunks; chunk && *chunk; chunk++)
        *strchrnul(*chunk, '/') = 0;
    return strv_without(chunks, NULL);
}

double pbs_seconds(const char *text, const char *name, double fallback)
{
    AUTO_FREE char *value = pbs_attribute(text, name);
    AUTO_STRV char **parts = strv_split(value, ":");
    double seconds = 0;

    for (char **part = parts; part && *part; part++)
        seconds = 60 * seconds + strtod(*part, NULL);
    return parts ? seconds : fallback;
}
