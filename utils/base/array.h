/* Growable arrays. A zeroed one is empty. Growth moves the items. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "utils/base/memory.h"

#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

typedef ARRAY(const char *) string_array;
typedef ARRAY(uint32_t) number_array;
typedef ARRAY(uint8_t) byte_array;

#define array_item_size(array) sizeof(__typeof__(*(array)->items))

#define array_reserve(array, wanted)                                                               \
	((array)->items =                                                                          \
		 array_grow((array)->items, &(array)->capacity, (wanted), array_item_size(array)))

/* Adds a zeroed item, and returns its address. */
#define array_add(array)                                                                           \
	((__typeof__((array)->items))(array_reserve((array), (array)->count + 1),                  \
				      memset(&(array)->items[(array)->count++], 0,                 \
					     array_item_size(array))))

/* The address of an item. If the array is too short for that, zeroed items are added first. */
#define array_at(array, index)                                                                     \
	({                                                                                         \
		size_t array_index = (index);                                                      \
		while ((array)->count <= array_index)                                              \
			array_add(array);                                                          \
		&(array)->items[array_index];                                                      \
	})

#define array_append(array, data, added)                                                           \
	((array)->items = array_extend((array)->items, &(array)->count, &(array)->capacity,        \
				       (data), (added), array_item_size(array)))

#define array_last(array) (&(array)->items[(array)->count - 1])

#define array_for_each(item, array)                                                                \
	for (__typeof__(*(array)->items) *(item) = (array)->items;                                 \
	     (item) && (item) < (array)->items + (array)->count; (item)++)

#define array_sort(array, compare)                                                                 \
	((array)->count ? qsort((array)->items, (array)->count, array_item_size(array), compare)   \
			: (void)0)

/* The same for a comparison that takes `context` as a third argument. */
#define array_sort_with(array, compare, context)                                                   \
	((array)->count ? qsort_r((array)->items, (array)->count, array_item_size(array), compare, \
				  (void *)(context))                                               \
			: (void)0)

#define offset_of_number(items, member)                                                            \
	_Generic((items)->member, uint64_t : offsetof(__typeof__(*(items)), member))

/* Sorts by a member of type uint64_t, smallest first. */
#define array_sort_by(array, member)                                                               \
	array_sort_with(array, compare_numbers_at, offset_of_number((array)->items, member))

/* -1, 0 or 1, for comparison functions. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Compares items that are a uint64_t, or begin with one. */
static inline int compare_numbers(const void *left, const void *right)
{
	return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

static inline int compare_numbers_at(const void *left, const void *right, void *offset)
{
	return compare_numbers((const char *)left + (size_t)offset,
			       (const char *)right + (size_t)offset);
}

struct indexed {
	const char *items;
	size_t size;
	size_t offset;
};

/* The context with which compare_indexed() goes by a member of type uint64_t of these items. */
#define INDEXED_BY(items, member)                                                                  \
	(&(struct indexed){ (const char *)(items), sizeof(*(items)),                               \
			    offset_of_number(items, member) })

/* Compares uint32_t indexes of items: the largest item first, and then the lowest index. */
static inline int compare_indexed(const void *left, const void *right, void *context)
{
	const struct indexed *by = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const char *first = by->items + by->offset;
	int order = compare_numbers(first + b * by->size, first + a * by->size);

	return order ? order : ORDER(a, b);
}

static inline void *array_grow(void *items, size_t *capacity, size_t wanted, size_t size)
{
	if (items && wanted <= *capacity)
		return items;
	*capacity = wanted > 2 * *capacity ? wanted : 2 * *capacity;
	return memory_resize(items, *capacity, size);
}

static inline void *array_extend(void *items, size_t *count, size_t *capacity, const void *data,
				 size_t added, size_t size)
{
	items = array_grow(items, capacity, *count + added + 1, size);
	if (added)
		memcpy((char *)items + *count * size, data, added * size);
	*count += added;
	return items;
}
