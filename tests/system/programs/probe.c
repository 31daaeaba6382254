/* The tool daemon.
 *
 *   probe run COMMAND...    becomes COMMAND, with the back end's answers in variables
 *   probe name              prints this node's name, found as MRNet finds it, in a forked child
 *   probe connect HOST PORT
 *   probe resume            attaches to each rank, resumes it, and leaves
 *   probe pause COMMAND     runs shell commands while it has each rank traced and stopped
 *   probe serve             answers on the tool channel, as `answer` says
 */
#include <cti.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/strv.h"

#define MUST(condition) ((condition) ? (void)0 : give_up(#condition))

static cti_pidList_t *ranks;

static _Noreturn void give_up(const char *condition)
{
    fprintf(stderr, "probe: %s is false: %m\n", condition);
    exit(98);
}

static void put(const char *name, char *value)
{
    MUST(value);
    setenv(name, value, 1);
    free(value);
}

/* The product's daemon is the nearest ancestor by that name; 0 if there is none. */
static pid_t find_daemon(void)
{
    for (pid_t pid = getppid(); pid > 1;) {
        AUTO_FREE char *path = xformat("/proc/%d/stat", pid);
        char line[256] = "";
        FILE *file = fopen(path, "re");
        MUST(file && fgets(line, sizeof line, file));
        fclose(file);
        if (strstr(line, "(cti-daemon)"))
            return pid;
        pid = (pid_t)strtol(strrchr(line, ')') + strlen(") S"), NULL, 10);
    }
    return 0;
}

static int run(char **command)
{
    AUTO_STRV char **numbers = NULL, **pids = NULL;
    for (int i = 0; i < ranks->numPids; i++) {
        MUST(ranks->pids[i].pid > 1);
        strv_addf(&numbers, "%d", ranks->pids[i].rank);
        strv_addf(&pids, "%d", ranks->pids[i].pid);
    }
    put("RANKS", strv_join(numbers, " "));
    put("PIDS", strv_join(pids, " "));
    put("NODE", cti_be_getNodeHostname());
    put("FIRST", xformat("%d", cti_be_getNodeFirstPE()));
    put("COUNT", xformat("%d", cti_be_getNodePEs()));
    put("APP_ID", cti_be_getAppId());
    put("VERSION", xstrdup(cti_be_version()));
    put("WLM", xstrdup(cti_be_wlm_type_toString(cti_be_current_wlm())));
    put("CHANNEL", xformat("%d", cti_be_getChannelDescriptor()));
    put("ROOT_DIR", cti_be_getRootDir());
    put("BIN_DIR", cti_be_getBinDir());
    put("LIB_DIR", cti_be_getLibDir());
    put("FILE_DIR", cti_be_getFileDir());
    put("TMP_DIR", cti_be_getTmpDir());
    pid_t daemon = find_daemon();
    put("DAEMON", daemon ? xformat("%d", daemon) : xstrdup("none"));
    execvp(command[0], command);
    return 127;
}

static int print_name(void)
{
    int status;
    pid_t child = fork();
    if (child > 0)
        return waitpid(child, &status, 0) != child || status != 0;
    MUST(cti_getHostname() == NULL);
    MUST(waitpid(-1, NULL, WNOHANG) < 0);
    AUTO_FREE char *name = cti_be_getNodeHostname();
    MUST(name);
    return puts(name) < 0;
}

static int connect_to(const char *host, const char *port)
{
    struct addrinfo *address;
    MUST(getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &address) == 0);
    AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM, 0);
    MUST(connect(fd, address->ai_addr, address->ai_addrlen) == 0);
    freeaddrinfo(address);
    return 0;
}

static void request_of_all(enum __ptrace_request request)
{
    for (int i = 0; i < ranks->numPids; i++) {
        MUST(ptrace(request, ranks->pids[i].pid, NULL, NULL) == 0);
        if (request == PTRACE_INTERRUPT)
            MUST(waitpid(ranks->pids[i].pid, NULL, __WALL) > 0);
    }
}

static int trace(const char *while_stopped)
{
    request_of_all(PTRACE_SEIZE);
    request_of_all(PTRACE_INTERRUPT);
    if (while_stopped) {
        MUST(system(while_stopped) == 0);
    } else {
        request_of_all(PTRACE_CONT);
        usleep(20000);
        request_of_all(PTRACE_INTERRUPT);
    }
    request_of_all(PTRACE_DETACH);
    return 0;
}

static void reply(const cti_question_t *question, const char *set, const char *text)
{
    MUST(cti_be_reply(question, set, text, strlen(text)) == 0);
}

static void answer(const cti_question_t *question)
{
    const char *word = question->data;
    bool has_rank_0 = cti_be_getNodeFirstPE() == 0;
    if (strcmp(word, "parity") == 0) {
        for (int i = 0; i < ranks->numPids; i++) {
            AUTO_FREE char *rank = xformat("%d", ranks->pids[i].rank);
            reply(question, rank, ranks->pids[i].rank % 2 ? "odd" : "even");
        }
    } else if (strcmp(word, "notices") == 0) {
        for (const char *letter = "cab"; *letter; letter++)
            MUST(cti_be_sendNotice(NULL, letter, 1) == 0);
    } else if (strcmp(word, "first stays silent") == 0 && has_rank_0) {
        return;
    } else if (strcmp(word, "first quits") == 0 && has_rank_0) {
        exit(7);
    } else if (strcmp(word, "quit") == 0) {
        exit(has_rank_0 ? 5 : 2);
    } else {
        MUST(cti_be_reply(question, question->ranks, question->data, question->size) == 0);
    }
    MUST(cti_be_finishAnswer(question) == 0);
}

static int serve(void)
{
    struct pollfd channel = {.fd = cti_be_getChannelDescriptor(), .events = POLLIN};
    MUST(channel.fd >= 0);
    static cti_question_t *question;
    while (poll(&channel, 1, -1) == 1 && (question = cti_be_readQuestion())) {
        answer(question);
        free(question);
    }
    return 0;
}

static int dispatch(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], "run") == 0)
        return run(argv + 2);
    if (strcmp(argv[1], "name") == 0)
        return print_name();
    if (argc > 3 && strcmp(argv[1], "connect") == 0)
        return connect_to(argv[2], argv[3]);
    if (strcmp(argv[1], "resume") == 0 || strcmp(argv[1], "pause") == 0)
        return trace(argv[2]);
    MUST(strcmp(argv[1], "serve") == 0);
    return serve();
}

int main(int argc, char **argv)
{
    MUST(argc > 1);
    ranks = cti_be_findAppPids();
    MUST(ranks && ranks->numPids > 0);
    int status = dispatch(argc, argv);
    cti_be_destroyPidList(ranks);
    return status;
}
