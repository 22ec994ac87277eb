/*
 * Which of the project's functions hold the memory, and the search for leaks among them.
 *
 * A leak is memory that many calls, or turns of a loop, leave behind at a steady rate, until the
 * program is nearly done. A cache that fills up stops growing too early for that. One that evicts
 * has kept nothing from its first calls. Imports are left out, and a table that is loaded at once
 * has too few calls.
 */
#include <inttypes.h>

#include "utils/analysis/heap_notes.h"
#include "utils/base/radix.h"
#include "utils/format/search.h"
#include "utils/summary/findings.h"
#include "utils/trace/heap.h"

#define LEAST_LEAK 250000u
#define LEAST_AT_SITE 32000u
#define LEAST_VISITS 8u

/* A loop keeps half of its bytes in turns that each have at most one part in so many. */
#define LEAST_TURNS 50u

/* The shares of its bytes that the quarters of a site's growth need. A leak may gather speed. */
static const double least_in_quarters[4] = { 0.05, 0.14, 0.14, 0.14 };

/* The oldest of those bytes is from this first part of the growth. */
#define OLDEST_WITHIN 0.1

/* The growth lasts this share of all the work, and that share of the work from its start on. */
#define LEAST_OF_WORK 0.1
#define LEAST_OF_REST 0.75

#define MAX_MOMENTS 4096u
#define MAX_HOLDERS 4

/* Where a frame's bytes go. A visit is one frame of the callee, or else of the holder. */
struct frame {
	uint32_t holder; /* the innermost function of the project, or FUNCTION_UNKNOWN */
	uint32_t callee; /* what that has called on the way; without one, the function itself */
	uint64_t visit;
	uint64_t start;
	bool is_in_import;
};

struct site {
	uint32_t process; /* an index in trace->processes */
	uint32_t holder;
	uint32_t callee;
	uint64_t first;	  /* by when it had allocated something, retained or not */
	uint64_t entered; /* when the first frame that did so began */
	struct heap_sums sums;
	uint64_t visits; /* that have retained something */
	uint64_t last_visit;
	heap_point_array retained;

	/* For one block that is enlarged: the most that a frame has allocated, and its rises. */
	uint64_t largest;
	heap_point_array rises;
};

/* A process's progress, as the times of every `stride`th call outside imports. */
struct work {
	ARRAY(uint64_t) moments;
	uint64_t stride;
	uint64_t calls;
};

/* By function. */
struct tally {
	uint64_t calls;
	struct heap_sums held;
	struct heap_sums leaked;
	const struct site *worst; /* of those that leak */
};

struct survey {
	struct search *search;
	const struct trace *trace;
	MAP(struct site) sites;
	struct work *works; /* by process */
	struct tally *tallies;
	uint64_t visits;
	heap_kept_array kept;
};

static void add_work(struct work *work, uint64_t time)
{
	work->stride = MAX(work->stride, 1);
	if (work->calls++ & (work->stride - 1))
		return;
	*array_add(&work->moments) = time;
	if (work->moments.count < MAX_MOMENTS)
		return;
	work->moments.count /= 2;
	work->stride *= 2;
	for (size_t i = 0; i < work->moments.count; i++)
		work->moments.items[i] = work->moments.items[2 * i];
}

static void enter(struct survey *survey, struct frame *frame, uint32_t function)
{
	unsigned traits = survey->search->paths->traits[function];

	*frame = frame[-1];
	if (frame->is_in_import || (traits & TRAIT_IMPORT))
		*frame = (struct frame){ .callee = FUNCTION_IMPORT, .is_in_import = true };
	else if ((traits & (TRAIT_OWN | TRAIT_INLINE)) == TRAIT_OWN)
		*frame = (struct frame){ function, .visit = ++survey->visits };
	else if (!frame->holder || !(frame->callee || (traits & TRAIT_INLINE)))
		*frame = (struct frame){ frame->holder, function, .visit = ++survey->visits };
}

static uint32_t blamed_by(uint32_t holder, uint32_t callee)
{
	return holder ? holder : callee;
}

/* Blocks that are not in the frame's list count from its end, at `time`. */
static void add_retained(const struct survey *survey, struct site *site, uint64_t time,
			 const struct heap_counts *counts)
{
	uint64_t rest = counts->self.retained;

	for (size_t at = counts->last_kept; at; at = survey->kept.items[at - 1].previous) {
		const struct heap_kept *block = &survey->kept.items[at - 1];

		*array_add(&site->retained) = (struct heap_point){ block->time, block->bytes };
		site->first = MIN(site->first, block->time);
		rest -= block->bytes;
	}
	if (rest)
		*array_add(&site->retained) = (struct heap_point){ time, rest };
}

