#include "daemon/gate/relay.h"

#include <string.h>

#include "common/memory.h"

static const struct relay {
    const char *name;
    const char *option; /* the one that tells it where its launcher is */
    const char *proof;  /* one that a user's program would not have as well */
} RELAYS[] = {
    {"orted", "orte_hnp_uri", "orte_hnp_uri"},
    {"prted", "prte_hnp_uri", "prte_hnp_uri"},
    {"hydra_pmi_proxy", "--control-port", "--proxy-id"},
};

bool program_is_relay(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(RELAYS); i++)
        if (strcmp(basename(path), RELAYS[i].name) == 0)
            return true;
    return false;
}

bool program_may_be_mpirun(const char *path)
{
    static const char *const NAMES[] = {"mpirun",  "mpiexec", "oshrun", "shmemrun",
                                        "orterun", "prterun", "prte"};
    const char *name = basename(path);

    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (strncmp(name, NAMES[i], strlen(NAMES[i])) == 0 && strchr(".-", name[strlen(NAMES[i])]))
            return true;
    return false;
}

/* TEXT may be a whole line for a shell. */
static bool names_program(const char *text, const char *name)
{
    for (const char *at = text; (at = strstr(at, name)); at++)
        if ((at == text || strchr("/ ;\"", at[-1])) && strchr(" \"", at[strlen(name)]))
            return true;
    return false;
}

size_t relay_argument(char *const *argv)
{
    if (!argv || !argv[0] || !argv[1] || program_is_relay(argv[0]))
        return 0;
    for (const struct relay *relay = RELAYS; relay < RELAYS + COUNT_OF(RELAYS); relay++) {
        size_t found = 0;
        for (size_t i = 2; argv[i]; i++) {
            if (!found && names_program(argv[i], relay->name))
                found = i;
            else if (found && strcmp(argv[i], relay->option) == 0 && argv[i + 1])
                return found;
        }
    }
    return 0;
}

bool relay_is_disguised(char *const *argv)
{
    for (const struct relay *relay = RELAYS; argv && relay < RELAYS + COUNT_OF(RELAYS); relay++) {
        bool has_option = false, has_proof = false;
        for (size_t i = 0; argv[i] && (has_option || !names_program(argv[i], relay->name)); i++) {
            has_option |= strcmp(argv[i], relay->option) == 0;
            has_proof |= strcmp(argv[i], relay->proof) == 0;
        }
        if (has_option && has_proof)
            return true;
    }
    return false;
}

const char *relay_contact(char *const *argv)
{
    for (; *argv; argv++)
        for (size_t i = 0; i < COUNT_OF(RELAYS); i++)
            if (strcmp(*argv, RELAYS[i].option) == 0)
                return argv[1];
    return NULL;
}

bool relay_is_through_slurm(char *const *argv)
{
    return strcmp(basename(argv[0]), "srun") == 0;
}

bool option_closes_input(const char *option)
{
    return strcmp(option, "-n") == 0 || strcmp(option, "-nostdin") == 0;
}
