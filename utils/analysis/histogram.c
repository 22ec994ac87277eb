#include "utils/analysis/histogram.h"

#include "utils/base/array.h"

static uint64_t *steps_of(struct histogram *histogram, unsigned octave)
{
	if (!histogram->octaves[octave])
		histogram->octaves[octave] = memory_zeroed(HISTOGRAM_STEPS, sizeof(uint64_t));
	return histogram->octaves[octave];
}

static uint64_t *step_of(struct histogram *histogram, uint64_t value)
{
	unsigned octave = histogram_octave(value);

	return &steps_of(histogram, octave)[histogram_step(value, octave)];
}

static void give_up_samples(struct histogram *histogram)
{
	if (histogram->octaves)
		return;
	histogram->octaves = memory_zeroed(HISTOGRAM_OCTAVES, sizeof(uint64_t *));
	for (unsigned i = 0; i < histogram->count; i++)
		++*step_of(histogram, histogram->samples[i]);
}

uint64_t *histogram_find_step(struct histogram *histogram, uint64_t value)
{
	if (!histogram->count)
		histogram->min = value;
	if (histogram->count < HISTOGRAM_SAMPLES) {
		histogram->samples =
			memory_resize(histogram->samples, histogram->count + 1, sizeof(value));
		histogram->samples[histogram->count] = value;
		return &histogram->unused;
	}
	give_up_samples(histogram);
	return step_of(histogram, value);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	if (!from->octaves) {
		for (unsigned i = 0; i < from->count; i++)
			histogram_add(into, from->samples[i]);
		return;
	}
	give_up_samples(into);
	for (unsigned octave = 0; octave < HISTOGRAM_OCTAVES; octave++)
		for (unsigned step = 0; from->octaves[octave] && step < HISTOGRAM_STEPS; step++)
			steps_of(into, octave)[step] += from->octaves[octave][step];
	into->min = into->count ? MIN(into->min, from->min) : from->min;
	into->max = MAX(into->max, from->max);
	into->sum += from->sum;
	into->count += from->count;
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
		qsort(histogram->samples, histogram->count, sizeof(uint64_t), compare_numbers);
		return histogram->samples[rank - 1];
	}
	for (unsigned octave = 0; octave < HISTOGRAM_OCTAVES; octave++) {
		for (unsigned step = 0; histogram->octaves[octave] && step < HISTOGRAM_STEPS;
		     step++) {
			uint64_t value = middle_of(octave, step);

			seen += histogram->octaves[octave][step];
			if (seen >= rank)
				return MIN(MAX(value, histogram->min), histogram->max);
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
	*histogram = (struct histogram){ 0 };
}
