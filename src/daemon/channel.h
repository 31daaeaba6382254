/* The tool channel, between the daemon and one tool on its node. */
#ifndef CTI_DAEMON_CHANNEL_H
#define CTI_DAEMON_CHANNEL_H

#include "daemon/tools.h"

/* Takes FD. */
void channel_open(struct tool *tool, int fd);

/* Takes in the last words of a tool that has ended. */
void channel_drain(struct tool *tool);

void channel_close(struct tool *tool);

int handle_ask(struct work *work);

#endif
