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

static ssize_t after_transfer(ssize_t size)
{
	sync_wake(sync_outcome_of(size < 0 ? errno : 0), size < 0 ? 0 : (uint64_t)size);
	return size;
}

static ssize_t on_read(int fd, void *buffer, size_t size)
{
	before_transfer(CAUSE_READ, fd);
	return after_transfer(real_read(fd, buffer, size));
}

static ssize_t on___read_chk(int fd, void *buffer, size_t size, size_t room)
{
	before_transfer(CAUSE_READ, fd);
	return after_transfer(real___read_chk(fd, buffer, size, room));
}

static ssize_t on_readv(int fd, const struct iovec *pieces, int count)
{
	before_transfer(CAUSE_READ, fd);
	return after_transfer(real_readv(fd, pieces, count));
}

static ssize_t on_recv(int fd, void *buffer, size_t size, int flags)
{
	before_transfer(CAUSE_READ, fd);
	return after_transfer(real_recv(fd, buffer, size, flags));
}

static ssize_t on___recv_chk(int fd, void *buffer, size_t size, size_t room, int flags)
{
	before_transfer(CAUSE_READ, fd);
	return after_transfer(real___recv_chk(fd, buffer, size, room, flags));
}

static ssize_t on_recvfrom(int fd, void *buffer, size_t size, int flags, struct sockaddr *from,
			   socklen_t *from_size)
{
	before_transfer(CAUSE_READ, fd);
	return after_transfer(real_recvfrom(fd, buffer, size, flags, from, from_size));
}

static ssize_t on_recvmsg(int fd, struct msghdr *message, int flags)
{
	before_transfer(CAUSE_READ, fd);
	return after_transfer(real_recvmsg(fd, message, flags));
}

static ssize_t on_write(int fd, const void *buffer, size_t size)
{
	before_transfer(CAUSE_WRITE, fd);
	return after_transfer(real_write(fd, buffer, size));
}

static ssize_t on_writev(int fd, const struct iovec *pieces, int count)
{
	before_transfer(CAUSE_WRITE, fd);
	return after_transfer(real_writev(fd, pieces, count));
}

static ssize_t on_send(int fd, const void *buffer, size_t size, int flags)
{
	before_transfer(CAUSE_WRITE, fd);
	return after_transfer(real_send(fd, buffer, size, flags));
}

static ssize_t on_sendto(int fd, const void *buffer, size_t size, int flags,
			 const struct sockaddr *to, socklen_t to_size)
{
	before_transfer(CAUSE_WRITE, fd);
	return after_transfer(real_sendto(fd, buffer, size, flags, to, to_size));
}

static ssize_t on_sendmsg(int fd, const struct msghdr *message, int flags)
{
	before_transfer(CAUSE_WRITE, fd);
	return after_transfer(real_sendmsg(fd, message, flags));
}

static ssize_t on__IO_file_read(FILE *stream, void *buffer, ssize_t size)
{
	before_transfer(CAUSE_READ, stream->_fileno);
	return after_transfer(real__IO_file_read(stream, buffer, size));
}

static ssize_t on__IO_file_write(FILE *stream, const void *buffer, ssize_t size)
{
	before_transfer(CAUSE_WRITE, stream->_fileno);
	return after_transfer(real__IO_file_write(stream, buffer, size));
}

static ssize_t on_pread64(int fd, void *buffer, size_t size, off64_t offset)
{
	sync_block(CAUSE_FILE, 0);
	return after_transfer(real_pread64(fd, buffer, size, offset));
}

static ssize_t on_pwrite64(int fd, const void *buffer, size_t size, off64_t offset)
{
	sync_block(CAUSE_FILE, 0);
	return after_transfer(real_pwrite64(fd, buffer, size, offset));
}

static int on_fsync(int fd)
{
	sync_block(CAUSE_FILE, 0);
	return (int)after_transfer(real_fsync(fd));
}

static int on_fdatasync(int fd)
{
	sync_block(CAUSE_FILE, 0);
	return (int)after_transfer(real_fdatasync(fd));
}

static int on_flock(int fd, int operation)
{
	sync_block(CAUSE_SHARED_LOCK, 0);
	return (int)after_transfer(real_flock(fd, operation));
}

/* A connection counts as one byte on the listener's channel. */
static int after_connection(int result)
{
	after_transfer(result < 0 ? -1 : 1);
	return result;
}

static int on_accept(int fd, struct sockaddr *from, socklen_t *size)
{
	before_transfer(CAUSE_READ, fd);
	return after_connection(real_accept(fd, from, size));
}

static int on_accept4(int fd, struct sockaddr *from, socklen_t *size, int flags)
{
	before_transfer(CAUSE_READ, fd);
	return after_connection(real_accept4(fd, from, size, flags));
}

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

static int on_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		    const sigset_t *mask)
{
	before_poll(count);
	return after_list(real_ppoll(fds, count, timeout, mask), fds, count);
}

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

static int on_select(int limit, fd_set *readable, fd_set *writable, fd_set *urgent,
		     struct timeval *timeout)
{
	before_poll(limit);
	return after_sets(real_select(limit, readable, writable, urgent, timeout), limit, readable,
			  writable, urgent);
}

static int on_pselect(int limit, fd_set *readable, fd_set *writable, fd_set *urgent,
		      const struct timespec *timeout, const sigset_t *mask)
{
	before_poll(limit);
	return after_sets(real_pselect(limit, readable, writable, urgent, timeout, mask), limit,
			  readable, writable, urgent);
}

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
