/* MPI_Finalize of MPICH 4.0 over UCX can deadlock, with any launcher and no tool: one rank waits
 * for a peer to acknowledge its disconnection, while that peer already sits in the launcher's
 * barrier and acknowledges nothing. The tests' programs leave that step out. UCX closes the
 * connections itself, after the barrier. */
#include <stddef.h>

__attribute__((visibility("default"))) void *ucp_disconnect_nb(void *endpoint);

void *ucp_disconnect_nb(void *endpoint)
{
    (void)endpoint;
    return NULL;
}
