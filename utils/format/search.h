/* Binary search. It calls nothing, so the runtime may use it anywhere. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * The first index from `from` up to `to` for which `condition` holds, or `to` if there is none.
 * `condition` is an expression in the variable that `index` names. Once it holds for an index, it
 * must hold for all later ones.
 */
#define search_first(index, from, to, condition)                                                   \
	({                                                                                         \
		size_t search_low = (from);                                                        \
		for (size_t search_high = (to); search_low < search_high;) {                       \
			size_t index = search_low + (search_high - search_low) / 2;                \
			if (condition)                                                             \
				search_high = index;                                               \
			else                                                                       \
				search_low = (index) + 1;                                          \
		}                                                                                  \
		search_low;                                                                        \
	})

/* The item that has `start <= address < end`, or NULL. The items are sorted by `start`. */
#define search_range(items, count, address)                                                        \
	({                                                                                         \
		size_t search_next =                                                               \
			search_first(search_at, 0, count, (items)[search_at].start > (address));   \
		search_next && (address) < (items)[search_next - 1].end                            \
			? &(items)[search_next - 1]                                                \
			: NULL;                                                                    \
	})

/*
 * In an ARRAY that is sorted by its items' first 64 bits: the first of the `*found` items that have
 * this key there, or NULL.
 */
#define search_key(array, key, found)                                                              \
	((__typeof__((array)->items))search_key_in((char *)(array)->items, (array)->count,         \
						   sizeof(*(array)->items), (key), (found)))

static inline void *search_key_in(char *items, size_t count, size_t size, uint64_t key,
				  size_t *found)
{
	size_t first = search_first(i, 0, count, *(uint64_t *)(items + i * size) >= key);

	*found = search_first(i, first, count, *(uint64_t *)(items + i * size) > key) - first;
	return *found ? items + first * size : NULL;
}
