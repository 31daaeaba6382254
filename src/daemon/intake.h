/* Staging, on the node. The agent offers files by content; the node finds those that it has, asks
 * for the rest, and unpacks them as they stream by. All wait in a hidden directory until the agent
 * commits, and then take their names by rename. */
#ifndef CTI_INTAKE_H
#define CTI_INTAKE_H

#include "daemon/sessions.h"

int handle_offer(struct work *work);
int handle_chunk(struct work *work);
int handle_commit(struct work *work);

/* Drops what is on its way to a session, and the record of what it has. */
void intake_forget(struct session *session);

#endif
