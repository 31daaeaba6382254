#include "frontend/wlm/flux/output.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/strv.h"

/* The states of Flux's RFC 21 are bits, in the order in which a job has them. */
enum {
    STATE_RUN = 16
};

static char *encode_f58(uint64_t number)
{
    static const char DIGITS[] = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
    char text[16] = "", *at = text + sizeof text - 1;

    do
        *--at = DIGITS[number % strlen(DIGITS)];
    while (number /= strlen(DIGITS));
    return xformat("f%s", at);
}

static const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static char *describe_outcome(const json_t *job)
{
    const char *type = text_in(job, "exception_type"), *note = text_in(job, "exception_note");
    const json_t *success = json_object_get(job, "success");

    if (!*type)
        return xstrdup(!success ? "" : json_is_true(success) ? "completed" : "failed");
    char *outcome = xformat("exception %.40s%s%.500s", type, *note ? ": " : "", note);
    for (char *at = outcome; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = ' ';
    return outcome;
}

static int read_nodes(struct flux_record *record, const json_t *job)
{
    const char *ranks = text_in(job, "ranks");
    AUTO_FREE char *bare = xstrndup(ranks + (*ranks == '['), strcspn(ranks + (*ranks == '['), "]"));

    if (*bare && (rangeset_parse(&record->brokers, bare) < 0 ||
                  hostlist_expand(&record->hosts, text_in(job, "nodelist")) < 0))
        return -1;
    if (rangeset_size(&record->brokers) != strv_count(record->hosts))
        return failure("Flux gives job %s the brokers %.100s but the hosts %.200s", record->id,
                       ranks, text_in(job, "nodelist"));
    return 0;
}

int flux_parse_record(struct flux_record *record, const char *line)
{
    json_auto_t *job = json_loads(line, 0, NULL);
    json_int_t number, user, state;

    flux_record_clear(record);
    if (json_unpack(job, "{sIsIsI}", "id", &number, "userid", &user, "state", &state) < 0)
        return failure("what Flux says of a job cannot be read");
    const char *uri = text_in(json_object_get(json_object_get(job, "annotations"), "user"), "uri");
    *record =
        (struct flux_record){.number = (uint64_t)number,
                             .id = encode_f58((uint64_t)number),
                             .name = xstrdup(text_in(job, "name")),
                             .user = (uid_t)user,
                             .phase = state < STATE_RUN    ? FLUX_PENDING
                                      : state == STATE_RUN ? FLUX_RUNNING
                                                           : FLUX_OVER,
                             .outcome = describe_outcome(job),
                             .expiration = json_number_value(json_object_get(job, "expiration")),
                             .uri = *uri ? xstrdup(uri) : NULL};
    return read_nodes(record, job);
}

void flux_record_clear(struct flux_record *record)
{
    free(record->id);
    free(record->name);
    free(record->outcome);
    free(record->uri);
    rangeset_clear(&record->brokers);
    strv_clear(&record->hosts);
    *record = (struct flux_record){0};
}

bool flux_starts_instance(const char *jobspec)
{
    json_auto_t *root = json_loads(jobspec, 0, NULL);
    const char *program, *subcommand;

    return json_unpack(root, "{s[{s[ss]}]}", "tasks", "command", &program, &subcommand) == 0 &&
           strcmp(basename(program), "flux") == 0 &&
           (strcmp(subcommand, "broker") == 0 || strcmp(subcommand, "start") == 0);
}

bool flux_log_has(const char *log, const char *name)
{
    AUTO_STRV char **lines = strv_split(log, "\n");

    for (char **line = lines; line && *line; line++) {
        json_auto_t *event = json_loads(*line, 0, NULL);
        if (strcmp(text_in(event, "name"), name) == 0)
            return true;
    }
    return false;
}

const char *flux_next_process(char **text, pid_t *pid)
{
    char *host = strsep(text, ",\n"), *colon = host ? strrchr(host, ':') : NULL, *end;

    if (!colon || colon == host)
        return NULL;
    *colon = 0;
    long number = strtol(colon + 1, &end, 10);
    *pid = (pid_t)number;
    return !*end && number > 0 && number <= INT32_MAX ? host : NULL;
}

void flux_parse_labels(struct rangeset *brokers, const char *text)
{
    AUTO_STRV char **lines = strv_split(text, "\n");

    for (char **line = lines; line && *line; line++) {
        char *end;
        unsigned long broker = strtoul(*line, &end, 10);
        if (end > *line && *end == ':' && broker <= RANGESET_MAX)
            rangeset_add(brokers, (uint32_t)broker);
    }
}
