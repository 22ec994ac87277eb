/* Quantiles of durations to within 1%, in memory that does not grow with their number. */
#pragma once

#include <stdint.h>
#include <sys/param.h>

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
	uint64_t unused;    /* stands for the step of a value that is kept as a sample */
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

/* For histogram_begin_add(). */
uint64_t *histogram_find_step(struct histogram *histogram, uint64_t value);

/*
 * Adds the value, but for the count of its step, whose address it returns. The caller adds 1 to
 * that before the histogram is read. A loop does so a turn later: the address takes long to work
 * out, and a CPU may hold back all loads until it knows where the stores before them go.
 */
static inline uint64_t *histogram_begin_add(struct histogram *histogram, uint64_t value)
{
	unsigned octave = histogram_octave(value);
	uint64_t *step = histogram->octaves && histogram->octaves[octave]
				 ? &histogram->octaves[octave][histogram_step(value, octave)]
				 : histogram_find_step(histogram, value);

	histogram->min = MIN(histogram->min, value);
	histogram->max = MAX(histogram->max, value);
	histogram->count++;
	histogram->sum += value;
	return step;
}

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
	++*histogram_begin_add(histogram, value);
}

void histogram_merge(struct histogram *into, const struct histogram *from);

/* The smallest value that `percent` of them do not exceed, or 0 if there are none. */
uint64_t histogram_percentile(struct histogram *histogram, unsigned percent);

void histogram_free(struct histogram *histogram);
