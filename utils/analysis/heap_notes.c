#include "utils/analysis/heap_notes.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "utils/trace/heap.h"

const char *const weight_names[] = { "time", "allocated", "retained", "peak", NULL };

const char *const weight_phrases[WEIGHTS] = {
	[WEIGHT_ALLOCATED] = "allocated",
	[WEIGHT_RETAINED] = "retained at the end",
	[WEIGHT_AT_PEAK] = "live at the peak",
};

/* The standard error of a sum of samples is at most the root of the sum times the step. */
bool heap_is_rough(const struct heap *heap, enum weight weight, uint64_t bytes, uint64_t sampled)
{
	if (heap->lacks_frees && weight != WEIGHT_ALLOCATED)
		return bytes > 0;
	return 100 * (double)MIN(sampled, bytes) * (double)heap->step >
	       (double)bytes * (double)bytes;
}

struct units_text heap_size(const struct heap *heap, enum weight weight, uint64_t bytes,
			    uint64_t sampled)
{
	struct units_text result;

	stpcpy(stpcpy(result.text, heap_is_rough(heap, weight, bytes, sampled) ? UNITS_ROUGH : ""),
	       units_bytes(bytes).text);
	return result;
}

/* How much of a total is sampled is not kept, so this takes the worst case. */
static struct units_text total_size(const struct heap *heap, enum weight weight, uint64_t bytes)
{
	return heap_size(heap, weight, bytes, heap->step > 1 ? bytes : 0);
}

void heap_add_totals(struct times_notes *notes, const struct trace *trace)
{
	const struct heap *heap = trace->heap;
	const struct heap_figures *figures = &heap->figures;
	AUTO(intern_free) struct intern actors = { 0 };
	char whose[48] = "";

	array_for_each(process, &trace->processes)
		if (heap_of(trace, process)->is_chosen)
			intern_add(&actors, &process->actor.number, sizeof(uint32_t));
	if (actors.keys.count > 1)
		snprintf(whose, sizeof(whose), " of %zu processes", actors.keys.count);
	times_add_note(notes, "Heap%s: %s allocated, peak %s at %s, %s retained", whose,
		       total_size(heap, WEIGHT_ALLOCATED, figures->allocated).text,
		       total_size(heap, WEIGHT_AT_PEAK, figures->peak.bytes).text,
		       units_time(figures->peak.time).text,
		       total_size(heap, WEIGHT_RETAINED, figures->retained).text);
}

static size_t count_unfinished(const struct trace *trace)
{
	size_t count = 0;

	array_for_each(process, &trace->processes)
		count += heap_of(trace, process)->is_unfinished;
	return count;
}

/* The process whose heap was furthest above all that it had resident, if any was by much. */
static const struct process_heap *find_untouched(const struct trace *trace)
{
	const struct process_heap *found = NULL;
	uint64_t most = trace->heap->figures.peak.bytes / 5;

	array_for_each(process, &trace->processes) {
		const struct process_heap *heap = heap_of(trace, process);
		uint64_t peak = heap->figures.peak.bytes;

		if (heap->resident_peak && peak - MIN(peak, heap->resident_peak) > most) {
			most = peak - heap->resident_peak;
			found = heap;
		}
	}
	return found;
}

static bool was_paused(const struct trace *trace)
{
	array_for_each(gap, &trace->gaps)
		if (strstr(gap->reason, "recording was paused") ||
		    strstr(gap->reason, "recording stopped"))
			return true;
	return false;
}

static void add_cautions(struct times_notes *notes, const struct trace *trace, bool has_marks)
{
	const struct heap *heap = trace->heap;
	const struct process_heap *untouched = find_untouched(trace);
	size_t unfinished = count_unfinished(trace);
	size_t lacking = trace->recordings.count - heap_count_recordings(trace);

	if (heap->step > 1)
		times_add_note(notes, "Blocks under %" PRIu64 " bytes are sampled%s", heap->step,
			       has_marks ? "; " UNITS_ROUGH " marks a size that may be 10% off"
					 : ", so small sizes are estimates");
	if (heap->has_range)
		times_add_note(notes,
			       "Calls have only the blocks of the time range; the heap's peak "
			       "and retained size have the others too");
	if (untouched)
		times_add_note(notes, "Sizes include untouched pages: a heap of %s had %s resident",
			       units_bytes(untouched->figures.peak.bytes).text,
			       units_bytes(untouched->resident_peak).text);
	if (heap->lacks_frees)
		times_add_note(notes,
			       "Events are lost: blocks may be missing, and freed ones may "
			       "seem live%s",
			       has_marks ? " (" UNITS_ROUGH ")" : "");
	if (heap->whole_from)
		times_add_note(notes, "--keep-last: only blocks allocated from %s on count as live",
			       units_time(heap->whole_from).text);
	else if (trace->is_cut)
		times_add_note(notes,
			       "--keep-last: the blocks of the dropped calls are not counted");
	if (was_paused(trace))
		times_add_note(
			notes,
			"Blocks allocated while recording was paused or stopped are not counted");
	if (trace->is_in_process)
		times_add_note(notes,
			       "Blocks allocated before the recording began are not counted");
	if (unfinished)
		times_add_note(
			notes,
			"%zu process%s not seen to end, as after a kill: what was live is retained",
			unfinished, unfinished == 1 ? " was" : "es were");
	if (lacking)
		times_add_note(notes, "Sizes leave out %zu of the %zu traces, for lack of --memory",
			       lacking, trace->recordings.count);
}

void heap_add_cautions(struct times_notes *notes, const struct trace *trace)
{
	add_cautions(notes, trace, false);
}

struct times_notes heap_notes(const struct trace *trace, enum weight weight)
{
	struct times_notes notes = { 0 };

	if (weight != WEIGHT_TIME)
		times_add_note(&notes, "Sizes are of the blocks %s", weight_phrases[weight]);
	heap_add_totals(&notes, trace);
	add_cautions(&notes, trace, true);
	return notes;
}

static void write_figures(struct json *json, const struct heap_figures *figures)
{
	json_number(json, "allocated_bytes", figures->allocated);
	json_number(json, "retained_bytes", figures->retained);
	json_number(json, "peak_bytes", figures->peak.bytes);
	json_number(json, "peak_ns", figures->peak.time);
}

void heap_json(struct json *json, const struct trace *trace)
{
	struct times_notes cautions = { 0 };

	heap_add_cautions(&cautions, trace);
	json_open(json, JSON_LINE "memory", '{');
	write_figures(json, &trace->heap->figures);
	json_number(json, "step_bytes", trace->heap->step);
	json_bool(json, "sampled", trace->heap->step > 1);
	json_bool(json, "lacks_frees", trace->heap->lacks_frees);
	json_open(json, "notes", '[');
	for (size_t i = 0; i < cautions.count; i++)
		json_string(json, "", cautions.items[i]);
	json_close(json);
	json_open(json, "processes", '[');
	array_for_each(process, &trace->processes) {
		const struct process_heap *heap = heap_of(trace, process);

		if (!heap->is_chosen)
			continue;
		json_open(json, JSON_ROW, '{');
		json_format(json, "pid", "%d", process->pid);
		json_number(json, "process", process->actor.number);
		json_string(json, "command", process->command);
		write_figures(json, &heap->figures);
		json_number_if(json, "peak_resident_bytes", heap->resident_peak,
			       heap->resident_peak);
		json_bool(json, "finished", !heap->is_unfinished);
		json_close(json);
	}
	json_close(json);
	json_close(json);
}
