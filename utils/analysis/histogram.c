#include "utils/analysis/histogram.h"

#include "utils/base/array.h"

static void count_value(struct histogram *histogram, uint64_t value)
{
	unsigned octave = histogram_octave(value);

	if (!histogram->octaves[octave])
		histogram->octaves[octave] = memory_zeroed(HISTOGRAM_STEPS, sizeof(uint64_t));
	histogram->octaves[octave][histogram_step(value, octave)]++;
}

void histogram_add_slowly(struct histogram *histogram, uint64_t value)
{
	if (histogram->count < HISTOGRAM_SAMPLES) {
		histogram->samples =
			memory_resize(histogram->samples, histogram->count + 1, sizeof(value));
		histogram->samples[histogram->count] = value;
		return;
	}
	if (!histogram->octaves) {
		histogram->octaves = memory_zeroed(HISTOGRAM_OCTAVES, sizeof(uint64_t *));
		for (unsigned i = 0; i < HISTOGRAM_SAMPLES; i++)
			count_value(histogram, histogram->samples[i]);
	}
	count_value(histogram, value);
}

static int compare_values(const void *left, const void *right)
{
	return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* A step is at most 1/64 of its values wide, so its middle is within 0.8% of them all. */
static uint64_t middle_of(unsigned octave, unsigned step)
{
	if (!octave)
		return step;

	uint64_t width = (uint64_t)1 << (octave - 1);

	return (HISTOGRAM_STEPS + step) * width + width / 2;
}

uint64_t histogram_percentile(struct histogram *histogram, unsigned percent)
{
	uint64_t rank = (histogram->count * percent + 99) / 100, seen = 0;

	if (!rank)
		return histogram->min;
	if (!histogram->octaves) {
		qsort(histogram->samples, histogram->count, sizeof(uint64_t), compare_values);
		return histogram->samples[rank - 1];
	}
	for (unsigned octave = 0; octave < HISTOGRAM_OCTAVES; octave++) {
		for (unsigned step = 0; histogram->octaves[octave] && step < HISTOGRAM_STEPS;
		     step++) {
			uint64_t value = middle_of(octave, step);

			seen += histogram->octaves[octave][step];
			if (seen >= rank)
				return value < histogram->min	? histogram->min
				       : value > histogram->max ? histogram->max
								: value;
		}
	}
	return histogram->max;
}

void histogram_free(struct histogram *histogram)
{
	for (unsigned octave = 0; histogram->octaves && octave < HISTOGRAM_OCTAVES; octave++)
		free(histogram->octaves[octave]);
	free(histogram->octaves);
	free(histogram->samples);
}
