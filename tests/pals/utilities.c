/* palstat, palscmd, palscp and palsig, and the tests' own probe: one program, by its name. */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "wire.h"

struct node {
    char *host;
    int fd;
};

/* Never closed: shepherds start a tool or send a signal only when these end with the program. */
static struct node *nodes;
static size_t node_count;

static struct {
    char **hosts;
    const char *source, *name, *signal;
    bool table;
    char **operands;
} given;

static int connection(const char *host)
{
    for (size_t i = 0; i < node_count; i++)
        if (strcmp(nodes[i].host, host) == 0)
            return nodes[i].fd;
    int fd = node_connect(host, "relay", false);
    *APPEND(nodes, node_count) = (struct node){xstrdup(host), fd};
    return fd;
}

static void ask(const char *host, const char *apid, enum frame_type type, int value,
                struct evbuffer *data)
{
    struct evbuffer *out = evbuffer_new();
    frame_put(out, SELECT, 0, apid, strlen(apid));
    frame_put(out, type, value, data ? evbuffer_pullup(data, -1) : NULL,
              data ? evbuffer_get_length(data) : 0);
    send_buffer(connection(host), out);
    evbuffer_free(out);
}

static struct frame reply_from(const char *host)
{
    struct frame reply = {0};
    if (!frame_receive(connection(host), &reply))
        errx(1, "Couldn't connect to %s", host);
    return reply;
}

static char *consent_from(const char *host)
{
    struct frame reply = reply_from(host);
    if (reply.value)
        errx(1, "%s: %s", host, reply.data);
    return reply.data;
}

static char **chosen_hosts(void)
{
    if (!given.hosts)
        given.hosts = hosts_from_allocation("PALS");
    if (!given.hosts)
        errx(1, "No host given, and not in an allocation");
    return given.hosts;
}

static char *ask_first(const char *apid, enum frame_type type)
{
    ask(chosen_hosts()[0], apid, type, 0, NULL);
    return consent_from(chosen_hosts()[0]);
}

/* Asks every node of the application, and gives the lines of all the replies. */
static char **ask_all(const char *apid, enum frame_type type, int value, struct evbuffer *data)
{
    AUTO_FREE char *list = ask_first(apid, ASK_NODES);
    AUTO_STRV char **hosts = hosts_from_list(list);
    for (char **host = hosts; *host; host++)
        ask(*host, apid, type, value, data);
    char **all = NULL;
    for (char **host = hosts; *host; host++) {
        AUTO_FREE char *text = consent_from(*host);
        AUTO_STRV char **lines = strv_split(text, "\n");
        strv_extend(&all, lines);
    }
    return all;
}

static int by_rank(const void *left, const void *right)
{
    return (int)(strtol(*(char *const *)left, NULL, 10) - strtol(*(char *const *)right, NULL, 10));
}

static bool palstat(size_t count)
{
    if (count > 1 || (given.table && count == 0))
        return false;
    if (!given.table) {
        AUTO_FREE char *text =
            count ? ask_first(given.operands[0], ASK_STATUS) : ask_first("", ASK_ALL);
        fputs(text, stdout);
        return true;
    }
    AUTO_STRV char **rows = ask_all(given.operands[0], ASK_TABLE, 0, NULL);
    if (!rows)
        errx(1, "Application has no ranks");
    qsort(rows, strv_count(rows), sizeof *rows, by_rank);
    puts("HOST EXECUTABLE PID");
    for (char **row = rows; *row; row++)
        puts(strchr(*row, ' ') + 1);
    return true;
}

static void add_strings(struct evbuffer *out, char *const *strings)
{
    for (; *strings; strings++)
        evbuffer_add(out, *strings, strlen(*strings) + 1);
}

static bool palscmd(size_t count)
{
    if (count < 2)
        return false;
    AUTO_FREE char *id = random_uuid();
    struct evbuffer *data = evbuffer_new();
    add_strings(data, STRV(id));
    add_strings(data, given.operands + 1);
    add_strings(data, environ);
    free(ask_all(given.operands[0], ASK_TOOL, (int)count - 1, data));
    evbuffer_free(data);
    fprintf(stderr, "Launched tool helper %s\n", id);
    return true;
}

