/* The tool daemons on this node: starting them, and ending them with all their descendants. */
#ifndef CTI_DAEMON_TOOLS_H
#define CTI_DAEMON_TOOLS_H

#include "common/child.h"
#include "daemon/sessions.h"

struct tool {
    LIST_ENTRY(tool) list;
    uint32_t id, session;
    struct child *child;
    bool reported; /* the agent has been told of its end */
    int users;
    struct link *channel; /* NULL if it has none, or has closed it */
    LIST_HEAD(, question) questions;
};

struct tool *tool_find(uint32_t id);

/* SIGTERM, then SIGKILL after TOOL_GRACE_SECONDS. NULL stands for every session. */
int tools_end(const struct session *session);

int handle_start_tool(struct work *work);
int handle_stop_tool(struct work *work);

#endif
