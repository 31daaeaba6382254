/* Leaving the remote shell that started us (common/remote.h), once it has nothing more to learn. */
#ifndef CTI_DETACH_H
#define CTI_DETACH_H

/* Where DETACH_VARIABLE is set, this returns only in a child. The parent passes on what the child
 * says, and exits with 0 once the child has reached the stage that the variable names. */
void detach_begin(void);

void detach_reached(const char *stage);

#endif
