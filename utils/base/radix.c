#include "utils/base/radix.h"

#define DIGIT_BITS 10
#define DIGITS (1u << DIGIT_BITS)

/* Moves the items of `width` words into the order of one digit of their keys. */
static void distribute(uint64_t *to, const uint64_t *from, size_t count, size_t width,
		       unsigned shift)
{
	size_t places[DIGITS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(from[i * width] >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++, from += width) {
		uint64_t *item = to + places[(*from >> shift) % DIGITS]++ * width;

		memcpy(item, from, width * sizeof(*item));
	}
}

void radix_sort_items(void *items, size_t count, size_t size)
{
	uint64_t *sorted = items, differing = 0;
	size_t width = size / sizeof(*sorted);

	for (size_t i = 1; i < count; i++)
		differing |= sorted[i * width] ^ sorted[0];
	if (!differing)
		return;

	AUTO_FREE uint64_t *spare = memory_resize(NULL, count, size);

	while (differing) {
		unsigned shift = (unsigned)__builtin_ctzll(differing);
		uint64_t *to = sorted == items ? spare : items;

		distribute(to, sorted, count, width, shift);
		sorted = to;
		differing &= ~((uint64_t)(DIGITS - 1) << shift);
	}
	if (sorted != items)
		memcpy(items, sorted, count * size);
}