static void leave(struct survey *survey, uint32_t process, const struct frame *frame, uint64_t time,
		  const struct heap_counts *counts)
{
	const struct heap_sums *bytes = &counts->self;
	const uint32_t key[] = { process, frame->holder, frame->callee };

	heap_sums_add(&survey->tallies[blamed_by(frame->holder, frame->callee)].held, bytes);
	if (frame->is_in_import || frame->callee == survey->trace->heap->outside)
		return;

	struct site *site = map_at(&survey->sites, key, sizeof(key));

	if (!site->sums.allocated)
		*site = (struct site){ process, frame->holder, frame->callee, .first = time,
				       .entered = time };
	site->entered = MIN(site->entered, frame->start);
	site->first = MIN(site->first, time);
	heap_sums_add(&site->sums, bytes);
	if (bytes->allocated > site->largest) {
		*array_add(&site->rises) =
			(struct heap_point){ time, bytes->allocated - site->largest };
		site->largest = bytes->allocated;
	}
	if (!bytes->retained)
		return;
	site->visits += site->last_visit != frame->visit;
	site->last_visit = frame->visit;
	add_retained(survey, site, time, counts);
}

static void add_batch(struct survey *survey, const struct walk_batch *batch)
{
	if (!batch->thread->process)
		return;

	uint32_t process = (uint32_t)(batch->thread->process - survey->trace->processes.items);
	uint64_t end = survey->trace->heap->processes[process].end;

	walk_for_each(event, batch) {
		struct frame *frame = walk_frame(struct frame, batch, event);

		if (event->flags & WALK_EXIT) {
			struct heap_counts counts = walk_heap(batch, event);

			if (counts.self.allocated)
				leave(survey, process, frame, event->time, &counts);
			continue;
		}
		enter(survey, frame, event->function);
		frame->start = event->time;
		survey->tallies[event->function].calls += !(event->flags & WALK_NOT_A_CALL);
		if (!frame->is_in_import && !(event->flags & WALK_INHERITED) && event->time <= end)
			add_work(&survey->works[process], event->time);
	}
}

/* From 0 to 1: how much of the process's work is done by then, by the clock or by its calls. */
static double progress_at(const struct work *work, uint64_t time, bool is_by_calls)
{
	const uint64_t *moments = work->moments.items;
	size_t count = work->moments.count;

	if (is_by_calls) {
		size_t done = search_first(i, 0, count, moments[i] > time);

		return (double)done / (double)count;
	}
	return (double)(MIN(MAX(time, *moments), moments[count - 1]) - *moments) /
	       (double)MAX(moments[count - 1] - *moments, 1);
}

/* `growth` is in time order, and may have begun at `first`. */
static bool grows_steadily(const struct survey *survey, const struct site *site, uint64_t first,
			   const heap_point_array *growth, bool is_by_calls)
{
	const struct work *work = &survey->works[site->process];
	double start = progress_at(work, MAX(first, survey->trace->heap->whole_from), is_by_calls);
	double span = progress_at(work, array_last(growth)->time, is_by_calls) - start;
	double quarters[4] = { 0 }, whole = 0;

	if (span < LEAST_OF_WORK || span < LEAST_OF_REST * (1 - start) ||
	    progress_at(work, growth->items->time, is_by_calls) - start > OLDEST_WITHIN * span)
		return false;
	array_for_each(point, growth) {
		double place = 4 * (progress_at(work, point->time, is_by_calls) - start) / span;

		quarters[(size_t)MIN(MAX(place, 0), 3)] += (double)point->bytes;
		whole += (double)point->bytes;
	}
	for (size_t i = 0; i < COUNT_OF(quarters); i++)
		if (quarters[i] < least_in_quarters[i] * whole)
			return false;
	return true;
}

/* Whether the site keeps its bytes little by little, with calls in between. */
static bool has_many_turns(const struct survey *survey, const struct site *site)
{
	const struct work *work = &survey->works[site->process];
	const heap_point_array *points = &site->retained;
	uint64_t turn = 0, small = 0;

	array_for_each(point, points) {
		turn += point->bytes;
		if (point != array_last(points) &&
		    progress_at(work, point[1].time, true) <= progress_at(work, point->time, true))
			continue;
		small += turn <= site->sums.retained / LEAST_TURNS ? turn : 0;
		turn = 0;
	}
	return small >= site->sums.retained / 2;
}

static bool leaks(const struct survey *survey, struct site *site)
{
	bool is_enlarged = site->visits < LEAST_VISITS && site->rises.count >= LEAST_VISITS &&
			   site->sums.retained >= site->largest / 2;
	bool is_loop = site->visits < LEAST_VISITS && !is_enlarged;
	heap_point_array *growth = is_enlarged ? &site->rises : &site->retained;
	uint64_t first = is_loop ? site->entered : site->first;

	radix_sort(growth);
	return (!is_loop || has_many_turns(survey, site)) &&
	       (grows_steadily(survey, site, first, growth, true) ||
		grows_steadily(survey, site, first, growth, false));
}

/*
 * After attaching, the frees of older blocks are not seen, so a full cache that slowly replaces its
 * items seems to grow. The process then has to grow too.
 */
