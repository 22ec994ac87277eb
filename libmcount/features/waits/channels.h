/* Naming a pipe or a socket so that both of its ends arrive at the same channel. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

struct channels {
	uint64_t in;
	uint64_t out;
};

/* Zeros for a file, or a descriptor that is not open. */
struct channels channels_of(int fd);

/* That on which connections to an address arrive. */
uint64_t channel_of_address(const struct sockaddr *address, socklen_t size);

uint64_t channel_hash(uint64_t hash, const void *bytes, size_t size);
