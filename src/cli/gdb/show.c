#include "cli/gdb/show.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "cli/gdb/mi.h"
#include "cli/gdb/protocol.h"
#include "cli/output.h"
#include "common/hostlist.h"
#include "common/strv.h"

enum {
    TAG_LIMIT = 24 /* a longer set gets a line to itself */
};

void show_answer(const struct debugging *debugging, const struct rangeset *ranks, const char *text)
{
    const struct palette *colour = palette_for(stdout);
    AUTO_FREE char *set = rangeset_format(ranks);
    AUTO_FREE char *safe = printable(text, "\n\t");
    AUTO_FREE char *tag = debugging->records
                              ? xformat("[%s]", set)
                              : xformat("%s[%s]%s", colour->bold, set, colour->plain);
    bool is_heading = !debugging->records && strlen(set) > TAG_LIMIT;

    if (is_heading && *safe)
        puts(tag);
    for (char *rest = debugging->records ? (char *)text : safe; *rest;) {
        int length = (int)strcspn(rest, "\n");
        if (length)
            printf("%s %.*s\n", is_heading ? "   " : tag, length, rest);
        rest += length + (rest[length] != '\0');
    }
    fflush(stdout);
}

void show_interrupt(const struct debugging *debugging)
{
    if (!debugging->records && isatty(STDOUT_FILENO))
        puts("");
}

/* Ranks whose records differ in places still share the rest. Going line by line through all the
 * answers at once lets those meet. */
static void show_records(const struct debugging *debugging, const struct fold *answers)
{
    AUTO_FOLD struct fold records = {.ordered = true};
    AUTO_FREE size_t *offsets = xcalloc(answers->count + 1, sizeof *offsets);

    for (bool more = true; more;) {
        more = false;
        FOLD_FOREACH (answer, answers) {
            size_t *offset = &offsets[answer - answers->entries];
            struct fold_value line = {.data = answer->value.data + *offset};
            if (*offset >= answer->value.size)
                continue;
            line.size = strcspn(line.data, "\n");
            *offset += line.size + 1;
            fold_add(&records, line, &answer->set);
            more = true;
        }
    }
    FOLD_FOREACH (record, &records)
        show_answer(debugging, &record->set, record->value.data);
}

/* Where TEXT names a place in the value history, as in "$3 = ": the digits. Otherwise NULL. */
static const char *history_number(const char *text)
{
    static const char returned[] = "Value returned is $";
    const char *digits = *text == '$' ? text + 1 : strstr(text, returned);

    if (digits && *text != '$')
        digits += strlen(returned);
    return digits && isdigit((unsigned char)*digits) &&
                   strncmp(digits + strspn(digits, "0123456789"), " = ", 3) == 0
               ? digits
               : NULL;
}

/* A rank that was out of focus has counted fewer values, which is no difference. */
static bool history_differs(const struct fold *answers)
{
    long first = 0;

    FOLD_FOREACH (answer, answers) {
        const char *digits = history_number(answer->value.data);
        long number = digits ? strtol(digits, NULL, 10) : first;
        if (first && number != first)
            return true;
        first = number;
    }
    return false;
}

static int compare_lowest_ranks(const void *a, const void *b)
{
    uint32_t left = ((const struct fold_entry *)a)->set.ranges[0].first;
    uint32_t right = ((const struct fold_entry *)b)->set.ranges[0].first;

    return (left > right) - (left < right);
}

static void add_replies(struct fold *answers, const cti_replyList_t *list)
{
    for (int i = 0; list && i < list->numReplies; i++) {
        AUTO_RANGESET struct rangeset ranks = {0};
        rangeset_parse(&ranks, list->replies[i].ranks);
        fold_add(answers, fold_text(0, 0, list->replies[i].data), &ranks);
    }
}

/* A rank that shares its answer with no other has no need of masks. */
static void unmask_loners(struct debugging *debugging, struct fold *answers)
{
    AUTO_RANGESET struct rangeset loners = {0};
    AUTO_FOLD struct fold masked = *answers;

    FOLD_FOREACH (answer, &masked)
        if (rangeset_size(&answer->set) == 1 && strstr(answer->value.data, GDB_MASK))
            rangeset_unite(&loners, &answer->set);
    AUTO_REPLIES cti_replyList_t *list = debugging_ask(debugging, &loners, GDB_EXACT, "");
    AUTO_RANGESET struct rangeset unmasked = {0};

    *answers = (struct fold){0};
    add_replies(answers, list);
    FOLD_FOREACH (answer, answers)
        rangeset_unite(&unmasked, &answer->set);
    FOLD_FOREACH (answer, &masked)
        if (!rangeset_overlaps(&answer->set, &unmasked))
            fold_add(answers, answer->value, &answer->set);
}

static void drop_history_numbers(struct fold *answers)
{
    AUTO_FOLD struct fold numbered = *answers;

    *answers = (struct fold){0};
    FOLD_FOREACH (answer, &numbered) {
        const char *text = answer->value.data, *digits = history_number(text);
        AUTO_FREE char *plain =
            digits ? xformat("%.*s%s", (int)(digits - text), text, strchr(digits, ' ')) : NULL;
        fold_add(answers, fold_text(0, 0, plain ? plain : text), &answer->set);
    }
}

static void show_texts(struct debugging *debugging, struct fold *answers)
{
    bool renumbers = history_differs(answers);

    if (renumbers)
        drop_history_numbers(answers);
    unmask_loners(debugging, answers);
    if (renumbers)
        drop_history_numbers(answers);
    if (answers->count)
        qsort(answers->entries, answers->count, sizeof *answers->entries, compare_lowest_ranks);
    FOLD_FOREACH (answer, answers)
        show_answer(debugging, &answer->set, answer->value.data);
}

static void show_loss(const struct debugging *debugging, const struct fold_entry *loss)
{
    AUTO_STRV char **hosts = job_hosts_of(&debugging->job, &loss->set);
    AUTO_FREE char *list = hostlist_compress(hosts), *set = rangeset_format(&loss->set);

    if (debugging->records) {
        AUTO_FREE char *reason = mi_quote(loss->value.data, loss->value.size);
        AUTO_FREE char *where = mi_quote(list, strlen(list));
        AUTO_FREE char *record = xformat("=cti-lost,hosts=%s,reason=%s", where, reason);
        show_answer(debugging, &loss->set, record);
    } else {
        complain("rank%s %s on %s: %s", plural(rangeset_size(&loss->set)), set, list,
                 loss->value.data);
    }
}

void show_farewells(struct debugging *debugging)
{
    AUTO_FOLD struct fold outputs = {0};

    FOLD_FOREACH (farewell, &debugging->farewells) {
        if (farewell->value.kind == FAREWELL_LOSS)
            show_loss(debugging, farewell);
        else if (debugging->records)
            fold_add(&outputs, farewell->value, &farewell->set);
        else
            show_answer(debugging, &farewell->set, farewell->value.data);
    }
    show_records(debugging, &outputs);
    fold_clear(&debugging->farewells);
}

void show_news(struct debugging *debugging, const struct rangeset *ranks)
{
    AUTO_RANGESET struct rangeset unread = ranks_common(&debugging->unread, ranks);
    AUTO_FOLD struct fold answers = {0};

    rangeset_subtract(&debugging->unread, &unread);
    AUTO_REPLIES cti_replyList_t *list = debugging_ask(debugging, &unread, GDB_OUTPUT, "now");
    add_replies(&answers, list);
    if (debugging->records)
        show_records(debugging, &answers);
    else
        show_texts(debugging, &answers);
    show_farewells(debugging);
}
