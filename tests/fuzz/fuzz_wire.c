/* The first byte picks a kind of message. Whatever is accepted must be written back as a message
 * that reads the same. */
#include "common/branch.h"
#include "common/messages.h"
#include "frontend/agent/context.h"
#include "fuzz.h"

typedef void copy_f(struct reader *from, struct writer *to);

static void copy_results(struct reader *from, struct writer *to)
{
    AUTO_FOLD struct fold fold = {0};
    get_fold(from, &fold);
    put_fold(to, &fold);
}

static void copy_notices(struct reader *from, struct writer *to)
{
    (void)to; /* notices may fold further each time that they are read */
    AUTO_FOLD struct fold fold = {.ordered = true};
    get_fold(from, &fold);
}

static void copy_setup(struct reader *from, struct writer *to)
{
    AUTO(job_setup_clear) struct job_setup setup = {0};
    get_job_setup(from, &setup);
    put_job_setup(to, &setup);
}

static void copy_offer(struct reader *from, struct writer *to)
{
    struct offer offer = {0};
    get_offer(from, &offer);
    put_offer(to, &offer);
}

static void copy_tool_start(struct reader *from, struct writer *to)
{
    AUTO(tool_start_clear) struct tool_start start = {0};
    get_tool_start(from, &start);
    put_tool_start(to, &start);
}

static void copy_request(struct reader *from, struct writer *to)
{
    (void)to;
    AUTO(request_clear) struct request request = {0};
    struct blob *holder = blob_take(&(struct writer){0});

    if (request_read(&request, from, holder) == 0)
        REQUIRE(request.operation < OP_COUNT && request.body.at <= request.body.end);
    blob_release(holder);
}

static void copy_context(struct reader *from, struct writer *to)
{
    (void)to;
    AUTO(context_clear) struct context context = {0};
    get_context(from, &context);
}

void fuzz(struct input input)
{
    static copy_f *const KINDS[] = {copy_results,    copy_notices, copy_setup,  copy_offer,
                                    copy_tool_start, copy_request, copy_context};
    AUTO_WRITER struct writer first = {0}, second = {0};

    if (!input.size)
        return;
    copy_f *copy = KINDS[(uint8_t)*input.text % COUNT_OF(KINDS)];
    struct reader reader = reader_of(input.text + 1, input.size - 1);
    copy(&reader, &first);
    if (reader.failed || !first.size)
        return;
    reader = reader_of(first.data, first.size);
    copy(&reader, &second);
    REQUIRE(!reader.failed && !reader_has_more(&reader));
    REQUIRE(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
}
