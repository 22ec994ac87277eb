#include "libmcount/features/waits/channels.h"

#include <netinet/in.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "libmcount/core/process.h"
#include "libmcount/os/sys.h"
#include "utils/format/sync.h"

#define KNOWN_SOCKETS 1024u

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_un local;
};

/* Threads share this cache without a lock, so `check` reveals an entry that is half written. */
static struct known_socket {
	struct channels channels;
	uint64_t check;
} known[KNOWN_SOCKETS];

uint64_t channel_hash(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i] ^ 0x100) * 0x9e3779b97f4a7c15u,
		hash ^= hash >> 32;
	return hash;
}

static uint64_t make(enum channel_kind kind, uint64_t first, uint64_t second)
{
	uint64_t hash = ((first * 0x9e3779b97f4a7c15u >> 7) ^ second) * 0xd6e8feb86659fd93u;

	return (hash >> 12 | 1) << 2 | kind;
}

/*
 * Returns a number for an address, or 0 if it is unnamed. A listener may accept any host, so the
 * host is optional. IPv4 may appear inside IPv6, so only the last 32 bits of a host count.
 */
static uint64_t name_of(const union address *address, socklen_t size, bool with_host)
{
	const char *path = address->local.sun_path;
	size_t length = size > sizeof(sa_family_t) ? size - sizeof(sa_family_t) : 0;

	if (!length)
		return 0;
	if (address->any.sa_family == AF_INET && size >= sizeof(address->v4))
		return (uint64_t)(with_host ? address->v4.sin_addr.s_addr : 0) << 16 |
		       address->v4.sin_port;
	if (address->any.sa_family == AF_INET6 && size >= sizeof(address->v6))
		return (uint64_t)(with_host ? address->v6.sin6_addr.s6_addr32[3] : 0) << 16 |
		       address->v6.sin6_port;
	length = MIN(length, sizeof(address->local.sun_path));
	for (size_t i = 1; *path && i < length; i++)
		length = path[i] ? length : i;
	return channel_hash(0, path, length);
}

uint64_t channel_of_address(const struct sockaddr *address, socklen_t size)
{
	return make(CHANNEL_SOCKET, name_of((const union address *)address, size, false), 0);
}

/* A Unix socket's client has no address, so its pid stands for it. */
static uint64_t client_of(int fd, bool is_server)
{
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);

	if (!is_server)
		return (uint64_t)sys(getpid);
	sys(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return (uint64_t)peer.pid;
}

static struct channels of_socket(int fd, uint64_t inode)
{
	struct known_socket *entry = &known[inode % KNOWN_SOCKETS], copy = *entry;
	union address own = { 0 }, peer = { 0 };
	socklen_t own_size = sizeof(own), peer_size = sizeof(peer);

	if (copy.check == (copy.channels.in + 3 * copy.channels.out + inode))
		return copy.channels;
	if (sys(getsockname, fd, &own, &own_size) < 0)
		own_size = 0;
	if (sys(getpeername, fd, &peer, &peer_size) < 0)
		return (struct channels){ channel_of_address(&own.any, own_size),
					  make(CHANNEL_SOCKET, inode, 0) };

	uint64_t here = name_of(&own, own_size, true), there = name_of(&peer, peer_size, true);
	struct channels channels = { make(CHANNEL_PEER, inode, 0), make(CHANNEL_SOCKET, inode, 0) };

	if (here || there) {
		uint64_t client = here && there ? 0 : client_of(fd, here);

		here = here ? here : client;
		there = there ? there : client;
		channels = (struct channels){ make(CHANNEL_SOCKET, there, here),
					      make(CHANNEL_SOCKET, here, there) };
	}
	*entry = (struct known_socket){ channels, channels.in + 3 * channels.out + inode };
	return channels;
}

struct channels channels_of(int fd)
{
	struct stat status = { 0 };
	uint64_t both;

	if (sys(fstat, fd, &status) < 0)
		return (struct channels){ 0 };
	switch (status.st_mode & S_IFMT) {
	case S_IFSOCK:
		return of_socket(fd, status.st_ino);
	case S_IFIFO:
		both = make(CHANNEL_PIPE, status.st_dev, status.st_ino);
		break;
	case S_IFCHR:
		both = make(CHANNEL_DEVICE, status.st_rdev, 0);
		break;
	case 0: /* eventfds and the like all share one inode, so go by the descriptor */
		both = make(CHANNEL_PIPE, process.number, (uint64_t)fd);
		break;
	default:
		both = 0;
	}
	return (struct channels){ both, both };
}
