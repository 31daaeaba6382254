/* What a rank asks of its shepherd over PALS_FD: one byte each way. */
#ifndef PALS_RANK_LINK_H
#define PALS_RANK_LINK_H

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum rank_question {
    WHERE_TO_STOP,  /* gives a stop_place */
    HOW_MANY_STOPS, /* a late rank waits for this answer */
    WAIT_FOR_ALL
};

enum stop_place {
    STOP_CTOR,
    STOP_INIT,
    STOP_EXEC,
    STOP_PRELOAD,
    STOP_NOWHERE
};

/* Gives -1 outside a rank. */
static inline int ask_shepherd(enum rank_question question)
{
    const char *text = getenv("PALS_FD");
    int fd = text ? (int)strtol(text, NULL, 10) : -1;
    unsigned char byte = question;
    if (TEMP_FAILURE_RETRY(send(fd, &byte, 1, MSG_NOSIGNAL)) != 1 ||
        TEMP_FAILURE_RETRY(recv(fd, &byte, 1, 0)) != 1)
        return -1;
    return byte;
}

#endif
