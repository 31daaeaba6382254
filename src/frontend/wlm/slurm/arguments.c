#include "frontend/wlm/slurm/arguments.h"

#include <string.h>

#include "common/strv.h"
#include "daemon/gate/meeting.h"

/* The long options that never take the next word as their value. */
static const char *const FLAGS[] = {"async",
                                    "bcast",
                                    "compress",
                                    "consolidate-segments",
                                    "contiguous",
                                    "debugger-test",
                                    "disable-status",
                                    "exact",
                                    "exclusive",
                                    "external-launcher",
                                    "help",
                                    "hold",
                                    "immediate",
                                    "interactive",
                                    "kill-on-bad-exit",
                                    "label",
                                    "multi-prog",
                                    "nice",
                                    "no-allocate",
                                    "no-kill",
                                    "oom-kill-step",
                                    "overcommit",
                                    "overlap",
                                    "oversubscribe",
                                    "preserve-env",
                                    "propagate",
                                    "pty",
                                    "quiet",
                                    "quit-on-interrupt",
                                    "reboot",
                                    "resv-ports",
                                    "send-libs",
                                    "spread-job",
                                    "spread-segments",
                                    "stepmgr",
                                    "test-only",
                                    "unbuffered",
                                    "usage",
                                    "use-min-nodes",
                                    "verbose",
                                    "version",
                                    "wait-for-children",
                                    "whole",
                                    "x11"};

/* And the short ones; the second take only what is joined to them. */
static const char SHORT_FLAGS[] = "EhHlOQsuvVXZ", SHORT_OPTIONAL[] = "IkK";

/* srun takes any abbreviation. */
static bool names_option(const char *word, const char *name)
{
    size_t length = strcspn(word, "=");
    return starts_with(word, "--") && length > 4 && strncmp(word + 2, name, length - 2) == 0;
}

static bool takes_next_word(const char *word)
{
    if (word[1] != '-') {
        const char *last = word + 1 + strspn(word + 1, SHORT_FLAGS);
        return *last && !last[1] && !strchr(SHORT_OPTIONAL, *last);
    }
    for (size_t i = 0; i < COUNT_OF(FLAGS) && strcmp(word, "--wait") != 0; i++)
        if (names_option(word, FLAGS[i]))
            return false;
    return !strchr(word, '=');
}

/* Past the options that WORDS start with. *VALUE receives the last value of the option NAME. */
static char *const *skip_options(char *const *words, const char *name, const char **value)
{
    for (; *words && **words == '-' && (*words)[1] && strcmp(*words, "--") != 0; words++) {
        bool wanted = names_option(*words, name);
        const char *joined = strchr(*words, '=');

        if (takes_next_word(*words) && words[1])
            joined = *++words;
        else if (joined)
            joined++;
        if (wanted && joined)
            *value = joined;
    }
    return words;
}

/* At the commas that are outside quotes. */
static char **split_export(const char *list)
{
    char **items = NULL, quote = 0;

    for (const char *start = list, *at = list;; at++) {
        if (*at == '"' || *at == '\'')
            quote = (char)(!quote ? *at : quote == *at ? 0 : quote);
        if (*at && (quote || *at != ','))
            continue;
        if (at > start)
            strv_addf(&items, "%.*s", (int)(at - start), start);
        if (!*at)
            return items;
        start = at + 1;
    }
}

static char *export_option(const char *theirs, const char *preload, bool gated)
{
    static const char PRELOAD[] = "LD_PRELOAD=";
    AUTO_STRV char **items = split_export(theirs), **kept = NULL;
    AUTO_STRV char **preloads = strv_copy(STRV(preload));

    for (char **item = items; item && *item && strcasecmp(*item, "NONE") != 0; item++) {
        if (starts_with(*item, PRELOAD))
            strv_add(&preloads, *item + strlen(PRELOAD));
        else
            strv_add(&kept, *item);
    }
    AUTO_FREE char *libraries = strv_join(preloads, ":");
    strv_addf(&kept, "%s%s", PRELOAD, libraries);
    if (gated)
        strv_add(&kept, GATE_VARIABLE);
    AUTO_FREE char *list = strv_join(kept, ",");
    return xformat("--export=%s", list);
}

char **srun_add_preload(char *const *arguments, char *const *env, const char *preload, bool gated)
{
    const char *theirs = env_value(env, "SRUN_EXPORT_ENV");
    char **result = NULL;

    theirs = theirs ? theirs : env_value(env, "SLURM_EXPORT_ENV");
    /* A program after a ':' keeps the earlier one's --export, unless it has its own. */
    for (char *const *word = arguments; *word;) {
        for (char *const *end = skip_options(word, "export", &theirs); word < end; word++)
            strv_add(&result, *word);
        AUTO_FREE char *option = export_option(theirs ? theirs : "ALL", preload, gated);
        strv_add(&result, option);
        for (bool more = true; more && *word; word++) {
            strv_add(&result, *word);
            more = strcmp(*word, ":") != 0;
        }
    }
    return result;
}

bool srun_joins_allocation(char *const *arguments, char *const *env)
{
    const char *given = NULL;

    skip_options(arguments, "jobid", &given);
    return given || env_value(env, "SLURM_JOB_ID") || env_value(env, "SLURM_JOBID");
}
