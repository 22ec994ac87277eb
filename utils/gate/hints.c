/* nearest.h is slow, so it is offered only the names that share most pairs of letters. */
#include "utils/gate/hints.h"

#include <ctype.h>
#include <sys/param.h>

#define MAX_OFFERS ((size_t)200)

/* Nobody reads hundreds of hints. Work is counted in names ranked, and an offer is worth many. */
#define MAX_WORK 2000000
#define WORK_OF_OFFER 200

#define PAIR_WORDS ((size_t)4)
#define PAIR_BITS (64 * PAIR_WORDS)

/* A pair that the name lacks weighs as much as so many that only the name has. */
#define MISSING_WEIGHT 8
#define MAX_DISTANCE (MISSING_WEIGHT * PAIR_BITS)

/* A set of the hashes of neighbouring letters. */
struct letter_pairs {
	uint64_t bits[PAIR_WORDS];
	unsigned count;
};

static struct letter_pairs pairs_of(const char *name)
{
	struct letter_pairs pairs = { 0 };

	for (const uint8_t *at = (const uint8_t *)name; at[0] && at[1]; at++) {
		uint32_t pair = (uint32_t)(tolower(at[0]) << 8 | tolower(at[1]));
		uint32_t bit = (pair * 0x9e3779b1u >> 16) % PAIR_BITS;

		pairs.count += !(pairs.bits[bit / 64] >> bit % 64 & 1);
		pairs.bits[bit / 64] |= UINT64_C(1) << bit % 64;
	}
	return pairs;
}

static uint16_t distance_of(const struct letter_pairs *wanted, const struct letter_pairs *name)
{
	unsigned shared = 0;

	for (size_t i = 0; i < PAIR_WORDS; i++)
		shared += (unsigned)__builtin_popcountll(wanted->bits[i] & name->bits[i]);
	return (uint16_t)(MISSING_WEIGHT * (wanted->count - shared) + name->count - shared);
}

static void offer_closest(struct hints *hints, const char *pattern, struct nearest *nearest)
{
	const struct compared_function *functions = hints->comparison->functions.items;
	size_t count = hints->comparison->functions.count, closer = 0, limit = 0;
	AUTO_FREE uint16_t *distances = memory_resize(NULL, count, sizeof(*distances));
	const struct letter_pairs wanted = pairs_of(pattern);
	uint32_t at_distance[MAX_DISTANCE + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		at_distance[distances[i] = distance_of(&wanted, &hints->pairs[i])]++;
	while (limit < MAX_DISTANCE && closer + at_distance[limit] < MAX_OFFERS)
		closer += at_distance[limit++];
	for (size_t i = 0; i < count; i++)
		if (distances[i] < limit || (distances[i] == limit && closer++ < MAX_OFFERS))
			nearest_offer(nearest, functions[i].name, !functions[i].is_library);
	hints->work += count + WORK_OF_OFFER * MIN(count, MAX_OFFERS);
}

struct nearest_hint hints_find(struct hints *hints, const char *pattern)
{
	const struct comparison *comparison = hints->comparison;
	struct nearest nearest = nearest_new(pattern, false);

	if (!hints->pairs) {
		hints->pairs =
			memory_resize(NULL, comparison->functions.count, sizeof(*hints->pairs));
		for (size_t i = 0; i < comparison->functions.count; i++)
			hints->pairs[i] = pairs_of(comparison->functions.items[i].name);
	}
	if (hints->work < MAX_WORK)
		offer_closest(hints, pattern, &nearest);
	return nearest_hint(&nearest, "");
}

void hints_free(struct hints *hints)
{
	free(hints->pairs);
}
