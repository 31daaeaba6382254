/* A tool daemon that gives every question one answer, the size of an ordinary stack. */
#include <stdlib.h>

#include "cti.h"

int main(void)
{
    static const char answer[2048];

    for (cti_question_t *question; (question = cti_be_readQuestion()); free(question))
        if (cti_be_reply(question, NULL, answer, sizeof answer) != 0 ||
            cti_be_finishAnswer(question) != 0)
            return 1;
    return 0;
}
