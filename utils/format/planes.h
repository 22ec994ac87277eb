/*
 * Events as a compressor likes them. Each clock field is replaced by its difference from the one
 * before, and the words are split into planes, one for each of their bytes.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PLANES 8u

/* Of one plane, which is padded with zeros. */
static inline size_t planes_size(size_t count)
{
	return (count + 7) / 8 * 8;
}

void planes_split(const uint64_t *words, size_t count, uint8_t *planes);
void planes_join(const uint8_t *planes, size_t count, uint64_t *words);