static bool palscp(size_t count)
{
    if (count != 1 || !given.source || !given.name)
        return false;
    struct evbuffer *data = evbuffer_new();
    add_strings(data, STRV(given.name));
    add_file(data, given.source);
    char **hosts = chosen_hosts();
    for (char **host = hosts; *host; host++)
        ask(*host, given.operands[0], ASK_COPY, host == hosts, data);
    for (char **host = hosts; *host; host++)
        free(consent_from(*host));
    evbuffer_free(data);
    return true;
}

static int signal_number(const char *text)
{
    for (int number = 1; number < NSIG; number++) {
        const char *abbreviation = sigabbrev_np(number);
        AUTO_FREE char *name = xformat("SIG%s", abbreviation ? abbreviation : "?");
        if (isdigit((unsigned char)*text) ? whole_number("signal", text) == number
                                          : strcmp(text, name) == 0)
            return number;
    }
    errx(1, "Invalid signal '%s'", text);
}

static bool palsig(size_t count)
{
    if (count != 1 || !given.signal)
        return false;
    free(ask_all(given.operands[0], ASK_SIGNAL, signal_number(given.signal), NULL));
    return true;
}

/* For each apid read, prints `RANK HOST PID STATE CONTINUED` lines and then an empty one. */
static bool probe(size_t count)
{
    char apid[64];
    while (count == 0 && scanf("%63s", apid) == 1) {
        for (char **host = chosen_hosts(); *host; host++)
            ask(*host, apid, ASK_STATES, 0, NULL);
        for (char **host = chosen_hosts(); *host; host++) {
            AUTO_FRAME struct frame reply = reply_from(*host);
            fputs(reply.value ? "" : reply.data, stdout);
        }
        puts("");
        fflush(stdout);
    }
    return count == 0;
}

static const struct utility {
    const char *name, *options, *usage;
    bool (*run)(size_t operand_count); /* false for bad usage */
} utilities[] = {
    {"palstat", "+n:p", "[-n HOST] [-p] [APID]", palstat},
    {"palscmd", "+n:", "[-n HOST] APID COMMAND [ARGUMENT...]", palscmd},
    {"palscp", "+L:l:f:d:", "[-L HOSTS | -l FILE] -f SOURCE -d NAME APID", palscp},
    {"palsig", "+n:s:", "[-n HOST] -s SIGNAL APID", palsig},
    {"probe", "+L:", "[-L HOSTS] <APIDS", probe},
};

static bool read_options(const struct utility *utility, int argc, char **argv)
{
    static const struct option long_options[] = {{"node", required_argument, NULL, 'n'},
                                                 {"proctable", no_argument, NULL, 'p'},
                                                 {"version", no_argument, NULL, 'V'},
                                                 {0}};
    for (int letter;
         (letter = getopt_long(argc, argv, utility->options, long_options, NULL)) > 0;) {
        if (letter == 'V')
            exit_with_version();
        if (!strchr(utility->options, letter))
            return false;
        if (letter == 'n' || letter == 'L')
            given.hosts = hosts_from_list(optarg);
        else if (letter == 'l')
            given.hosts = hosts_from_file(optarg);
        else if (letter == 'f')
            given.source = optarg;
        else if (letter == 'd')
            given.name = optarg;
        else if (letter == 's')
            given.signal = optarg;
        else
            given.table = true;
    }
    given.operands = argv + optind;
    return true;
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    for (const struct utility *utility = utilities; utility < utilities + COUNT_OF(utilities);
         utility++) {
        if (strcmp(utility->name, program_invocation_short_name) != 0)
            continue;
        if (!read_options(utility, argc, argv) || !utility->run(strv_count(given.operands)))
            errx(2, "usage: %s %s", utility->name, utility->usage);
        return 0;
    }
    errx(2, "no utility has this name");
}
