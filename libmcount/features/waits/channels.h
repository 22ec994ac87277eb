/* Names pipes and sockets, so that both ends of one work out the same channel number. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

struct channels {
	uint64_t in;
	uint64_t out;
};

/* Returns a descriptor's channels, or zeros for a regular file or a closed descriptor. */
struct channels channels_of(int fd);

/* Returns the channel on which connections to an address arrive. */
uint64_t channel_of_address(const struct sockaddr *address, socklen_t size);

uint64_t channel_hash(uint64_t hash, const void *bytes, size_t size);
