/* Manifests: finding what the tool names, and giving each thing its name in the session. */
#ifndef CTI_MANIFEST_H
#define CTI_MANIFEST_H

#include "frontend/agent/session.h"

struct manifest {
    LIST_ENTRY(manifest) list;
    uint32_t handle;
    struct session *session;
    struct session_entry **entries; /* a directory comes before what is in it; repeats do no harm */
    size_t count;
};

struct manifest *manifest_create(struct session *session);
void manifest_destroy(struct manifest *manifest);

/* Needs the session's turn. Returns the entry for NAME itself. */
struct session_entry *manifest_add(struct manifest *manifest, enum addition addition,
                                   const char *name, const struct context *context);

#endif
