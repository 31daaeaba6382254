/* The launcher's own barrier, where we could not keep it from being armed. A rank stops itself
 * there and the launcher sends one SIGCONT, which is lost if it comes first. Being stopped is a
 * state that lasts, so we look for it and continue the rank, however late or often it stops. */
#ifndef CTI_NATIVE_H
#define CTI_NATIVE_H

/* Starts to watch. For a job that is not held, returns once each rank has begun its own program. */
void native_start(double deadline);

/* For a job that runs on without its tool: goes on for as long as a rank may still stop there. */
void native_see_out(void);

#endif