static bool may_have_grown(const struct survey *survey, const struct site *site)
{
	const heap_point_array *resident = &survey->trace->heap->processes[site->process].resident;
	uint64_t most = 0;

	array_for_each(point, resident)
		most = MAX(most, point->bytes);
	return !survey->trace->is_attached || !resident->count ||
	       most - resident->items->bytes >= site->sums.retained / 2;
}

static void judge(struct survey *survey, struct site *site)
{
	struct tally *tally = &survey->tallies[blamed_by(site->holder, site->callee)];

	if (site->sums.retained < LEAST_AT_SITE || !survey->works[site->process].moments.count ||
	    !may_have_grown(survey, site) || !leaks(survey, site))
		return;
	heap_sums_add(&tally->leaked, &site->sums);
	if (!tally->worst || site->sums.retained > tally->worst->sums.retained)
		tally->worst = site;
}

/* Any node of the function's, or TREE_ROOT. */
static uint32_t find_node(const struct paths *paths, uint32_t function)
{
	for (uint32_t at = 1; function && at < paths->tree.nodes.count; at++)
		if (paths_node(paths, at)->function == function)
			return at;
	return TREE_ROOT;
}

static void tell(struct survey *survey, uint32_t function)
{
	struct search *search = survey->search;
	const struct tally *tally = &survey->tallies[function];
	const struct site *worst = tally->worst;
	uint64_t bytes = tally->leaked.retained;
	bool has_cause = worst->holder && worst->sums.retained > bytes / 2;
	uint32_t node = find_node(search->paths, function);
	uint32_t cause = has_cause ? find_node(search->paths, worst->callee) : TREE_ROOT;

	if (!node)
		return;

	struct finding *finding = findings_add(search, FINDING_LEAK, node, cause, 0, tally->calls);

	finding->bytes = bytes;
	findings_say(
		finding, "%s leaves %s behind", findings_name(search, node),
		heap_size(survey->trace->heap, WEIGHT_RETAINED, bytes, tally->leaked.sampled).text);
	if (tally->calls >= LEAST_VISITS)
		findings_say(finding, " in %" PRIu64 " calls (%s each)", tally->calls,
			     units_bytes(bytes / tally->calls).text);
	if (cause)
		findings_say(finding, ", mostly from %s", findings_name(search, cause));
	findings_say(finding, ", and that grows steadily");

	/* What a collector has yet to free is live too. */
	enum function_kind kind = survey->trace->functions.items[function].kind;

	if (kind != FUNCTION_KIND_NATIVE)
		findings_say(finding, "; it may be garbage, unless the program ends with %s",
			     kind == FUNCTION_KIND_R ? "gc()" : "gc.collect()");
	findings_suggest(search, finding, "graph", "--weight=retained",
			 findings_pattern(search, node), NULL);
}

static uint64_t most_held(const struct heap_sums *held)
{
	return MAX(held->at_peak, held->retained);
}

static int compare_holders(const void *left, const void *right)
{
	const struct summary_holder *a = left, *b = right;
	int order = ORDER(most_held(&b->bytes), most_held(&a->bytes));

	return order ? order : ORDER(a->function, b->function);
}

static void list_holders(const struct survey *survey)
{
	struct summary *summary = survey->search->summary;

	for (uint32_t i = 0; i < survey->trace->functions.count; i++) {
		const struct heap_sums *held = &survey->tallies[i].held;

		if (most_held(held) > survey->trace->heap->figures.peak.bytes / 100)
			*array_add(&summary->holders) = (struct summary_holder){ i, *held };
	}
	array_sort(&summary->holders, compare_holders);
	summary->holders.count = MIN(summary->holders.count, MAX_HOLDERS);
}

void leaks_search(struct search *search)
{
	struct trace *trace = search->trace;

	if (!trace->heap)
		return;

	AUTO_FREE struct work *works = memory_zeroed(trace->processes.count, sizeof(*works));
	AUTO_FREE struct tally *tallies = memory_zeroed(trace->functions.count, sizeof(*tallies));
	struct survey survey = { search, trace, .works = works, .tallies = tallies };
	struct walk *walk = walk_new(trace, search->filter, WALK_BY_THREAD);

	walk_keep_heap(walk);
	walk_keep_retained(walk, &survey.kept);
	walk_keep_frames(walk, sizeof(struct frame));
	for (struct walk_batch batch; walk_next(walk, &batch);)
		add_batch(&survey, &batch);
	walk_end(walk, &trace->gaps);
	free(survey.kept.items);
	list_holders(&survey);
	for (size_t i = 0; i < trace->processes.count; i++)
		array_sort(&works[i].moments, compare_numbers);
	array_for_each(site, &survey.sites) {
		if (!trace->heap->lacks_frees)
			judge(&survey, site);
		free(site->retained.items);
		free(site->rises.items);
	}
	for (uint32_t i = 0; i < trace->functions.count; i++)
		if (tallies[i].leaked.retained >= LEAST_LEAK)
			tell(&survey, i);
	for (size_t i = 0; i < trace->processes.count; i++)
		free(works[i].moments.items);
	map_free(&survey.sites);
}
