/* The keeper: a small process beside each launcher, for the two things that must go on without the
 * agent. It passes the launcher's error stream from its standard input to its standard output, and
 * it ends the launcher if the agent dies. */
#ifndef CTI_KEEPER_H
#define CTI_KEEPER_H

enum {
    /* To the agent goes a copy of the stream, which ends when the launcher has, and all that it
     * wrote has been passed on. From the agent come the orders below. */
    KEEPER_AGENT_FD = 3,
    KEEPER_LAUNCHER_FD = 4 /* a pidfd */
};

enum keeper_order {
    KEEPER_STOP_COPYING = 'q',
    KEEPER_LET_GO = 'g' /* the launcher may outlive the agent */
};

#endif
