/* Between a node's daemon and the back-end library in its tools. */
#ifndef CTI_NODE_INFO_H
#define CTI_NODE_INFO_H

/* Names a file with: the manager's type, the job's id, the node's name, and a count of (rank, pid)
 * pairs in rising order. A process that has this variable is a tool daemon, or descends from one.
 */
#define NODE_INFO_VARIABLE "CTI_BE_NODE_INFO"

/* The session's root directory. */
#define SESSION_VARIABLE "CTI_BE_SESSION"

/* Set for a tool with a channel: the number of its socket. */
#define CHANNEL_VARIABLE "CTI_BE_CHANNEL"

/* The daemon sends a question as id, ranks and bytes. The tool sends one of these, then a
 * question's id, ranks ("" for all) and bytes. */
enum channel_message {
    CHANNEL_REPLY,
    CHANNEL_FINISHED,
    CHANNEL_NOTICE
};

#endif
