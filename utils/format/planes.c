#include "utils/format/planes.h"

#include <string.h>

#define CLOCK_FIELD (~(uint64_t)UINT32_MAX)

/* The words that are done at once: as many as a vector has bytes. */
#define BLOCK 16u

#define ALWAYS_INLINE static inline __attribute__((always_inline))

typedef uint8_t bytes_t __attribute__((vector_size(BLOCK)));
typedef uint64_t pair_t __attribute__((vector_size(BLOCK)));

#ifdef __clang__
#define PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PICK(a, b, ...) __builtin_shuffle(a, b, (bytes_t){ __VA_ARGS__ })
#endif

/*
 * Interleaves the two halves of 128 bytes, which rotates each byte's index left by one bit. So four
 * rounds turn | word: 4 | byte: 3 | into | byte: 3 | word: 4 |, and three turn it back.
 */
ALWAYS_INLINE void riffle(bytes_t rows[PLANES], unsigned rounds)
{
#pragma GCC unroll 4
	for (unsigned round = 0; round < rounds; round++) {
		bytes_t next[PLANES];

#pragma GCC unroll 4
		for (size_t i = 0; i < PLANES / 2; i++) {
			next[2 * i] = PICK(rows[i], rows[i + PLANES / 2], 0, 16, 1, 17, 2, 18, 3,
					   19, 4, 20, 5, 21, 6, 22, 7, 23);
			next[2 * i + 1] = PICK(rows[i], rows[i + PLANES / 2], 8, 24, 9, 25, 10, 26,
					       11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
		}
#pragma GCC unroll 8
		for (size_t i = 0; i < PLANES; i++)
			rows[i] = next[i];
	}
}

/* Reads the word before the block too. */
ALWAYS_INLINE void split_block(const uint64_t *words, uint8_t *planes, size_t stride, size_t size)
{
	bytes_t rows[PLANES];

#pragma GCC unroll 8
	for (size_t i = 0; i < PLANES; i++) {
		pair_t these, before;

		memcpy(&these, words + 2 * i, sizeof(these));
		memcpy(&before, words + 2 * i - 1, sizeof(before));
		rows[i] = (bytes_t)(these - (before & CLOCK_FIELD));
	}
	riffle(rows, 4);
#pragma GCC unroll 8
	for (size_t i = 0; i < PLANES; i++)
		memcpy(planes + i * stride, &rows[i], size);
}

/* The first block or the last, by way of a copy that is padded at both ends. */
static void split_edge(const uint64_t *words, size_t at, size_t count, uint8_t *planes)
{
	uint64_t copy[1 + BLOCK] = { at ? words[at - 1] : 0 };
	size_t left = planes_size(count) - at;

	for (size_t i = 0; i < BLOCK; i++)
		copy[1 + i] = at + i < count ? words[at + i] : copy[i] & CLOCK_FIELD;
	split_block(copy + 1, planes + at, planes_size(count), left < BLOCK ? left : BLOCK);
}

void planes_split(const uint64_t *words, size_t count, uint8_t *planes)
{
	for (size_t at = 0; at < count; at += BLOCK) {
		if (at && count - at >= BLOCK)
			split_block(words + at, planes + at, planes_size(count), BLOCK);
		else
			split_edge(words, at, count, planes);
	}
}

/* `clock` has the clock field of the word before in both halves, and so has the result. */
ALWAYS_INLINE pair_t join_block(const uint8_t *planes, size_t stride, size_t size, pair_t clock,
				uint64_t *words)
{
	bytes_t rows[PLANES] = { 0 };

#pragma GCC unroll 8
	for (size_t i = 0; i < PLANES; i++)
		memcpy(&rows[i], planes + i * stride, size);
	riffle(rows, 3);
#pragma GCC unroll 8
	for (size_t i = 0; i < PLANES; i++) {
		pair_t steps = (pair_t)rows[i] & CLOCK_FIELD;
		pair_t these = (pair_t)rows[i] + (pair_t){ 0, steps[0] } + clock;

		memcpy(words + 2 * i, &these, sizeof(these));
		clock += steps + (pair_t){ steps[1], steps[0] };
	}
	return clock;
}

void planes_join(const uint8_t *planes, size_t count, uint64_t *words)
{
	size_t stride = planes_size(count), at = 0;
	pair_t clock = { 0 };
	uint64_t last[BLOCK];

	for (; count - at >= BLOCK; at += BLOCK)
		clock = join_block(planes + at, stride, BLOCK, clock, words + at);
	if (at < count) {
		join_block(planes + at, stride, stride - at, clock, last);
		memcpy(words + at, last, (count - at) * sizeof(*last));
	}
}
