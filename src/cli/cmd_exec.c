/* cti exec */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/ask.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/output.h"
#include "common/hostlist.h"
#include "common/strv.h"
#include "common/wire.h"

enum {
    OPTION_STAGE = 0x100
};

struct exec_options {
    const char *job;
    char **staged;
    double timeout;
    char **command;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct exec_options *options = state->input;

    switch (key) {
    case OPTION_STAGE:
        if (access(argument, R_OK) < 0)
            argp_error(state, "cannot stage %s: %m", argument);
        strv_add(&options->staged, argument);
        return 0;
    case 't':
        return option_check(state, parse_duration(argument, &options->timeout));
    case ARGP_KEY_ARG:
        if (!state->quoted)
            return option_take_operand(state, argument, &options->job);
        options->command = option_take_rest(state);
        return 0;
    case ARGP_KEY_END:
        return option_check(state, options->command ? 0 : failure("put the PROGRAM after --"));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"stage", OPTION_STAGE, "PATH", 0, "Send this file or directory too; may be repeated",
             0},
            {"timeout", 't', "DUR", 0,
             "Kill the copies that still run after DUR, and print what they wrote", 0},
            {0}},
    .parser = parse_option,
    .args_doc = "[JOB] -- PROGRAM [ARGUMENT...]",
    .doc = "Stage PROGRAM with its libraries, run it once on each node of a job, and print the "
           "outputs, equal ones folded.\v" HELP_JOB
           " A copy starts in the directory that has what was staged, and finds its node's ranks "
           "in CTI_RANKS and CTI_PIDS. The status is the highest of the copies'.",
};

/* Adds the names of the directories that it stages to DIRECTORIES. */
static cti_tool_id_t start(struct job *job, const struct exec_options *options, json_t *directories)
{
    cti_manifest_id_t manifest = job_manifest(job);
    AUTO_STRV char **args = NULL;
    AUTO_FREE char *bin = manifest ? cti_getSessionBinDir(job->session) : NULL;
    int refused = !bin || cti_addManifestBinary(manifest, options->command[0]);
    struct stat status;

    for (char **path = options->staged; !refused && path && *path; path++) {
        AUTO_FREE char *explicit = xformat("%s%s", strchr(*path, '/') ? "" : "./", *path);
        bool is_directory = stat(explicit, &status) == 0 && S_ISDIR(status.st_mode);
        AUTO_FREE char *whole = is_directory ? realpath(explicit, NULL) : NULL;
        if (whole)
            json_array_append_new(directories, json_text(basename(whole)));
        refused = (whole ? cti_addManifestLibDir : cti_addManifestFile)(manifest,
                                                                        whole ? whole : explicit);
    }
    if (refused) {
        library_failure();
        return 0;
    }
    strv_addf(&args, "%s/%s", bin, basename(options->command[0]));
    strv_extend(&args, options->command + 1);
    return job_start_tool(job, manifest, PROBE_PROGRAM, (const char *const *)args);
}

static char *hosts_of(const struct job *job, const char *set)
{
    AUTO_RANGESET struct rangeset ranks = {0};

    rangeset_parse(&ranks, set);
    AUTO_STRV char **hosts = job_hosts_of(job, &ranks);
    AUTO_FREE char *list = hostlist_compress(hosts);
    return printable(list, "");
}

/* A terminal gets no control codes from a node; a file or a pipe gets the very bytes. */
static void print_stream(FILE *out, const char *hosts, struct reader *reader)
{
    const struct palette *colour = palette_for(out);
    size_t size;
    const char *bytes = get_bytes(reader, &size);

    if (!size)
        return;
    fprintf(out, "%s== %s ==%s\n", colour->bold, hosts, colour->plain);
    if (isatty(fileno(out))) {
        for (const char *at = bytes; at < bytes + size; at += strlen(at) + 1) {
            AUTO_FREE char *safe = printable(at, "\n\t");
            fprintf(out, "%s%s", at == bytes ? "" : "\\x00", safe);
        }
    } else {
        fwrite(bytes, 1, size, out);
    }
    if (bytes[size - 1] != '\n')
        fputc('\n', out);
    fflush(out);
}

static int print_reply(const struct job *job, const char *program, const cti_reply_t *reply)
{
    AUTO_FREE char *hosts = hosts_of(job, reply->ranks);
    struct reader reader = reader_of(reply->data, reply->size);
    int status = (int)get_u32(&reader);
    const char *fault = get_text(&reader);

    print_stream(stdout, hosts, &reader);
    print_stream(stderr, hosts, &reader);
    if (*fault)
        complain("%s failed on %s: %s", program, hosts, fault);
    else if (status)
        complain("%s exited with status %d on %s", program, status, hosts);
    return *fault && !status ? EXIT_FAILURE : status;
}

static int run_copies(struct job *job, const struct exec_options *options)
{
    json_auto_t *body = json_pack("{s:s, s:f}", "ask", ASK_EXEC, "seconds", options->timeout);
    cti_tool_id_t tool = start(job, options, array_at(body, "directories"));
    AUTO_FREE char *question = json_bytes(body);
    int worst = EXIT_SUCCESS;

    if (!tool)
        return complain_of_error();
    progress_begin("waiting for the program");
    AUTO_REPLIES cti_replyList_t *list =
        cti_askTool(tool, NULL, question, strlen(question),
                    options->timeout ? options->timeout + ASK_SECONDS : CTI_NO_LIMIT);
    progress_end();
    if (!list) {
        library_failure();
        return complain_of_error();
    }
    for (int i = 0; i < list->numReplies; i++) {
        int status = print_reply(job, options->command[0], &list->replies[i]);
        worst = status > worst ? status : worst;
    }
    for (int i = 0; i < list->numAbsences; i++) {
        AUTO_FREE char *hosts = hosts_of(job, list->absences[i].ranks);
        complain("no output from %s: %s", hosts, list->absences[i].reason);
        worst = worst ? worst : EXIT_FAILURE;
    }
    return worst;
}

int cmd_exec(int argc, char **argv)
{
    struct exec_options options = {0};
    AUTO_JOB struct job job = {0};

    options_parse(&parser, argc, argv, EXIT_USAGE, &options);
    int status =
        job_attach(&job, options.job) < 0 ? complain_of_error() : run_copies(&job, &options);
    strv_clear(&options.staged);
    return status;
}
