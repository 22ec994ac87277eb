/* Quantiles of durations to within 1%, in memory that does not grow with their number. */
#pragma once

#include <stdint.h>

#define HISTOGRAM_SAMPLES 16
#define HISTOGRAM_STEP_BITS 6
#define HISTOGRAM_STEPS (1u << HISTOGRAM_STEP_BITS)
#define HISTOGRAM_OCTAVES (64 - HISTOGRAM_STEP_BITS + 1)

/* Starts zeroed. Most functions run only a few times, so the first values are simply kept. */
struct histogram {
	uint64_t count;
	uint64_t sum;
	uint64_t min;
	uint64_t max;
	uint64_t *samples;
	uint64_t **octaves; /* once there are too many samples; each has HISTOGRAM_STEPS counts */
};

/* Octave 0 holds the values below HISTOGRAM_STEPS, and each later one twice the range. */
static inline unsigned histogram_octave(uint64_t value)
{
	return 64 - HISTOGRAM_STEP_BITS - (unsigned)__builtin_clzll(value | (HISTOGRAM_STEPS - 1));
}

static inline unsigned histogram_step(uint64_t value, unsigned octave)
{
	return (unsigned)(value >> (octave - (octave > 0))) % HISTOGRAM_STEPS;
}

void histogram_add_slowly(struct histogram *histogram, uint64_t value);

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
	unsigned octave = histogram_octave(value);

	if (histogram->octaves && histogram->octaves[octave])
		histogram->octaves[octave][histogram_step(value, octave)]++;
	else
		histogram_add_slowly(histogram, value);
	if (!histogram->count++ || value < histogram->min)
		histogram->min = value;
	if (value > histogram->max)
		histogram->max = value;
	histogram->sum += value;
}

void histogram_merge(struct histogram *into, const struct histogram *from);

/* The smallest value that `percent` of them do not exceed, or 0 if there are none. */
uint64_t histogram_percentile(struct histogram *histogram, unsigned percent);

void histogram_free(struct histogram *histogram);
