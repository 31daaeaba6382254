#include "options.h"

#include <err.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "wire.h"

enum meaning {
    RANKS,
    PER_NODE,
    HOSTS,
    HOST_FILE,
    DEPTH,
    CPU_BIND,
    ENV,
    ENV_LIST,
    PMI,
    DIRECTORY,
    FIRST_FLAG, /* those below take no value */
    ENV_ALL = FIRST_FLAG,
    ENV_NONE,
    LABEL,
    LINE_BUFFER,
    NO_ABORT,
    NO_VNI,
    NO_TRANSFER,
    VERBOSE,
    VERSION
};

struct spelling {
    const char *name;
    enum meaning meaning;
};

static const struct spelling mpiexec_spellings[] = {
    {"-n", RANKS},
    {"--np", RANKS},
    {"--ppn", PER_NODE},
    {"-ppn", PER_NODE},
    {"--hosts", HOSTS},
    {"--hostfile", HOST_FILE},
    {"-d", DEPTH},
    {"--depth", DEPTH},
    {"--cpu-bind", CPU_BIND},
    {"--env", ENV},
    {"-env", ENV},
    {"--envlist", ENV_LIST},
    {"--pmi", PMI},
    {"--wdir", DIRECTORY},
    {"--envall", ENV_ALL},
    {"--envnone", ENV_NONE},
    {"-l", LABEL},
    {"--line-buffer", LINE_BUFFER},
    {"--no-abort-on-failure", NO_ABORT},
    {"--no-vni", NO_VNI},
    {"--no-transfer", NO_TRANSFER},
    {"--verbose", VERBOSE},
    {"--version", VERSION},
    {0},
};

static const struct spelling aprun_spellings[] = {
    {"-n", RANKS},       {"-N", PER_NODE},       {"-L", HOSTS}, {"-e", ENV},
    {"-b", NO_TRANSFER}, {"--version", VERSION}, {0},
};

struct parser {
    struct options *options;
    const struct spelling *spellings;
    char **assignments, **listed;
    bool whole_environment;
    int ranks; /* of the program being read; 0 if not given */
};

static int positive(const char *what, const char *text)
{
    int number = whole_number(what, text);
    if (number == 0)
        errx(1, "Invalid %s '%s'", what, text);
    return number;
}

static void apply_value(struct parser *parser, enum meaning meaning, const char *value)
{
    struct options *options = parser->options;
    switch (meaning) {
    case RANKS:
        parser->ranks = positive("number of ranks", value);
        break;
    case PER_NODE:
        options->ranks_per_node = positive("number of ranks per node", value);
        break;
    case DEPTH:
        options->depth = positive("depth", value);
        break;
    case HOSTS:
    case HOST_FILE:
        strv_clear(&options->hosts);
        options->hosts = meaning == HOSTS ? hosts_from_list(value) : hosts_from_file(value);
        break;
    case ENV:
        if (!strchr(value, '='))
            errx(1, "Invalid environment variable '%s'", value);
        strv_add(&parser->assignments, value);
        break;
    case ENV_LIST:
        strv_clear(&parser->listed);
        parser->listed = strv_split(value, ",");
        parser->whole_environment = false;
        break;
    case PMI:
        options->pmi = value;
        break;
    case DIRECTORY:
        options->directory = value;
        break;
    default:
        break;
    }
}

static void apply_flag(struct parser *parser, enum meaning meaning)
{
    struct options *options = parser->options;
    if (meaning == VERSION)
        exit_with_version();
    if (meaning == ENV_ALL || meaning == ENV_NONE)
        parser->whole_environment = meaning == ENV_ALL;
    options->label |= meaning == LABEL;
    options->line_buffer |= meaning == LINE_BUFFER;
    options->verbose |= meaning == VERBOSE;
    options->abort_on_failure &= meaning != NO_ABORT;
    options->transfer &= meaning != NO_TRANSFER;
}

/* Gives the word after the option. */
static char **read_option(struct parser *parser, char **word)
{
    const char *equals = (*word)[1] == '-' ? strchr(*word, '=') : NULL;
    AUTO_FREE char *name = xstrndup(*word, equals ? (size_t)(equals - *word) : strlen(*word));
    const struct spelling *known = parser->spellings;
    while (known->name && strcmp(known->name, name) != 0)
        known++;
    if (!known->name || (equals && known->meaning >= FIRST_FLAG))
        errx(1, "unrecognized option '%s'", *word);
    if (known->meaning >= FIRST_FLAG) {
        apply_flag(parser, known->meaning);
        return word + 1;
    }
    const char *value = equals ? equals + 1 : *++word;
    if (!value)
        errx(1, "option '%s' requires an argument", name);
    apply_value(parser, known->meaning, value);
    return word + 1;
}

static void read_presets(struct parser *parser)
{
    static const struct spelling presets[] = {
        {"NRANKS", RANKS}, {"PPN", PER_NODE}, {"DEPTH", DEPTH}, {"CPU_BIND", CPU_BIND}};
    const char *prefix = parser->options->prefix;
    for (size_t i = 0; i < COUNT_OF(presets); i++) {
        const char *value = prefixed_variable(prefix, presets[i].name);
        if (value)
            apply_value(parser, presets[i].meaning, value);
    }
    const char *transfer = prefixed_variable(prefix, "TRANSFER");
    parser->options->transfer = !transfer || strcmp(transfer, "0") != 0;
}

static char **rank_environment(const struct parser *parser)
{
    char **environment = parser->whole_environment ? strv_copy(environ) : NULL;
    for (char **name = parser->listed; name && *name; name++) {
        const char *value = getenv(*name);
        if (value)
            env_set(&environment, *name, value);
    }
    for (char **assignment = parser->assignments; assignment && *assignment; assignment++)
        env_put(&environment, *assignment);
    return environment;
}

void options_read(struct options *options, int argc, char **argv)
{
    bool aprun = strcmp(program_invocation_short_name, "aprun") == 0;
    *options = (struct options){
        .prefix = aprun ? "APRUN" : "PALS", .pmi = "cray", .depth = 1, .abort_on_failure = true};
    struct parser parser = {.options = options,
                            .spellings = aprun ? aprun_spellings : mpiexec_spellings,
                            .whole_environment = true};
    read_presets(&parser);
    for (char **word = argv + 1; word <= argv + argc; word++) {
        while (*word && **word == '-')
            word = read_option(&parser, word);
        struct program *program = APPEND(options->programs, options->program_count);
        for (; *word && strcmp(*word, ":") != 0; word++)
            strv_add(&program->arguments, *word);
        if (!program->arguments)
            errx(1, "No command specified");
        program->ranks = parser.ranks;
        parser.ranks = 0;
    }
    options->environment = rank_environment(&parser);
    strv_clear(&parser.assignments);
    strv_clear(&parser.listed);

    if (!options->hosts)
        options->hosts = hosts_from_allocation(options->prefix);
    if (!options->hosts)
        errx(1, "No host list provided");
    int hosts = (int)strv_count(options->hosts);
    int room = hosts * (options->ranks_per_node ? options->ranks_per_node : 1);
    for (size_t i = 0; i < options->program_count; i++) {
        if (!options->programs[i].ranks)
            options->programs[i].ranks = room;
        options->ranks += options->programs[i].ranks;
    }
    if (options->ranks_per_node && options->ranks > room)
        errx(1, "Cannot place all ranks on node list");
}
