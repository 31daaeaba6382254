/* For the groups that tests/faults/run starts. It gives them a cluster to themselves, and on each
 * host a helper with root's rights: tests/faults/hand, which lists the orders. */
#ifndef CTI_HANDS_H
#define CTI_HANDS_H

#include "suite.h"

#define LOGIN "login"

void need_hands(void);

/* Says whether the order was carried out. */
bool order(const char *host, const char *format, ...) PRINTF_LIKE(2);

/* The user's oldest live process on HOST by that name and with ARGUMENT in its command line, or 0
 */
pid_t process_on(const char *host, const char *name, const char *argument);

#endif
