/* Network namespaces, each of which has its own abstract sockets. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool network_is_shared(pid_t one, pid_t other);

/* A new Unix datagram socket in the namespace of another process. -1 if that is not allowed. */
int network_socket_beside(pid_t pid);
