/* Finding a running mpirun's job. The launcher and its relays (gate/relay.h) form a tree: the ranks
 * are their children, and so are the remote shells that lead to further hosts. */
#ifndef CTI_SURVEY_H
#define CTI_SURVEY_H

#include "daemon/node.h"

/* Adds the ranks that it finds, and answers with a struct survey. */
int handle_survey(struct work *work);

#endif
