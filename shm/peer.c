// Noticing that another process has died.
#include "shm.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int braid_peer_watch(pid_t process)
{
    return process > 0 ? (int)syscall(SYS_pidfd_open, process, 0) : -1;
}

// A peer in another namespace of process ids shows as 0.
int braid_peer_watch_socket(int socket, pid_t *process)
{
    struct ucred peer = {0};
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0)
        peer.pid = 0;
    if (process)
        *process = peer.pid;
    return braid_peer_watch(peer.pid);
}

bool braid_peer_has_died(int watch)
{
    return poll(&(struct pollfd){.fd = watch, .events = POLLIN}, 1, 0) > 0;
}
