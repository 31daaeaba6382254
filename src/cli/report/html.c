/* A report as one page that needs nothing else. It can be read without its script. */
#include "cli/output.h"
#include "cli/report/report.h"
#include "cli/report/tree.h"
#include "cli/report/words.h"

static const unsigned char style_sheet[] = {
#include "page.css.inc"
};
static const unsigned char script[] = {
#include "page.js.inc"
};

static void put_escaped(FILE *out, const char *text)
{
    AUTO_FREE char *safe = printable(text, "");

    for (const char *at = safe; *at; at++) {
        if (*at == '<' || *at == '>' || *at == '&' || *at == '"' || *at == '\'')
            fprintf(out, "&#%d;", *at);
        else
            fputc(*at, out);
    }
}

/* Takes TEXT. */
static void put_element(FILE *out, const char *tag, const char *class, char *text)
{
    fprintf(out, *class ? "<%s class=\"%s\">" : "<%s%s>", tag, class);
    put_escaped(out, text);
    fprintf(out, "</%s>", tag);
    free(text);
}

static void put_frame(FILE *out, const json_t *frame, struct repeat repeat)
{
    AUTO_FREE char *details =
        xformat("%s, %s+%s, build id %s", text_or(frame, "file", "no source file"),
                text_or(frame, "module", "no module"), text_or(frame, "offset", "?"),
                text_or(frame, "build_id", "unknown"));

    fputs("<span class=\"frame\" title=\"", out);
    put_escaped(out, details);
    fputs("\">", out);
    put_element(out, "b", "", xstrdup(words_function(frame)));
    fputc(' ', out);
    put_element(out, "i", "", words_location(frame, repeat));
    fputs("</span>", out);
}

static void put_name(FILE *out, const struct branch *branch)
{
    if (branch->frame)
        put_frame(out, branch->frame, branch->repeat);
    else
        put_element(out, "span", "frame", xstrdup(branch->title));
}

/* One element that folds for each stretch along which the stacks do not part. */
static void put_branch(FILE *out, const json_t *report, const struct branch *branch)
{
    const struct branch *end = branch;
    size_t count = rangeset_size(&branch->ranks);
    double all = (double)number_of(report, "ranks");

    while (branch_sequel(end))
        end = branch_sequel(end);
    fprintf(out, "<details open class=\"branch%s%s\"><summary>", end->stands_out ? " odd" : "",
            branch->child_count ? "" : " leaf");
    put_name(out, branch);
    if (end != branch) {
        fputs("<span class=\"hint\">", out);
        put_escaped(out, end->frame ? words_function(end->frame) : end->title);
        fputs("</span>", out);
    }
    fputs("<span class=\"who\">", out);
    if (end->motion)
        put_element(out, "i", "", xstrdup(end->motion));
    put_element(out, "span", "set", words_ranks(report, &branch->ranks));
    fprintf(out, "<span class=\"count\">%zu rank%s</span>", count, plural(count));
    fprintf(out,
            "<span class=\"bar\"><span style=\"width:%.1f%%\"></span></span></span></summary>\n",
            all >= (double)count ? 100 * (double)count / all : 100);
    while ((branch = branch_sequel(branch))) {
        fputs(branch == end ? "<div class=\"row last\">" : "<div class=\"row\">", out);
        put_name(out, branch);
        fputs("</div>\n", out);
    }
    for (size_t i = 0; i < end->child_count; i++)
        put_branch(out, report, end->children[i]);
    fputs("</details>\n", out);
}

static void put_tree(FILE *out, const json_t *report, const char *heading, json_t *groups,
                     const json_t *failure)
{
    AUTO_TREE struct tree tree = tree_build(groups, failure);
    const struct branch *root = tree.branches[0];

    if (root->child_count)
        fprintf(out, "<h2>%s</h2>\n", heading);
    for (size_t i = 0; i < root->child_count; i++)
        put_branch(out, report, root->children[i]);
}

static void put_failure(FILE *out, const json_t *report, const json_t *failure)
{
    AUTO_ROWS struct rows rows = rows_of(json_object_get(failure, "frames"), INNERMOST_FIRST);

    fputs("<section class=\"failure\"><details open class=\"branch\">", out);
    put_element(out, "summary", "cause", words_failure(report, failure));
    for (size_t i = 0; i < rows.count; i++) {
        fprintf(out, "<div class=\"row\"><span class=\"depth\">#%zu</span>", rows.rows[i].depth);
        put_frame(out, rows.rows[i].frame, rows.rows[i].repeat);
        fputs("</div>\n", out);
    }
    fputs("</details>\n", out);
    put_tree(out, report, words_others(failure), json_object_get(failure, "threads"), failure);
    fputs("</section>\n", out);
}

static void put_processes(FILE *out, const json_t *report)
{
    fputs("<details class=\"processes\"><summary>Processes</summary><table>\n"
          "<thead><tr><th>Rank</th><th>Host</th><th>Pid</th><th>State</th></tr></thead><tbody>\n",
          out);
    JSON_FOREACH (process, json_object_get(report, "processes")) {
        fprintf(out, "<tr><td>%lld</td>", number_of(process, "rank"));
        put_element(out, "td", "", xstrdup(text_or(process, "host", "")));
        fprintf(out, "<td>%lld</td>", number_of(process, "pid"));
        put_element(out, "td", "", xstrdup(text_or(process, "state", "")));
        fputs("</tr>\n", out);
    }
    fputs("</tbody></table></details>\n", out);
}

void print_html(FILE *out, const json_t *report)
{
    json_t *failures = json_object_get(report, "failures");

    fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
          out);
    put_element(out, "title", "", words_headline(report));
    fprintf(out, "\n<style>\n%.*s</style></head><body>\n", (int)sizeof style_sheet, style_sheet);
    put_element(out, "h1", "", words_headline(report));
    fputs("\n<nav><input type=\"search\" id=\"search\" aria-label=\"Search\" "
          "placeholder=\"Function, file, host or rank number\">"
          "<button id=\"unfold\">Unfold all</button><button id=\"fold\">Fold all</button>"
          "<output id=\"found\"></output></nav>\n",
          out);
    JSON_FOREACH (failure, failures)
        put_failure(out, report, failure);
    put_tree(out, report, json_array_size(failures) ? "The other ranks" : "Stacks",
             json_object_get(report, "groups"), NULL);
    JSON_FOREACH (missing, json_object_get(report, "missing"))
        put_element(out, "p", "note", words_missing(report, missing));
    JSON_FOREACH (core, json_object_get(report, "cores"))
        put_element(out, "p", "note", words_core(core));
    char *exited = words_exited(report);
    if (exited)
        put_element(out, "p", "note", exited);
    put_processes(out, report);
    fprintf(out, "<script>\n%.*s</script></body></html>\n", (int)sizeof script, script);
}
