/* Saving and loading reports, and the table of formats. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/report/report.h"
#include "common/files.h"

const struct report_format report_formats[] = {
    {"text", print_text}, {"json", print_json}, {"folded", print_folded}, {"html", print_html}, {0},
};

int parse_format(const char *text, const struct report_format **format)
{
    for (*format = report_formats; (*format)->name; ++*format)
        if (strcmp(text, (*format)->name) == 0)
            return 0;
    return failure("'%s' is not a format: choose text, json, folded or html", text);
}

/* Escaping all but ASCII keeps control codes from a terminal. */
static char *json_document(const json_t *report)
{
    AUTO_FREE char *text =
        json_dumps(report, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    return xformat("%s\n", text ? text : "null");
}

void print_json(FILE *out, const json_t *report)
{
    AUTO_FREE char *text = json_document(report);
    fputs(text, out);
}

/* Whether PATH is written to as it is, and not replaced. */
static bool is_stream(const char *path)
{
    struct stat status;

    return strncmp(path, "/dev/std", 8) == 0 || strncmp(path, "/dev/fd/", 8) == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

int report_check_path(const char *path)
{
    AUTO_FREE char *target = realpath(path, NULL);
    AUTO_FREE char *draft = xformat("%s.XXXXXX", target ? target : path);
    struct stat status;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return failure("cannot save the report as %s: it is a directory", path);
    bool in_place = is_stream(path);
    AUTO_CLOSE int fd = in_place ? -1 : mkostemp(draft, O_CLOEXEC);
    if (in_place ? access(path, W_OK) < 0 : fd < 0 || unlink(draft) < 0)
        return failure("cannot save the report as %s: %m", path);
    return 0;
}

int report_save(const json_t *report, const char *path)
{
    AUTO_FREE char *text = json_document(report);
    AUTO_FREE char *target = realpath(path, NULL);

    if (is_stream(path)) {
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 || fcntl(fd, F_SETFL, O_APPEND) < 0 ||
            file_write_all(fd, text, strlen(text)) < 0)
            return failure("cannot write %s: %m", path);
        return 0;
    }
    mode_t mask = umask(0);
    umask(mask);
    return file_replace(target ? target : path, text, strlen(text), 0666 & ~mask);
}

static int check_entries(const json_t *report, const char *key)
{
    json_t *entries = json_object_get(report, key);

    if (entries && !json_is_array(entries))
        return failure("'%s' is not a list", key);
    JSON_FOREACH (entry, entries) {
        AUTO_RANGESET struct rangeset ranks = ranks_of(entry);
        json_t *frames = json_object_get(entry, "frames");
        if (!ranks.count || (frames && !json_is_array(frames) && !json_is_null(frames)))
            return failure("entry %zu of '%s' has no proper ranks or frames", entry_index, key);
    }
    return 0;
}

static int check_report(const json_t *report)
{
    if (!json_is_integer(json_object_get(report, "format")) || !text_of(report, "outcome"))
        return failure("it has no format number or no outcome");
    if (number_of(report, "format") != REPORT_FORMAT)
        return failure("it has format %lld, which needs a later cti", number_of(report, "format"));
    return check_entries(report, "failures") < 0 || check_entries(report, "groups") < 0
               ? -1
               : check_entries(report, "missing");
}

struct source {
    FILE *file;
    size_t size; /* so far */
};

static size_t read_more(void *buffer, size_t size, void *context)
{
    static const char byte_order_mark[] = {'\xef', '\xbb', '\xbf'};
    struct source *source = context;
    size_t got = source->size < FILE_READ_LIMIT ? fread(buffer, 1, size, source->file) : 0;

    if (!source->size && got >= sizeof byte_order_mark &&
        memcmp(buffer, byte_order_mark, sizeof byte_order_mark) == 0)
        memset(buffer, ' ', sizeof byte_order_mark);
    source->size += got;
    return got;
}

/* Parses as it reads, so that what is no report is refused at its first wrong byte. */
static json_t *parse_file(FILE *file)
{
    struct source source = {.file = file};
    json_error_t error;
    json_t *value = json_load_callback(read_more, &source, 0, &error);

    if (value)
        return value;
    if (ferror(file))
        error_set("%m");
    else if (source.size >= FILE_READ_LIMIT)
        error_set("the limit is 1 GiB");
    else
        error_set("line %d: %s", error.line, error.text);
    return NULL;
}

json_t *report_load(const char *path)
{
    FILE *file = fopen(strcmp(path, "-") == 0 ? "/dev/stdin" : path, "re");

    if (!file) {
        error_set("cannot read %s: %m", path);
        return NULL;
    }
    json_t *report = parse_file(file);
    fclose(file);
    if (report && check_report(report) == 0)
        return report;
    error_set("cannot show %s as a report from `cti run --report` or `--format json`: %s", path,
              error_text());
    json_decref(report);
    return NULL;
}
