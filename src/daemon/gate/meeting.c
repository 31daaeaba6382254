#include "daemon/gate/meeting.h"

#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

socklen_t gate_address(struct sockaddr_un *address, const char *token, int bell)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                          GATE_SOCKET_PREFIX "%.64s.%d", token, bell);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

pid_t gate_peer(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != getuid())
        return -1;
    return peer.pid;
}
