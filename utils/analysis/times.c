#include "utils/analysis/times.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define MILLISECOND 1000000u

/* A sum of n samples has a relative error of 1 / sqrt(n), which is a fifth at this many. */
#define FIRM_SAMPLES 25

#define RESOLUTION_SAMPLES 4

/* Naming a function often takes a tenth of this, which would clutter a timeline. */
#define SHORTEST_STRETCH MILLISECOND

#define LEGEND UNITS_ROUGH " marks a rough figure: "
#define MOSTLY_CORRECTION "more was taken off it than is left"
#define FEW_SAMPLES "it rests on few samples"

void times_keep_stretches(struct walk *walk, const struct trace *trace)
{
	if (trace->has_weights)
		walk_keep_tracer(walk, SHORTEST_STRETCH);
}

uint64_t times_rough_limit(const struct times *times)
{
	return times_are_estimated(times) ? FIRM_SAMPLES * times->sampling.period : 0;
}

/*
 * The square of the least figure that stands out from the error of sampling this time. A time that
 * no sample has hit is as uncertain as one with a single sample.
 */
static double noise_of(const struct times *times, uint64_t time, uint64_t tracer)
{
	double recorded = (double)time + (times->is_net ? (double)tracer : 0);

	return MAX(recorded, (double)times->sampling.period) * (double)times_rough_limit(times);
}

bool times_is_rough(const struct times *times, uint64_t time, uint64_t tracer)
{
	if (times->is_net && tracer > time)
		return true;
	return times_are_estimated(times) &&
	       (double)time * (double)time <= noise_of(times, time, tracer);
}

/* What was taken off that one call is not kept, so the mean stands in for it. */
bool times_call_is_rough(const struct times *times, const struct counts *counts, uint64_t time)
{
	return times_is_rough(times, counts->total, counts->tracer) ||
	       times_is_rough(times, time,
			      counts->self_tracer / MAX(counts->calls + counts->resumes, 1));
}

bool times_change_is_rough(struct compared_time before, struct compared_time after)
{
	struct compared_time longer = after.time > before.time ? after : before;
	double change = (double)after.time - (double)before.time;

	return times_is_rough(longer.times, longer.time, longer.tracer) ||
	       change * change < noise_of(before.times, before.time, before.tracer) +
					 noise_of(after.times, after.time, after.tracer);
}

uint64_t times_resolution(const struct times *times)
{
	uint64_t rounded =
		(RESOLUTION_SAMPLES * times->sampling.period + MILLISECOND / 2) / MILLISECOND;

	return times_are_estimated(times) ? MAX(rounded, 1) * MILLISECOND : 0;
}

struct units_text times_unresolved(const struct times *times)
{
	struct units_text result;

	snprintf(result.text, sizeof(result.text), "<%" PRIu64 " ms",
		 times_resolution(times) / MILLISECOND);
	return result;
}

bool times_format(char *text, uint64_t time, bool is_rough)
{
	units_format_time(text, time);
	if (is_rough)
		units_mark_rough(text);
	return is_rough;
}

bool times_format_call(const struct times *times, char *text, uint64_t time, bool is_rough)
{
	if (time >= times_resolution(times))
		return times_format(text, time, is_rough);

	struct units_text bound = times_unresolved(times);
	size_t length = MIN(strlen(bound.text), UNITS_TIME_WIDTH);

	memset(text, ' ', UNITS_TIME_WIDTH);
	memcpy(text + UNITS_TIME_WIDTH - length, bound.text, length);
	return false;
}

struct times_cost times_cost(const struct times *times)
{
	double recorded = (double)times->total + (times->is_net ? (double)times->tracer : 0);
	struct times_cost cost;

	snprintf(cost.text, sizeof(cost.text), "%s (%.1f%%)", units_time(times->tracer).text,
		 times->tracer ? 100 * (double)times->tracer / MAX(recorded, (double)times->tracer)
			       : 0);
	return cost;
}

static void add_clock_notes(struct times_notes *notes, const struct times *times)
{
	const struct sampling *sampling = &times->sampling;

	if (times_are_estimated(times))
		times_add_note(notes,
			       "Sampled clock: times are estimates, from a sample every %.0f us",
			       (double)sampling->period / 1000);
	else if (sampling->period)
		times_add_note(notes,
			       "Sampled clock: calls were few, so no time had to be estimated");
	if (sampling->period && sampling->misses)
		times_add_note(
			notes,
			"%" PRIu64
			" sample%s came late: no call is lost, but a call's time may be %s off",
			sampling->misses, sampling->misses == 1 ? "" : "s",
			units_time(sampling->longest_miss).text);
	if (sampling->period && !times->has_end)
		times_add_note(notes,
			       "The recorder did not see the end, so samples may have come late "
			       "without being counted");
}

struct times_notes times_clock_notes(const struct times *times)
{
	struct times_notes notes = { 0 };

	add_clock_notes(&notes, times);
	return notes;
}

struct times_notes times_notes(const struct times *times)
{
	struct times_notes notes = { 0 };

	if (times->is_net)
		times_add_note(&notes, TIMES_NET_NOTE "%s", times_cost(times).text);
	add_clock_notes(&notes, times);
	if (times->stacks)
		times_add_note(
			&notes,
			"Sampled frames divide up self time (%.0f Hz); the caller keeps its time "
			"%s",
			1e9 / (double)times->stacks->period,
			times->stacks->has_kernel ? "off the CPU" : "off the CPU or in the kernel");
	return notes;
}

const char *times_legend(const struct times *times)
{
	if (!times_are_estimated(times))
		return LEGEND MOSTLY_CORRECTION;
	return times->is_net ? LEGEND FEW_SAMPLES ", or " MOSTLY_CORRECTION : LEGEND FEW_SAMPLES;
}

void times_json_sampling(struct json *json, const char *key, const struct times *times)
{
	const struct sampling *sampling = &times->sampling;

	if (!sampling->period) {
		json_string(json, key, NULL);
		return;
	}
	json_open(json, key, '{');
	json_number(json, "period_ns", sampling->period);
	json_number(json, "resolution_ns", times_resolution(times));
	json_number(json, "sampled_ns", sampling->time);
	json_number(json, "misses", sampling->misses);
	json_number(json, "longest_miss_ns", sampling->longest_miss);
	json_bool(json, "final", times->has_end);
	json_close(json);
}

void times_json_clock(struct json *json, const struct times *times)
{
	if (!times->sampling.period)
		return;
	json_bool(json, "estimated", times_are_estimated(times));
	times_json_sampling(json, "sampling", times);
}

void times_json(struct json *json, const struct times *times)
{
	json_word(json, "times", times_name(times->is_net));
	json_number(json, "tracer_ns", times->tracer);
}
