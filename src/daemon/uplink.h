/* The daemon's place in the tree: joining it, passing requests down and results and notices up,
 * and finding the agent again when the parent is lost. */
#ifndef CTI_UPLINK_H
#define CTI_UPLINK_H

#include "daemon/node.h"

typedef int work_handler_f(enum operation operation, struct work *work);

/* Joins the tree, by whichever of the agent's ADDRESSES answers first. FACTS ends the hello. */
int uplink_join(char *const *addresses, int port, const char *key, const struct writer *facts,
                work_handler_f *handler);

enum uplink_end {
    UPLINK_STOPPED,    /* *STOP came true */
    UPLINK_AGENT_DEAD, /* its host refused us */
    UPLINK_CUT_OFF     /* nothing answered, so the agent may well live */
};

enum uplink_end uplink_serve(const bool *stop);

/* Waits briefly for what is still to go up, and closes every link. */
void uplink_leave(void);

#endif
