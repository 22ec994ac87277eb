/* LEB128 numbers: seven bits a byte, lowest first. A byte's top bit says that another follows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define VARINT_MAX_SIZE 10

/* Writes at `at`, where there must be room, and returns the end. */
static inline __attribute__((always_inline)) uint8_t *varint_put(uint8_t *at, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*at++ = (uint8_t)(number | 0x80);
	*at = (uint8_t)number;
	return at + 1;
}

/* Advances `*at`. False if the number is cut off or too long; `*number` then has what was read. */
static inline bool varint_take(const uint8_t **at, const uint8_t *end, uint64_t *number)
{
	*number = 0;
	for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
		*number |= (uint64_t)(**at & 0x7f) << shift;
		if (*(*at)++ < 0x80)
			return true;
	}
	return false;
}

/* Maps 0, -1, 1, -2, … to 0, 1, 2, 3, …, so that a small negative number is short too. */
static inline __attribute__((always_inline)) uint64_t varint_zigzag(uint64_t number)
{
	return number << 1 ^ -(number >> 63);
}

static inline uint64_t varint_unzigzag(uint64_t number)
{
	return number >> 1 ^ -(number & 1);
}
