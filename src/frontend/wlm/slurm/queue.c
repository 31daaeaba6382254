#include "frontend/wlm/slurm/queue.h"

#include <ctype.h>
#include <string.h>

#include "common/strv.h"

/* Cuts LINE at the first COUNT - 1 bars, so that the last field may have bars of its own. */
static bool split_fields(char *line, char **fields, size_t count)
{
    size_t length = strlen(line);

    while (length > 0 && isspace((unsigned char)line[length - 1]))
        length--;
    if (length == 0 || line[length - 1] != '|')
        return false;
    line[length - 1] = 0;
    for (size_t i = 0; i < count; i++) {
        if (!line)
            return false;
        line += strspn(line, " ");
        fields[i] = i + 1 < count ? strsep(&line, "|") : line;
    }
    return true;
}

static bool is_number(const char *text)
{
    return isdigit((unsigned char)*text);
}

static uint32_t number_in(const char *text)
{
    return (uint32_t)strtoul(text, NULL, 10);
}

/* [DAYS-][HOURS:]MINUTES:SECONDS, or a word where there is no limit or it is past. */
static double parse_time_left(const char *text)
{
    char *at;
    double seconds = 0, days = strchr(text, '-') ? (double)strtol(text, &at, 10) : 0;

    if (!is_number(text))
        return strcmp(text, "INVALID") == 0 ? 0 : -1;
    for (at = strchr(text, '-') ? strchr(text, '-') + 1 : (char *)text; is_number(at);
         at += *at == ':')
        seconds = 60 * seconds + (double)strtol(at, &at, 10);
    return days * 86400 + seconds;
}

void slurm_parse_allocations(struct slurm_queue *queue, const char *text)
{
    enum {
        NUMBER,
        PRINTED,
        LEADER,
        GROUP,
        USER,
        STATE,
        TIME_LEFT,
        FIELDS
    };
    AUTO_STRV char **lines = strv_split(text, "\n");

    for (char **line = lines; line && *line; line++) {
        char *field[FIELDS];
        if (!split_fields(*line, field, FIELDS) || !is_number(field[NUMBER]))
            continue;
        bool heterogeneous = is_number(field[LEADER]) && number_in(field[LEADER]);
        *APPEND(queue->allocations, queue->allocation_count) = (struct slurm_allocation){
            .number = number_in(field[NUMBER]),
            .leader = number_in(field[heterogeneous ? LEADER : NUMBER]),
            .family = number_in(field[PRINTED]),
            .group = heterogeneous ? (int)number_in(field[GROUP]) : -1,
            .user = number_in(field[USER]),
            .running = strcmp(field[STATE], "RUNNING") == 0,
            .over = strv_contains(STRV("COMPLETING", "COMPLETED", "CANCELLED", "FAILED", "TIMEOUT",
                                       "NODE_FAIL", "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE",
                                       "PREEMPTED"),
                                  field[STATE]),
            .seconds_left = parse_time_left(field[TIME_LEFT])};
    }
}

void slurm_parse_steps(struct slurm_queue *queue, const char *text)
{
    enum {
        ID,
        JOB,
        TASKS,
        NODES,
        STARTED,
        NAME,
        FIELDS
    };
    AUTO_STRV char **lines = strv_split(text, "\n");

    for (char **line = lines; line && *line; line++) {
        char *field[FIELDS];
        const char *dot = split_fields(*line, field, FIELDS) ? strchr(field[ID], '.') : NULL;
        struct tm started = {.tm_isdst = -1};

        /* Batch, extern and interactive steps have words for numbers. */
        if (!dot || !is_number(dot + 1) || strcmp(field[NAME], SLURM_DAEMON_STEP) == 0)
            continue;
        *APPEND(queue->steps, queue->step_count) = (struct slurm_step){
            .id = xstrndup(field[ID], (size_t)(dot - field[ID]) + strcspn(dot, "+ ")),
            .job = number_in(field[JOB]),
            .step = number_in(dot + 1),
            .tasks = number_in(field[TASKS]),
            .nodes = xstrdup(field[NODES]),
            .name = xstrdup(field[NAME]),
            .started = strptime(field[STARTED], "%Y-%m-%dT%H:%M:%S", &started) ? mktime(&started)
                                                                               : time(NULL)};
    }
}

void slurm_queue_clear(struct slurm_queue *queue)
{
    for (size_t i = 0; i < queue->step_count; i++) {
        free(queue->steps[i].id);
        free(queue->steps[i].nodes);
        free(queue->steps[i].name);
    }
    free(queue->steps);
    free(queue->allocations);
    *queue = (struct slurm_queue){0};
}

const struct slurm_allocation *slurm_allocation_of(const struct slurm_queue *queue, uint32_t number)
{
    for (size_t i = 0; i < queue->allocation_count; i++)
        if (queue->allocations[i].number == number)
            return &queue->allocations[i];
    return NULL;
}

char *slurm_field(const char *line, const char *name)
{
    size_t length = strlen(name);

    for (const char *at = line; (at = strstr(at, name)); at++)
        if ((at == line || at[-1] == ' ') && at[length] == '=')
            return xstrndup(at + length + 1, strcspn(at + length + 1, " \r\n"));
    return NULL;
}
