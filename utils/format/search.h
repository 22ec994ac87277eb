/* Binary search. It calls nothing, so the runtime may use it anywhere. */
#pragma once

#include <stddef.h>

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
