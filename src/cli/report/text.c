/* A report for a terminal or a job's log. */
#include <string.h>

#include "cli/output.h"
#include "cli/report/report.h"
#include "cli/report/tree.h"
#include "cli/report/words.h"

enum {
    LEAST_COLUMN = 48, /* where the counts of ranks start */
    MOST_COLUMN = 72,
    STAIRS = 6 /* frames that are indented further although the stacks do not part */
};

struct page {
    FILE *out;
    const struct palette *colour;
    const json_t *report;

    /* A tree is gone through twice: with OUT unset, to measure it. */
    size_t column;
    int digits;
};

static size_t width_of(const char *text)
{
    size_t width = 0;

    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

/* Prints TEXT, which it takes. */
static void print_line(const struct page *page, const char *lead, const char *style, char *text)
{
    AUTO_FREE char *safe = printable(text, "");

    fprintf(page->out, "%s%s%s%s\n", lead, style, safe, *style ? page->colour->plain : "");
    free(text);
}

/* Returns the width of what it printed, or would have. */
static size_t print_frame(const struct page *page, const char *style, const char *name,
                          const json_t *frame, struct repeat repeat)
{
    AUTO_FREE char *location = frame ? words_location(frame, repeat) : xstrdup("");
    AUTO_FREE char *function = printable(name, ""), *place = printable(location, "");

    if (page->out)
        fprintf(page->out, "%s%s%s", style, function, *style ? page->colour->plain : "");
    if (page->out && *place)
        fprintf(page->out, "  %s%s%s", page->colour->dim, place, page->colour->plain);
    return width_of(function) + (*place ? 2 + width_of(place) : 0);
}

static void print_ranks(const struct page *page, const struct branch *branch, size_t width)
{
    size_t count = rangeset_size(&branch->ranks);
    size_t samples = (size_t)number_of(page->report, "samples");
    AUTO_FREE char *ranks = words_abridge(words_ranks(page->report, &branch->ranks));
    AUTO_FREE char *share = samples > 1 && count
                                ? xformat("%3zu%%  ", 100 * branch->samples / samples / count)
                                : xstrdup("");

    fprintf(page->out, "%*s", width + 2 < page->column ? (int)(page->column - width) : 2, "");
    print_line(page, "", branch->stands_out ? page->colour->notice : "",
               xformat("%s%*zu rank%s  %s%s%s", share, page->digits, count, count == 1 ? " " : "s",
                       ranks, branch->motion ? "  " : "", branch->motion ? branch->motion : ""));
}

static void print_row(struct page *page, const struct branch *branch, const char *indent,
                      const char *joint)
{
    if (page->out)
        fprintf(page->out, "%s%s", indent, joint);
    size_t width = width_of(indent) + width_of(joint) +
                   print_frame(page, branch->stands_out ? page->colour->notice : "",
                               branch->frame ? words_function(branch->frame) : branch->title,
                               branch->frame, branch->repeat);
    if (branch_sequel(branch)) {
        if (page->out)
            fputc('\n', page->out);
    } else if (page->out) {
        print_ranks(page, branch, width);
    } else {
        int digits = snprintf(NULL, 0, "%zu", rangeset_size(&branch->ranks));
        page->digits = digits > page->digits ? digits : page->digits;
        if (width + 2 > page->column && width + 2 <= MOST_COLUMN)
            page->column = width + 2;
    }
}

/* JOINT goes before the branch's first line, and MARGIN before all the others. */
static void print_branch(struct page *page, const struct branch *branch, const char *outer,
                         const char *joint, const char *margin)
{
    AUTO_FREE char *indent = xformat("%s%s", outer, margin);
    size_t length = 0;

    for (const struct branch *at = branch; (at = branch_sequel(at));)
        length++;
    print_row(page, branch, outer, joint);
    while (branch_sequel(branch)) {
        branch = branch_sequel(branch);
        print_row(page, branch, indent, length <= STAIRS ? "└─ " : "");
        if (length <= STAIRS) {
            char *deeper = xformat("%s   ", indent);
            free(indent);
            indent = deeper;
        }
    }
    for (size_t i = 0; i < branch->child_count; i++) {
        bool last = i + 1 == branch->child_count;
        print_branch(page, branch->children[i], indent, last ? "└─ " : "├─ ", last ? "   " : "│  ");
    }
}

static void print_tree(const struct page *page, json_t *groups, const json_t *failure)
{
    AUTO_TREE struct tree tree = tree_build(groups, failure);
    const char *indent = failure ? "  " : "";
    const struct branch *root = tree.branches[0];
    struct page pass = {.colour = page->colour, .report = page->report, .column = LEAST_COLUMN};

    for (size_t i = 0; i < root->child_count; i++)
        print_branch(&pass, root->children[i], indent, "", "");
    pass.out = page->out;
    for (size_t i = 0; i < root->child_count; i++) {
        if (i > 0 && (root->children[i - 1]->child_count || root->children[i]->child_count))
            fputc('\n', page->out);
        print_branch(&pass, root->children[i], indent, "", "");
    }
}

static void print_failure(const struct page *page, const json_t *failure)
{
    AUTO_ROWS struct rows rows = rows_of(json_object_get(failure, "frames"), INNERMOST_FIRST);
    json_t *threads = json_object_get(failure, "threads");

    print_line(page, "\n", page->colour->alarm, words_failure(page->report, failure));
    for (size_t i = 0; i < rows.count; i++) {
        const struct row *row = &rows.rows[i];
        fprintf(page->out, "  #%-2zu ", row->depth);
        print_frame(page, i == 0 ? page->colour->bold : "", words_function(row->frame), row->frame,
                    row->repeat);
        fputc('\n', page->out);
    }
    if (json_array_size(threads)) {
        fprintf(page->out, "\n  %s:\n", words_others(failure));
        print_tree(page, threads, failure);
    }
}

void print_text(FILE *out, const json_t *report)
{
    struct page page = {.out = out, .colour = palette_for(out), .report = report};
    json_t *failures = json_object_get(report, "failures");
    json_t *groups = json_object_get(report, "groups");
    const char *lead = "\n";

    print_line(&page, "cti: ", page.colour->bold, words_headline(report));
    JSON_FOREACH (failure, failures)
        print_failure(&page, failure);
    if (json_array_size(groups)) {
        fputs(json_array_size(failures) ? "\nThe other ranks:\n" : "\n", out);
        print_tree(&page, groups, NULL);
    }
    JSON_FOREACH (missing, json_object_get(report, "missing")) {
        print_line(&page, lead, page.colour->notice, words_missing(report, missing));
        lead = "";
    }
    JSON_FOREACH (core, json_object_get(report, "cores")) {
        print_line(&page, lead, "", words_core(core));
        lead = "";
    }
    char *exited = words_exited(report);
    if (exited)
        print_line(&page, lead, "", exited);
}
