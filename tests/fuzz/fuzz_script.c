/* Shell text: as the gate reads a rank's script, as a batch script, and as words in a variable. */
#include "daemon/gate/meeting.h"
#include "daemon/gate/programs.h"
#include "daemon/gate/script.h"
#include "frontend/agent/batch_script.h"
#include "fuzz.h"

static void check_gate_rules(struct input input)
{
    struct script script;
    AUTO_FREE char *preload = xcalloc(strlen(input.text) + 1, 1);

    script_read(&script, input.text);
    for (size_t i = 0; i < script.count; i++)
        REQUIRE(script.endings[i] >= input.text && script.endings[i] < input.text + input.size);
    script_ends_with(&script, STRV("./app", "1"), STRV("sh", "wrap", "./app"));
    REQUIRE(!script_ends_with(&script, STRV("\n"), STRV("sh")) ||
            strpbrk(input.text, "}$`*?[{~\\\"'"));
    script_has_word(input.text, program_is_shell);
    program_is_wrapper(input.text, "wrapper");
    preload_without_gate(input.text, preload);
    REQUIRE(!strstr(preload, GATE_FILE));
}

static void check_words(struct input input)
{
    AUTO_STRV char **words = NULL, **again = NULL;
    AUTO_FREE char *quoted = shell_quote(input.text);

    strv_add_words(&words, input.text);
    REQUIRE(strv_add_words(&again, quoted) == 0);
    REQUIRE(same_lists(again, STRV(input.text)));
}

void fuzz(struct input input)
{
    check_gate_rules(input);
    check_words(input);
    free(batch_script_wrap(fuzz_file(input), "", ""));
}
