/* Standard error may be a pipe that nobody reads, which must not keep a job from being ended. */
#ifndef CTI_CLI_RUN_STDERR_LIMIT_H
#define CTI_CLI_RUN_STDERR_LIMIT_H

#include <stdbool.h>

/* Between these, writes to stderr give up after two seconds. The second says if all was written. */
void stderr_limit_begin(void);
bool stderr_limit_end(void);

/* From now on, TERM, INT or HUP makes us throw away whatever is still to be written there. */
void stderr_abandon_on_signal(void);

#endif
