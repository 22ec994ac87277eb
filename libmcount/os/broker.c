#include "libmcount/os/broker.h"

#include <errno.h>
#include <poll.h>

#include "libmcount/os/sys.h"

/* We wait in short steps, so that time in which this process is itself stopped counts little. */
#define STEP_MS 50
#define PATIENCE_STEPS 60

static struct broker_key key;

/* After one time-out, wait only one step, so a stopped recorder delays the program just once. */
static bool has_timed_out;

void broker_set_key(const char *text)
{
	if (text && strlen(text) == sizeof(key) - 1)
		memcpy(&key, text, sizeof(key));
	else
		key.device[0] = '\0';
}

const char *broker_key(void)
{
	return (const char *)&key;
}

bool broker_is_home_device(uint64_t device)
{
	for (size_t i = sizeof(key.device); key.device[0] && i--; device >>= 4)
		if (key.device[i] != "0123456789abcdef"[device & 15])
			return false;
	return true;
}

static int patience(void)
{
	return has_timed_out ? 1 : PATIENCE_STEPS;
}

/* Returns the socket on which the replies will come, or -errno. */
static long send_request(struct broker_request *request, size_t size, int binary)
{
	struct broker_message message;
	struct sockaddr_un address;
	int pair[2] = { -1, -1 };

	if (!key.device[0])
		return -ENOTCONN;

	long sender = sys(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (sender < 0)
		return sender;

	long result = sys(socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair);

	if (result == 0) {
		memcpy(request->password, key.password, sizeof(key.password));
		broker_pack(&message, request, size, (int[]){ pair[1], binary },
			    binary < 0 ? 1 : 2);
		message.header.msg_name = &address;
		message.header.msg_namelen = broker_address(&address, &key);
		for (int left = patience() * STEP_MS;
		     (result = sys(sendmsg, sender, &message.header, MSG_NOSIGNAL)) == -EAGAIN &&
		     left;
		     left--)
			sys_sleep(1000);
		sys(close, pair[1]);
		if (result < 0)
			sys(close, pair[0]);
	}
	sys(close, sender);
	return result < 0 ? result : pair[0];
}

/* Returns the reply's result. `*fd` receives the descriptor that came with the reply, or -1. */
static long receive_reply(long socket, int steps, int *fd)
{
	struct pollfd waiting = { (int)socket, POLLIN, 0 };
	struct broker_reply reply = { 0 };
	struct broker_message message;
	int files[BROKER_MAX_FILES];
	long result = 0;

	*fd = -1;
	while (steps-- && (result == 0 || result == -EINTR))
		result = sys(ppoll, &waiting, 1, &((struct timespec){ 0, STEP_MS * 1000000L }),
			     NULL, 0);
	has_timed_out = result == 0;
	if (result <= 0)
		return result ? result : -ETIMEDOUT;
	broker_expect(&message, &reply, sizeof(reply));
	result = sys(recvmsg, socket, &message.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
	if (result < 0)
		return result;
	broker_unpack(&message, files);
	if (broker_secrets_match(reply.countersign, key.countersign)) {
		*fd = files[0];
		return message.header.msg_flags & MSG_CTRUNC ? -EMFILE : reply.result;
	}
	for (size_t i = 0; i < BROKER_MAX_FILES; i++)
		sys(close, files[i]);
	return -ECONNRESET;
}

long broker_get_file(struct broker_request request)
{
	long socket = send_request(&request, sizeof(request), -1);
	int fd;

	if (socket < 0)
		return socket;

	long result = receive_reply(socket, patience(), &fd);

	sys(close, socket);
	return result < 0 ? result : fd;
}

long broker_run_helper(struct broker_helper_request *request, int binary, int *answer)
{
	request->request.service = BROKER_HELPER;

	long socket = send_request(&request->request, sizeof(*request), binary);
	int none;

	if (socket < 0)
		return socket;

	long result = receive_reply(socket, patience(), answer);

	if (result == 0)
		result = receive_reply(socket, INT_MAX, &none);
	sys(close, socket);
	return result;
}

long broker_freeze(int *list)
{
	struct broker_request request = { .service = BROKER_FREEZE,
					  .number = (uint32_t)sys(gettid) };
	long socket = send_request(&request, sizeof(request), -1);
	long result = socket < 0 ? socket : receive_reply(socket, patience(), list);

	if (socket >= 0 && result < 0)
		broker_thaw((int)socket);
	return result < 0 ? result : socket;
}

/* To close it is not enough, as a child that was forked meanwhile has a copy. */
void broker_thaw(int socket)
{
	struct broker_message message;

	broker_pack(&message, "", 1, &socket, 0);
	sys(sendmsg, socket, &message.header, MSG_NOSIGNAL | MSG_DONTWAIT);
	sys(close, socket);
}
