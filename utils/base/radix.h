/* Sorting large arrays by a number, several times as fast as qsort. */
#pragma once

#include "utils/base/array.h"

/* Sorts an ARRAY by its items' first 64 bits. Items with the same keep their order. */
#define radix_sort(array) radix_sort_items((array)->items, (array)->count, array_item_size(array))

/* `size` is a multiple of 8. */
void radix_sort_items(void *items, size_t count, size_t size);
