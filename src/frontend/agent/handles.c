#include "frontend/agent/handles.h"

#include <inttypes.h>
#include <search.h>
#include <sys/eventfd.h>

#include "common/memory.h"
#include "common/task.h"

struct handle {
    uint64_t id;
    void *object;
};

static struct {
    void *living;
    uint32_t last;
} kinds[HANDLE_KINDS];

static int by_id(const void *a, const void *b)
{
    const struct handle *left = a, *right = b;
    return (left->id > right->id) - (left->id < right->id);
}

uint32_t handle_add(enum handle_kind kind, void *object)
{
    struct handle *handle = xcalloc(1, sizeof *handle);

    *handle = (struct handle){++kinds[kind].last, object};
    if (!tsearch(handle, &kinds[kind].living, by_id))
        abort();
    return kinds[kind].last;
}

void *handle_find(enum handle_kind kind, uint64_t id)
{
    static const char *const NAMES[] = {"app", "session", "manifest", "tool"};
    struct handle **found = tfind(&(struct handle){.id = id}, &kinds[kind].living, by_id);

    if (found)
        return (*found)->object;
    error_set(id > 0 && id <= kinds[kind].last ? "%s %" PRId64 " has ended"
                                               : "there is no %s with the id %" PRId64,
              NAMES[kind], (int64_t)id);
    return NULL;
}

void handle_remove(enum handle_kind kind, uint32_t id)
{
    struct handle **found = tfind(&(struct handle){.id = id}, &kinds[kind].living, by_id);

    if (found) {
        AUTO_FREE struct handle *handle = *found;
        tdelete(handle, &kinds[kind].living, by_id);
    }
}

void use_begin(struct use *use, struct users *users, bool *cancel)
{
    use->cancel = cancel;
    LIST_INSERT_HEAD(users, use, list);
}

void use_end(struct use *use)
{
    if (use->cancel)
        LIST_REMOVE(use, list);
    use->cancel = NULL;
}

void users_expel(struct users *users)
{
    struct use *use;

    LIST_FOREACH (use, users, list)
        *use->cancel = true;
    UNCANCELLABLE;
    AWAIT(LIST_EMPTY(users), NEVER);
}

void flags_add(struct flags *flags, int *fd)
{
    if (flags->raised)
        eventfd_write(*fd, 1);
    *APPEND(flags->fds, flags->count) = *fd;
    *fd = -1;
}

void flags_set(struct flags *flags, bool raised)
{
    eventfd_t count;

    for (size_t i = 0; raised != flags->raised && i < flags->count; i++) {
        if (raised)
            eventfd_write(flags->fds[i], 1);
        else
            eventfd_read(flags->fds[i], &count);
    }
    flags->raised = raised;
}

void flags_clear(struct flags *flags)
{
    flags_set(flags, true);
    for (size_t i = 0; i < flags->count; i++)
        close_descriptor(&flags->fds[i]);
    free(flags->fds);
    *flags = (struct flags){0};
}
