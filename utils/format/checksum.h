/* The checksum of log records and of cached patches. It is against accidents, not forgery. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t checksum(uint64_t seed, const uint64_t *words, size_t count)
{
	uint64_t sum = seed;

	for (size_t i = 0; i < count; i++) {
		sum = (sum ^ words[i]) * 0x9e3779b97f4a7c15u;
		sum ^= sum >> 32;
	}
	return sum;
}

static inline uint64_t checksum_bytes(uint64_t seed, const char *bytes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		seed = checksum(seed, &(uint64_t){ (uint8_t)bytes[i] }, 1);
	return seed;
}
