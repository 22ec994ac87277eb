/*
 * What a piece's entry in .eh_frame says of its stack. Any thread may ask. libdw could tell too,
 * but it would take longer over that than the rest of a plan takes.
 */
#pragma once

#include "utils/patch/image.h"

/* Whether the stack at the piece's start is as a call leaves it. */
bool unwind_is_entry(const struct image *image, const struct image_piece *piece);

/*
 * Whether the piece may be one of an unwinder's functions, which rewrite their own return. They
 * alone have saved the result register by `address`, to pass the exception in it.
 */
bool unwind_is_unwinder(const struct image *image, const struct image_piece *piece,
			uint64_t address);
