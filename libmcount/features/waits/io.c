/* Wrappers for libc's functions that read, write and poll. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libmcount/core/sync.h"
#include "libmcount/features/waits/bind.h"
#include "libmcount/features/waits/channels.h"

/* What _FORTIFY_SOURCE turns calls into. */
ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);
ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags);
int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t room);

/* What stdio reads and writes with. */
ssize_t _IO_file_read(FILE *stream, void *buffer, ssize_t size);
ssize_t _IO_file_write(FILE *stream, const void *buffer, ssize_t size);

/* clang-format off */
#define WRAPPED(X) \
	X(read) X(__read_chk) X(readv) X(recv) X(__recv_chk) X(recvfrom) X(recvmsg) X(write) \
	X(writev) X(send) X(sendto) X(sendmsg) X(pread64) X(pwrite64) X(fsync) X(fdatasync) \
	X(flock) X(accept) X(accept4) X(connect) X(socketpair) X(close) X(shutdown) X(poll) \
	X(__poll_chk) X(ppoll) X(select) X(pselect) X(epoll_wait) X(epoll_pwait) \
	X(_IO_file_read) X(_IO_file_write)
/* clang-format on */

WRAPPED(WRAPPER_REAL)

static void before_transfer(enum sync_cause cause, int fd)
{
	if (!sync_is_wanted())
		return;

	struct channels channels = channels_of(fd);

	if (!channels.in)
		sync_block(CAUSE_FILE, 0);
	else if (cause == CAUSE_WRITE)
		sync_block(cause, channels.out);
	else
		sync_write(SYNC_BLOCK, cause, channels.in,
			   channels.out == channels.in ? 0 : channels.out);
}

static void after_transfer(ssize_t size)
{
	sync_wake(sync_outcome_of(size < 0 ? errno : 0), size < 0 ? 0 : (uint64_t)size);
}

WRAPPER(ssize_t, read, before_transfer(CAUSE_READ, fd), after_transfer(result),
	(int fd, void *buffer, size_t size), (fd, buffer, size))
WRAPPER(ssize_t, __read_chk, before_transfer(CAUSE_READ, fd), after_transfer(result),
	(int fd, void *buffer, size_t size, size_t room), (fd, buffer, size, room))
WRAPPER(ssize_t, readv, before_transfer(CAUSE_READ, fd), after_transfer(result),
	(int fd, const struct iovec *pieces, int count), (fd, pieces, count))
WRAPPER(ssize_t, recv, before_transfer(CAUSE_READ, fd), after_transfer(result),
	(int fd, void *buffer, size_t size, int flags), (fd, buffer, size, flags))
WRAPPER(ssize_t, __recv_chk, before_transfer(CAUSE_READ, fd), after_transfer(result),
	(int fd, void *buffer, size_t size, size_t room, int flags),
	(fd, buffer, size, room, flags))
WRAPPER(ssize_t, recvfrom, before_transfer(CAUSE_READ, fd), after_transfer(result),
	(int fd, void *buffer, size_t size, int flags, struct sockaddr *from, socklen_t *from_size),
	(fd, buffer, size, flags, from, from_size))
WRAPPER(ssize_t, recvmsg, before_transfer(CAUSE_READ, fd), after_transfer(result),
	(int fd, struct msghdr *message, int flags), (fd, message, flags))
WRAPPER(ssize_t, write, before_transfer(CAUSE_WRITE, fd), after_transfer(result),
	(int fd, const void *buffer, size_t size), (fd, buffer, size))
WRAPPER(ssize_t, writev, before_transfer(CAUSE_WRITE, fd), after_transfer(result),
	(int fd, const struct iovec *pieces, int count), (fd, pieces, count))
WRAPPER(ssize_t, send, before_transfer(CAUSE_WRITE, fd), after_transfer(result),
	(int fd, const void *buffer, size_t size, int flags), (fd, buffer, size, flags))
WRAPPER(ssize_t, sendto, before_transfer(CAUSE_WRITE, fd), after_transfer(result),
	(int fd, const void *buffer, size_t size, int flags, const struct sockaddr *to,
	 socklen_t to_size),
	(fd, buffer, size, flags, to, to_size))
WRAPPER(ssize_t, sendmsg, before_transfer(CAUSE_WRITE, fd), after_transfer(result),
	(int fd, const struct msghdr *message, int flags), (fd, message, flags))
WRAPPER(ssize_t, _IO_file_read, before_transfer(CAUSE_READ, stream->_fileno),
	after_transfer(result), (FILE * stream, void *buffer, ssize_t size), (stream, buffer, size))
WRAPPER(ssize_t, _IO_file_write, before_transfer(CAUSE_WRITE, stream->_fileno),
	after_transfer(result), (FILE * stream, const void *buffer, ssize_t size),
	(stream, buffer, size))
WRAPPER(ssize_t, pread64, sync_block(CAUSE_FILE, 0), after_transfer(result),
	(int fd, void *buffer, size_t size, off64_t offset), (fd, buffer, size, offset))
WRAPPER(ssize_t, pwrite64, sync_block(CAUSE_FILE, 0), after_transfer(result),
	(int fd, const void *buffer, size_t size, off64_t offset), (fd, buffer, size, offset))
WRAPPER(int, fsync, sync_block(CAUSE_FILE, 0), after_transfer(result), (int fd), (fd))
WRAPPER(int, fdatasync, sync_block(CAUSE_FILE, 0), after_transfer(result), (int fd), (fd))
WRAPPER(int, flock, sync_block(CAUSE_SHARED_LOCK, 0), after_transfer(result),
	(int fd, int operation), (fd, operation))

