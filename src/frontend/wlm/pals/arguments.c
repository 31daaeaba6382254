#include "frontend/wlm/pals/arguments.h"

#include <string.h>

#include "common/strv.h"

/* The options that take no value, less their dashes. So do all that start with "no-". */
#define FLAGS                                                                                   \
    "abort-on-failure", "envall", "envnone", "exclusive", "genvall", "genvnone", "h", "help",   \
        "label", "line-buffer", "shared", "single-node-vni", "spindle", "sstartup", "transfer", \
        "v", "verbose", "version"
#define APRUN_FLAGS                                                                      \
    "b", "B", "batch-args", "bypass-app-transfer", "C", "q", "quiet", "reconnect", "ss", \
        "strict-memory-containment", "sync-output", "T", "z", "zone-sort"

static bool takes_value(const char *word, bool aprun)
{
    const char *name = word + strspn(word, "-");

    if (!*name || strchr(name, '=') || starts_with(name, "no-") || strv_contains(STRV(FLAGS), name))
        return false;
    /* A short one may have its number joined to it. */
    if (name == word + 1 && name[1] && !name[1 + strspn(name + 1, "0123456789")])
        return false;
    return aprun ? !strv_contains(STRV(APRUN_FLAGS), name) : strcmp(name, "l") != 0;
}

struct pals_line pals_line_parse(char *const *arguments, bool aprun)
{
    struct pals_line line = {.aprun = aprun};
    char *const *word = arguments ? arguments : (char *const[]){NULL};

    do {
        struct pals_part *part = APPEND(line.parts, line.count);
        for (; *word && **word == '-' && strcmp(*word, "--") != 0; word++) {
            strv_add(&part->options, *word);
            if (takes_value(*word, aprun) && word[1])
                strv_add(&part->options, *++word);
        }
        word += *word && strcmp(*word, "--") == 0;
        for (; *word && strcmp(*word, ":") != 0; word++)
            strv_add(&part->command, *word);
    } while (*word++);
    return line;
}

void pals_line_clear(struct pals_line *line)
{
    for (size_t i = 0; i < line->count; i++) {
        strv_clear(&line->parts[i].options);
        strv_clear(&line->parts[i].command);
    }
    free(line->parts);
    *line = (struct pals_line){0};
}

char **pals_line_words(const struct pals_line *line, char *const *command)
{
    char **words = NULL;

    for (size_t i = 0; i < line->count; i++) {
        if (i > 0)
            strv_add(&words, ":");
        strv_extend(&words, line->parts[i].options);
        strv_extend(&words, command ? command : line->parts[i].command);
    }
    return words;
}

/* Of two options for one name, the last wins. */
static void add_variable(struct pals_part *part, bool aprun, const char *name, const char *value)
{
    strv_add(&part->options, aprun ? "-e" : "--env");
    strv_addf(&part->options, "%s=%s", name, value);
}

void pals_line_set(struct pals_line *line, const char *name, const char *value)
{
    for (size_t i = 0; i < line->count; i++)
        add_variable(&line->parts[i], line->aprun, name, value);
}

void pals_line_preload(struct pals_line *line, const char *preload)
{
    static const char START[] = "LD_PRELOAD=";
    const char *theirs = "";

    /* A program keeps the earlier one's, unless it has its own. */
    for (size_t i = 0; i < line->count; i++) {
        for (char **word = line->parts[i].options; word && *word; word++) {
            const char *value =
                **word == '-' && strchr(*word, '=') ? strchr(*word, '=') + 1 : *word;
            if (starts_with(value, START))
                theirs = value + strlen(START);
        }
        AUTO_FREE char *both = xformat("%s%s%s", preload, *theirs ? ":" : "", theirs);
        add_variable(&line->parts[i], line->aprun, "LD_PRELOAD", both);
    }
}
