/*
 * gcc's start file puts four small functions in every binary: frame_dummy and its like. On some
 * CPUs they have unwind information, and so are pieces, though no symbol covers them.
 */
#pragma once

#include "utils/patch/image.h"

#define STARTUP_PIECES 4

/* The first of those pieces, or NULL. */
const struct image_piece *startup_find(const struct image *image);
