/* Stands in for cti-probe where the ranks are made up. It answers `cti stacks` with 1,000 distinct
 * stacks of ten frames, and gives each rank one of them at random. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "cti.h"

#include "common/rangeset.h"
#include "common/strv.h"

enum {
    STACKS = 1000
};

/* SplitMix64's last step. */
static uint64_t scatter(uint64_t rank)
{
    rank = (rank ^ rank >> 30) * 0xbf58476d1ce4e5b9;
    rank = (rank ^ rank >> 27) * 0x94d049bb133111eb;
    return rank ^ rank >> 31;
}

/* Outermost first, they share seven frames, and the rest spell their number. */
static char *stack_number(size_t number)
{
    static const char *const FUNCTIONS[] = {"qsort",  "bsearch", "fopen",  "fclose", "getenv",
                                            "malloc", "realloc", "strtod", "printf", "setenv"};
    static Dl_info places[COUNT_OF(FUNCTIONS)];
    const size_t calls[] = {number % 10, number / 10 % 10, number / 100, 6, 5, 4, 3, 2, 1, 0};
    AUTO_STRV char **frames = NULL;

    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        Dl_info *place = &places[calls[i]];
        if (!place->dli_saddr)
            dladdr(dlsym(RTLD_NEXT, FUNCTIONS[calls[i]]), place);
        strv_addf(&frames, "{\"module\":\"%s\",\"build_id\":null,\"offset\":\"%#tx\"}",
                  place->dli_fname, (char *)place->dli_saddr - (char *)place->dli_fbase + 1);
    }
    AUTO_FREE char *list = strv_join(frames, ",");
    return xformat("{\"event\":\"stack\",\"frames\":[%s]}", list);
}

static void answer(const cti_question_t *question)
{
    static const char STATE[] = "{\"event\":\"state\",\"state\":\"sleeping\"}";
    static struct rangeset groups[STACKS];
    AUTO_RANGESET struct rangeset ranks = {0};

    rangeset_parse(&ranks, question->ranks);
    RANGESET_FOREACH (rank, &ranks)
        rangeset_add(&groups[scatter((uint64_t)rank) % STACKS], (uint32_t)rank);
    cti_be_reply(question, NULL, STATE, strlen(STATE));
    for (size_t i = 0; i < STACKS; i++) {
        if (!groups[i].count)
            continue;
        AUTO_FREE char *set = rangeset_format(&groups[i]), *stack = stack_number(i);
        cti_be_reply(question, set, stack, strlen(stack));
        rangeset_clear(&groups[i]);
    }
}

int main(void)
{
    for (cti_question_t *question; (question = cti_be_readQuestion()); free(question)) {
        if (strstr(question->data, "\"stacks\""))
            answer(question);
        cti_be_finishAnswer(question);
    }
    return 0;
}
