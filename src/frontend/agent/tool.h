/* Tool daemons, as the agent sees them: starting one on each node, and the channel to them. */
#ifndef CTI_TOOL_H
#define CTI_TOOL_H

#include "frontend/agent/manifest.h"

struct tool {
    LIST_ENTRY(tool) list;
    uint32_t handle;
    struct session *session;

    struct rangeset running; /* nodes */
    int status;              /* the highest so far */

    struct fold notices, absences; /* that the front end has yet to read */
    bool overflowed;
    struct flags flags;
};

struct tool_request {
    char **arguments, **env;
    bool has_channel;
};

/* Needs the session's turn. Stages the manifest, which must have PROGRAM in it or have been sent,
 * and returns the tool's id, or 0. Only a tool with a channel is kept. */
uint32_t tool_start(const struct manifest *manifest, const struct session_entry *program,
                    const struct tool_request *request, const struct context *context);
void tool_destroy(struct tool *tool);

void tools_take_notice(struct job *job, const struct fold_entry *notice);

/* These write replies as calls.h has them. */
int tool_ask(struct tool *tool, const struct rangeset *ranks, double seconds,
             struct reader question, struct writer *replies);
int tool_read_notices(struct tool *tool, double deadline, struct writer *replies);

#endif
