#include "frontend/wlm/flux/arguments.h"

#include <string.h>

#include "common/strv.h"
#include "daemon/gate/meeting.h"

static bool takes_next_word(const char *option)
{
    if (option[1] != '-') {
        const char *letter = option + 1 + strspn(option + 1, "hluvx");
        return *letter && !letter[1];
    }
    return !strchr(option, '=') &&
           !strv_contains(STRV("--debug-emulate", "--dry", "--dry-run", "--exclusive", "--help",
                               "--label-io", "--list-plugins", "--quiet", "--unbuffered",
                               "--verbose"),
                          option);
}

/* How many words reach to the end of the last rule for the environment. A site's plugins can add
 * options, so nothing of ours depends on knowing where the program starts. */
static size_t end_of_rules(char *const *words)
{
    size_t end = 0;

    for (size_t at = 0; words[at] && words[at][0] == '-' && strcmp(words[at], "--") != 0;) {
        bool is_rule = starts_with(words[at], "--env");
        at += takes_next_word(words[at]) && words[at + 1] ? 2 : 1;
        if (is_rule)
            end = at;
    }
    return end;
}

/* A rule's value is a template, in which $ is special. */
static void add_preload_rule(char ***list, const char *text, const char *rest)
{
    AUTO_FREE char *escaped = xcalloc(2 * strlen(text) + 1, 1);

    for (char *at = escaped; *text; text++) {
        *at++ = *text;
        if (*text == '$')
            *at++ = '$';
    }
    strv_addf(list, "--env=LD_PRELOAD=%s%s", escaped, rest);
}

char **flux_run_arguments(char *const *arguments, bool whole, const char *preload, const char *gate,
                          const char *mark)
{
    AUTO_STRV char **own = NULL;

    for (; whole && arguments && *arguments && **arguments == '-'; arguments++)
        strv_add(&own, *arguments);
    if (whole && (!arguments || !*arguments || strcmp(*arguments++, "run") != 0)) {
        error_set("of Flux's commands only `flux run` can be launched; attach to a job that "
                  "another has started");
        return NULL;
    }
    if (!arguments || !*arguments) {
        error_set("no program was given");
        return NULL;
    }
    char **list = strv_copy(own);
    strv_extend(&list, STRV("run", "--setopt=stop-tasks-in-exec"));
    strv_addf(&list, "--setattr=user.cti=%s", mark);
    if (*preload)
        add_preload_rule(&list, preload, "");
    for (size_t left = end_of_rules(arguments); left > 0; left--)
        strv_add(&list, *arguments++);
    if (gate) {
        add_preload_rule(&list, gate, ":$LD_PRELOAD");
        strv_add(&list, "--env=" GATE_VARIABLE);
    }
    strv_extend(&list, arguments);
    return list;
}

bool flux_is_submitting(char *const *command)
{
    for (size_t i = 0; i < 3 && command && command[i]; i++)
        if (strcmp(basename(command[i]), "flux-run.py") == 0)
            return true;
    return false;
}

const char *flux_attached_job(char *const *command)
{
    if (strv_count(command) < 3 || !strv_contains(STRV("flux-job", "job"), basename(command[0])) ||
        strcmp(command[1], "attach") != 0)
        return NULL;
    for (command += 2; *command; command++) {
        if (**command != '-')
            return *command;
        if (command[1] &&
            strv_contains(STRV("-w", "--wait-event", "-i", "--stdin-ranks"), *command))
            command++;
    }
    return NULL;
}
