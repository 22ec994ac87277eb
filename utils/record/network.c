#include "utils/record/network.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"

#define STACK_SIZE 65536

struct errand {
	int network, user;
	int socket; /* a descriptor that the new socket replaces */
};

static char *namespace_path(pid_t pid, const char *kind)
{
	return memory_format("/proc/%d/ns/%s", pid, kind);
}

bool network_is_shared(pid_t one, pid_t other)
{
	AUTO_FREE char *its = namespace_path(one, "net");
	AUTO_FREE char *others = namespace_path(other, "net");

	return path_is_same(its, others);
}

static int open_namespace(pid_t pid, const char *kind)
{
	AUTO_FREE char *path = namespace_path(pid, kind);

	return open(path, O_RDONLY | O_CLOEXEC);
}

/* The owner of a rootless container has the right only inside its user namespace. */
static int make_socket(void *argument)
{
	struct errand *errand = argument;

	if (setns(errand->network, CLONE_NEWNET) != 0 &&
	    (setns(errand->user, CLONE_NEWUSER) != 0 || setns(errand->network, CLONE_NEWNET) != 0))
		return 1;

	AUTO_CLOSE int made = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	return dup3(made, errand->socket, O_CLOEXEC) < 0;
}

/* There may be no way back, so a clone goes there, which shares our descriptors. */
int network_socket_beside(pid_t pid)
{
	if (network_is_shared(pid, getpid()))
		return -1;

	AUTO_CLOSE int network = open_namespace(pid, "net");
	AUTO_CLOSE int user = open_namespace(pid, "user");
	struct errand errand = { network, user, fcntl(network, F_DUPFD_CLOEXEC, 0) };
	AUTO_FREE char *stack = memory_zeroed(STACK_SIZE, 1);
	int status = -1;
	pid_t child = clone(make_socket, stack + STACK_SIZE, CLONE_FILES, &errand);

	if (child > 0)
		waitpid(child, &status, __WCLONE);
	if (status)
		close(errand.socket);
	return status ? -1 : errand.socket;
}