/* A connection counts as one byte on the listener's channel. */
static void after_connection(int result)
{
	after_transfer(result < 0 ? -1 : 1);
}

WRAPPER(int, accept, before_transfer(CAUSE_READ, fd), after_connection(result),
	(int fd, struct sockaddr *from, socklen_t *size), (fd, from, size))
WRAPPER(int, accept4, before_transfer(CAUSE_READ, fd), after_connection(result),
	(int fd, struct sockaddr *from, socklen_t *size, int flags), (fd, from, size, flags))

static int on_connect(int fd, const struct sockaddr *to, socklen_t size)
{
	uintptr_t first = (uintptr_t)to;
	bool is_valid = sync_is_wanted() && size && size <= sizeof(struct sockaddr_storage) &&
			sys_is_readable((void *)(first & ~(uintptr_t)7)) &&
			sys_is_readable((void *)((first + size - 1) & ~(uintptr_t)7));

	if (!is_valid)
		return real_connect(fd, to, size);
	sync_block(CAUSE_WRITE, channel_of_address(to, size));

	int result = real_connect(fd, to, size);

	after_connection(result < 0 && errno == EINPROGRESS ? 0 : result);
	return result;
}

static int on_socketpair(int domain, int type, int protocol, int fds[2])
{
	int result = real_socketpair(domain, type, protocol, fds);

	if (result == 0 && sync_is_wanted())
		sync_write(SYNC_PAIR, 0, channels_of(fds[0]).out, channels_of(fds[1]).out);
	return result;
}

static void before_closing(int fd)
{
	uint64_t channel = sync_is_wanted() ? channels_of(fd).out : 0;

	if ((channel & CHANNEL_KINDS) != CHANNEL_DEVICE)
		sync_tell(SYNC_CLOSE, channel);
}

static int on_close(int fd)
{
	before_closing(fd);
	return real_close(fd);
}

static int on_shutdown(int fd, int how)
{
	before_closing(fd);
	return real_shutdown(fd, how);
}

/* With no descriptors, a poll is a way to sleep. */
static void before_poll(bool has_descriptors)
{
	sync_block(has_descriptors ? CAUSE_POLL : CAUSE_SLEEP, 0);
}

static int after_poll(int count, int fd, bool is_readable)
{
	struct channels channels =
		count > 0 && sync_is_wanted() ? channels_of(fd) : (struct channels){ 0 };

	if (count <= 0)
		sync_wake(count ? OUTCOME_FAILED : OUTCOME_TIMED_OUT, 0);
	else
		sync_wake(is_readable ? OUTCOME_DONE : OUTCOME_WRITABLE,
			  is_readable ? channels.in : channels.out);
	return count;
}

static int after_list(int count, const struct pollfd *fds, nfds_t size)
{
	for (nfds_t i = 0; count > 0 && i < size; i++)
		if (fds[i].revents)
			return after_poll(count, fds[i].fd, fds[i].revents != POLLOUT);
	return after_poll(count, -1, true);
}

static int on_poll(struct pollfd *fds, nfds_t count, int timeout)
{
	if (!timeout)
		return real_poll(fds, count, timeout);
	before_poll(count);
	return after_list(real_poll(fds, count, timeout), fds, count);
}

static int on___poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t room)
{
	if (!timeout)
		return real___poll_chk(fds, count, timeout, room);
	before_poll(count);
	return after_list(real___poll_chk(fds, count, timeout, room), fds, count);
}

WRAPPER(int, ppoll, before_poll(count), after_list(result, fds, count),
	(struct pollfd * fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask),
	(fds, count, timeout, mask))

/* The sets may end where the kernel's descriptor table does, so read only up to the first hit. */
static int after_sets(int count, int limit, const fd_set *readable, const fd_set *writable,
		      const fd_set *urgent)
{
	for (int fd = 0; count > 0 && fd < limit; fd++) {
		bool has_input =
			(readable && FD_ISSET(fd, readable)) || (urgent && FD_ISSET(fd, urgent));

		if (has_input || (writable && FD_ISSET(fd, writable)))
			return after_poll(count, fd, has_input);
	}
	return after_poll(count, -1, true);
}

WRAPPER(int, select, before_poll(limit), after_sets(result, limit, readable, writable, urgent),
	(int limit, fd_set *readable, fd_set *writable, fd_set *urgent, struct timeval *timeout),
	(limit, readable, writable, urgent, timeout))
WRAPPER(int, pselect, before_poll(limit), after_sets(result, limit, readable, writable, urgent),
	(int limit, fd_set *readable, fd_set *writable, fd_set *urgent,
	 const struct timespec *timeout, const sigset_t *mask),
	(limit, readable, writable, urgent, timeout, mask))

/* An event's data is its descriptor only by convention. If not, readers find no writer. */
static int after_events(int count, const struct epoll_event *events)
{
	return count > 0 ? after_poll(count, events->data.fd, events->events != EPOLLOUT)
			 : after_poll(count, -1, true);
}

static int on_epoll_wait(int fd, struct epoll_event *events, int room, int timeout)
{
	if (!timeout)
		return real_epoll_wait(fd, events, room, timeout);
	before_poll(true);
	return after_events(real_epoll_wait(fd, events, room, timeout), events);
}

static int on_epoll_pwait(int fd, struct epoll_event *events, int room, int timeout,
			  const sigset_t *mask)
{
	if (!timeout)
		return real_epoll_pwait(fd, events, room, timeout, mask);
	before_poll(true);
	return after_events(real_epoll_pwait(fd, events, room, timeout, mask), events);
}

const struct wrapper io_wrappers[] = { WRAPPED(WRAPPER_ROW){ 0 } };
