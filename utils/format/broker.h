/*
 * The broker: how the recorder serves a process that can no longer reach xtrace's files by their
 * paths, as after setuid or chroot.
 *
 * A request is a datagram to an abstract Unix socket, which needs no path and no permission. It
 * carries a socket for the reply. Any user can send to that address, or take it once the recorder
 * has gone, so each side proves that it knows its part of the recording's key.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "utils/format/layout.h"

#define BROKER_SECRET_SIZE 24

/* Hexadecimal digits throughout, so that it can be a variable in the environment as it is. */
struct broker_key {
	char device[16]; /* the st_dev of the run folder's files */
	char address[16];
	char password[BROKER_SECRET_SIZE];
	char countersign[BROKER_SECRET_SIZE];
	char end; /* NUL */
};

enum broker_service {
	BROKER_CONTROL, /* these open a file */
	BROKER_LOG,
	BROKER_RING,
	BROKER_COPY,
	BROKER_RUNTIME,

	/*
	 * Runs xtrace-helper on the binary that follows the socket. The first reply has the answer
	 * file, and the second has the wait status.
	 */
	BROKER_HELPER,

	/*
	 * Stops the threads of the asking process, but for the one with the id `number`, until
	 * something is sent back or the socket is closed. If there are any, the reply has a file of
	 * struct broker_thread.
	 */
	BROKER_FREEZE,
};

/* Where a thread is. An entry with no id is one more place from which some thread may go on. */
struct broker_thread {
	int32_t tid;
	uint64_t pc, sp, fp;
	uint64_t link; /* the link register, or 0 if there is none or it is not known */
};

/* What follows the number in the name of a file in the run folder. */
static inline const char *broker_suffix(enum broker_service file)
{
	static const char *const suffixes[] = { LAYOUT_CONTROL, LAYOUT_LOG, LAYOUT_RING,
						LAYOUT_COPY };

	return suffixes[file];
}

struct broker_request {
	char password[BROKER_SECRET_SIZE];
	uint32_t service;
	uint32_t number; /* in the name of a numbered file */
	uint32_t creates;
	uint32_t size; /* the recorder first gives the file disk blocks up to here */
};

/* For BROKER_HELPER. The strings are the helper's arguments; `roles` may be empty. */
struct broker_helper_request {
	struct broker_request request;
	char command[16];
	char roles[8];
	char path[PATH_MAX];
};

struct broker_reply {
	char countersign[BROKER_SECRET_SIZE];
	int32_t result; /* 0 with a descriptor, a wait status, or -errno */
};

#define BROKER_MAX_FILES 2

/* A message with room for its descriptors. */
struct broker_message {
	struct msghdr header;
	struct iovec data;
	_Alignas(struct cmsghdr) char files[CMSG_SPACE(BROKER_MAX_FILES * sizeof(int))];
};

static inline socklen_t broker_address(struct sockaddr_un *address, const struct broker_key *key)
{
	*address = (struct sockaddr_un){ AF_UNIX, "\0xtrace-" };
	memcpy(address->sun_path + 8, key->address, sizeof(key->address));
	return offsetof(struct sockaddr_un, sun_path) + 8 + sizeof(key->address);
}

/* Makes a message ready to be received. */
static inline void broker_expect(struct broker_message *message, void *data, size_t size)
{
	*message = (struct broker_message){
		.header = { .msg_iov = &message->data,
			    .msg_iovlen = 1,
			    .msg_control = message->files,
			    .msg_controllen = sizeof(message->files) },
		.data = { data, size },
	};
}

/* Makes a message ready to be sent, with `count` descriptors. */
static inline void broker_pack(struct broker_message *message, void *data, size_t size,
			       const int *files, size_t count)
{
	struct cmsghdr *rights = (struct cmsghdr *)message->files;

	broker_expect(message, data, size);
	message->header.msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0;
	*rights = (struct cmsghdr){ CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), files, count * sizeof(int));
}

/* The descriptors that came with a message. Those that did not are -1. */
static inline void broker_unpack(const struct broker_message *message, int files[BROKER_MAX_FILES])
{
	const struct cmsghdr *rights = CMSG_FIRSTHDR(&message->header);

	memset(files, -1, BROKER_MAX_FILES * sizeof(int));
	if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS)
		memcpy(files, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
}

/* Takes as long for a near miss as for any other. */
static inline bool broker_secrets_match(const char *given, const char *known)
{
	unsigned difference = 0;

	for (size_t i = 0; i < BROKER_SECRET_SIZE; i++)
		difference |= (unsigned char)(given[i] ^ known[i]);
	return !difference;
}
