#include "utils/summary/paths.h"

#include <fnmatch.h>

#include "utils/format/name.h"
#include "utils/summary/summary.h"
#include "utils/trace/logical.h"
#include "utils/trace/parts.h"

struct frame {
	uint32_t node;
	uint32_t body; /* the node of the library's module body that it is or is in, or TREE_ROOT */
	bool has_awaited;
	bool is_watched; /* it is a coroutine of the project */

	/* If so: when it last went on, and the tracer's cost in its calls since then. */
	uint64_t running_since;
	uint64_t tracer;

	const struct thread *runner;
};

/* The waits of a shorter frame count as its caller's. */
#define SHORTEST_WAIT 10000

/* What a frame must lack to be one whole call. */
#define PARTIAL (WALK_NOT_A_CALL | WALK_SUSPEND | WALK_UNFINISHED | WALK_CUT_END)

/* The main module of an installed program, or the script that pip makes for it. */
static bool is_launcher(const struct function *function)
{
	return strcmp(function->qualname, NAME_BODY) == 0 &&
	       (strstr(function->file, "/lib/python") ||
		fnmatch("*/bin/*[!.]??", function->file, 0) == 0);
}

/* A region with a module is a framework's operator. */
bool summary_counts_as_own(const struct function *function)
{
	return function->is_own ? !is_launcher(function)
				: function->kind == FUNCTION_KIND_REGION && !*function->module;
}

static bool is_comprehension(const char *qualname)
{
	const char *last = strrchr(qualname, '<');

	return last && (fnmatch("<*comp>", last, 0) == 0 || strcmp(last, "<genexpr>") == 0);
}

static bool loads_r_package(const struct function *function)
{
	return function->kind == FUNCTION_KIND_R &&
	       (strcmp(function->name, "base::library") == 0 ||
		strcmp(function->name, "base::loadNamespace") == 0);
}

static uint8_t traits_of(const struct trace *trace, size_t index)
{
	const struct function *function = &trace->functions.items[index];

	return (summary_counts_as_own(function) ? TRAIT_OWN : 0) |
	       (is_comprehension(function->qualname) ? TRAIT_INLINE : 0) |
	       (strcmp(function->qualname, NAME_BODY) == 0 ? TRAIT_BODY : 0) |
	       (function->is_import || index == FUNCTION_IMPORT || loads_r_package(function)
			? TRAIT_IMPORT
			: 0) |
	       (function->kind == FUNCTION_KIND_GC ? TRAIT_GC : 0) |
	       (function->stand_in || function->stands_for ? TRAIT_SIFTED : 0) |
	       (function->awaits ? TRAIT_COROUTINE : 0) |
	       (function->kind == FUNCTION_KIND_AWAIT ? TRAIT_AWAIT : 0);
}

static void start_sum(struct paths *paths, const struct paths *like)
{
	*paths = (struct paths){ like->trace, like->traits, like->waits, like->is_net,
				 .first = UINT64_MAX };
	tree_init(&paths->tree);
	array_add(&paths->of_node);
}

static void *new_part(const void *whole)
{
	struct paths *part = memory_resize(NULL, 1, sizeof(*part));

	start_sum(part, whole);
	return part;
}

static void end_sum(struct paths *paths)
{
	array_for_each(spread, &paths->spreads)
		histogram_free(&spread->durations);
	tree_free(&paths->tree);
	map_free(&paths->spreads);
	map_free(&paths->stalls);
	free(paths->of_node.items);
	free(paths->pauses.items);
	free(paths->threads.items);
	free(paths->cuts.items);
}

static void free_part(void *part)
{
	end_sum(part);
	free(part);
}

static size_t count_nodes(const void *part)
{
	return ((const struct paths *)part)->tree.nodes.count;
}

static struct spread *spread_of(struct paths *paths, uint32_t function)
{
	struct spread *spread = map_at(&paths->spreads, &function, sizeof(function));

	spread->function = function;
	return spread;
}

static void keep_if_slow(struct spread *spread, struct span call)
{
	for (struct span *kept = spread->slowest; kept < spread->slowest + PATHS_SLOWEST; kept++) {
		struct span next = *kept;

		if (call.duration > next.duration ||
		    (call.duration == next.duration && call.end < next.end)) {
			*kept = call;
			call = next;
		}
	}
}

static void add_stall(struct paths *paths, struct stall added)
{
	struct stall *stall = map_at(&paths->stalls, &added.longest.node, sizeof(uint32_t));

	stall->count += added.count;
	stall->total += added.total;
	if (added.longest.duration > stall->longest.duration)
		stall->longest = added.longest;
}

static inline void add_repeats(struct path *path, uint64_t parent_exits, uint64_t count)
{
	path->repeats = count + (path->repeats_in == parent_exits ? path->repeats : 0);
	path->repeats_in = parent_exits;
	path->most_repeats = MAX(path->most_repeats, path->repeats);
}

static inline void enter(struct paths *paths, struct frame *frame, const struct walk_event *entry,
			 const struct thread *runner)
{
	unsigned traits = paths->traits[entry->function];
	uint32_t body = frame[-1].body, parent = body ? body : frame[-1].node;
	uint32_t node = tree_child(&paths->tree, parent, entry->function);

	if (node >= paths->of_node.count)
		array_add(&paths->of_node);
	if (traits & TRAIT_OWN)
		body = TREE_ROOT;
	else if ((traits & TRAIT_BODY) && !body &&
		 (paths_is(paths, parent, TRAIT_IMPORT) ||
		  paths_is(paths, paths_node(paths, parent)->parent, TRAIT_IMPORT)))
		body = node;
	*frame = (struct frame){ node,
				 body,
				 traits & TRAIT_AWAIT,
				 (traits & TRAIT_OWN) && (traits & TRAIT_COROUTINE),
				 entry->time,
				 0,
				 runner };
}

static struct span span_of(const struct paths *paths, const struct walk_batch *batch,
			   const struct walk_event *exit)
{
	return (struct span){ exit->duration,
			      exit->time - exit->duration - (paths->is_net ? exit->tracer : 0),
			      exit->time, batch->thread->of_process.number,
			      walk_frame(struct frame, batch, exit)->node };
}

/* The coroutine has run until `end` without awaiting. */
static void end_run(struct paths *paths, const struct walk_batch *batch, const struct frame *frame,
		    uint64_t end)
{
	uint64_t from = frame->running_since + (paths->is_net ? frame->tracer : 0);
	struct span run = { end - from, frame->running_since, end, batch->thread->of_process.number,
			    frame->node };

	if (end > from && run.duration >= PATHS_SHORTEST_STALL)
		add_stall(paths, (struct stall){ run, 1, run.duration });
}

static void leave_in_coroutine(struct paths *paths, const struct walk_batch *batch,
			       const struct walk_event *exit)
{
	struct frame *frame = walk_frame(struct frame, batch, exit), *caller = frame - 1;
	uint64_t start = span_of(paths, batch, exit).start;

	/* Work that was handed on comes last in its host, though it ran earlier. */
	if (start < caller->running_since || frame->runner != caller->runner)
		return;
	if (!frame->has_awaited) {
		caller->tracer += exit->tracer;
		return;
	}
	end_run(paths, batch, caller, start);
	caller->running_since = exit->time;
	caller->tracer = 0;
}

static void leave_at_cut(struct paths *paths, uint32_t node, bool has_ended)
{
	struct path *of_node = paths->of_node.items;

	paths_for_each_child(child, paths, node)
		if (of_node[child].repeats_in == of_node[node].exits)
			*array_add(&paths->cuts) =
				(struct cut_repeats){ child, of_node[child].repeats, has_ended };
	of_node[node].exits++;
}

static void time_call(struct paths *paths, struct path *path, const struct walk_batch *batch,
		      const struct walk_event *exit)
{
	if (!path->spread)
		path->spread =
			(uint32_t)(spread_of(paths, exit->function) - paths->spreads.items) + 1;

	struct spread *spread = &paths->spreads.items[path->spread - 1];

	histogram_add(&spread->durations, exit->duration);
	if (exit->duration >=
	    MAX(spread->slowest[PATHS_SLOWEST - 1].duration, PATHS_SHORTEST_PAUSE))
		keep_if_slow(spread, span_of(paths, batch, exit));
}

static void count_waits(struct paths *paths, const struct walk_batch *batch,
			const struct walk_event *exit)
{
	const struct thread_waits *thread = waits_of(paths->waits, batch->runner);
	struct span span = span_of(paths, batch, exit);

	if (!thread->list.count)
		return;

	uint64_t waited = span.end - span.start -
			  (waits_cpu_at(thread, span.end) - waits_cpu_at(thread, span.start));

	paths->of_node.items[span.node].waited += waited;
	if (walk_frame(struct frame, batch, exit)[-1].runner == batch->runner)
		paths->of_node.items[paths_node(paths, span.node)->parent].waited -= waited;
}

static inline void leave(struct paths *paths, const struct walk_batch *batch,
			 const struct walk_event *exit)
{
	struct frame *frame = walk_frame(struct frame, batch, exit);
	struct tree_node *node = &paths->tree.nodes.items[frame->node];
	struct path *path = &paths->of_node.items[frame->node];
	unsigned traits = paths->traits[exit->function];
	bool is_flat = frame->body && frame->body != frame->node;

	counts_add_exit(&node->counts, exit, !is_flat);
	if (is_flat) {
		node->total += exit->self;
		node->tracer += exit->self_tracer;
		return;
	}
	if (exit->flags & WALK_ELSEWHERE) {
		leave_at_cut(paths, frame->node, !(exit->flags & WALK_CUT_END));
		return;
	}
	path->exits++;
	if (traits & TRAIT_AWAIT) {
		paths->has_links = true;
		paths->has_open_await |= exit->flags & (WALK_UNFINISHED | WALK_CUT_END);
	} else if (exit->flags & WALK_HAS_AWAIT) {
		path->hides_await = frame->has_awaited = true;
	}

	path->has_awaited |= frame->has_awaited;
	path->is_handed_on |= frame->runner != frame[-1].runner;
	path->raised += !!(exit->flags & WALK_RAISED);
	if (!(exit->flags & WALK_NOT_A_CALL) && node->parent != TREE_ROOT)
		add_repeats(path, paths->of_node.items[node->parent].exits, 1);
	if (exit->site) {
		path->has_other_sites |= path->site && path->site != exit->site;
		path->site = !path->site || exit->site == path->last_site ? exit->site : path->site;
		path->last_site = exit->site;
	}
	if (exit->duration > path->longest) {
		path->longest = exit->duration;
		path->longest_end = exit->time;
	}
	if ((traits & (TRAIT_OWN | TRAIT_SIFTED)) && !(exit->flags & PARTIAL))
		time_call(paths, path, batch, exit);
	if ((traits & (TRAIT_IMPORT | TRAIT_GC)) && exit->duration >= PATHS_SHORTEST_PAUSE)
		*array_add(&paths->pauses) = span_of(paths, batch, exit);
	if (paths->waits && exit->duration >= SHORTEST_WAIT)
		count_waits(paths, batch, exit);
	if (frame->is_watched)
		end_run(paths, batch, frame, exit->time);
	if (frame[-1].is_watched)
		leave_in_coroutine(paths, batch, exit);
	frame[-1].has_awaited |= frame->has_awaited;
}

static void add_batch(void *sum, const struct walk_batch *batch)
{
	struct paths *paths = sum;
	uint32_t thread = (uint32_t)(batch->runner - paths->trace->threads.items);

	if (!paths->threads.count || *array_last(&paths->threads) != thread)
		*array_add(&paths->threads) = thread;
	paths->has_links |= batch->runner != batch->thread;
	paths->first = MIN(paths->first, batch->events[0].time);
	paths->last = MAX(paths->last, batch->events[batch->count - 1].time);
	walk_for_each(event, batch) {
		if (event->flags & WALK_EXIT)
			leave(paths, batch, event);
		else
			enter(paths, walk_frame(struct frame, batch, event), event, batch->runner);
	}
}

static void merge_paths(struct paths *whole, const struct paths *part, const uint32_t *places)
{
	for (size_t i = 1; i < part->of_node.count; i++) {
		const struct path *added = &part->of_node.items[i];
		struct path *path = array_at(&whole->of_node, places[i]);

		path->raised += added->raised;
		path->waited += added->waited;
		path->has_awaited |= added->has_awaited;
		path->hides_await |= added->hides_await;
		path->is_handed_on |= added->is_handed_on;
		path->has_other_sites |= added->has_other_sites ||
					 (path->site && added->site && path->site != added->site);
		path->site = added->site && (!path->site || added->most_repeats > 1) ? added->site
										     : path->site;
		path->most_repeats = MAX(path->most_repeats, added->most_repeats);
		if (added->longest > path->longest) {
			path->longest = added->longest;
			path->longest_end = added->longest_end;
		}
	}

	/* The whole has already closed the frames that began before the part and ended in it. */
	array_for_each(cut, &part->cuts) {
		uint32_t node = places[cut->node];
		const struct path *parent = &whole->of_node.items[paths_node(whole, node)->parent];

		add_repeats(&whole->of_node.items[node], parent->exits - cut->has_ended,
			    cut->count);
	}
}

static struct span moved(struct span span, const uint32_t *places)
{
	span.node = places[span.node];
	return span;
}

static void merge_part(void *into, const void *from)
{
	struct paths *whole = into;
	const struct paths *part = from;
	AUTO_FREE uint32_t *places = tree_merge(&whole->tree, &part->tree, NULL);

	merge_paths(whole, part, places);
	array_for_each(added, &part->spreads) {
		struct spread *spread = spread_of(whole, added->function);

		histogram_merge(&spread->durations, &added->durations);
		for (size_t i = 0; i < PATHS_SLOWEST && added->slowest[i].duration; i++)
			keep_if_slow(spread, moved(added->slowest[i], places));
	}
	array_for_each(stall, &part->stalls)
		add_stall(whole, (struct stall){ moved(stall->longest, places), stall->count,
						 stall->total });
	array_for_each(pause, &part->pauses)
		*array_add(&whole->pauses) = moved(*pause, places);
	array_append(&whole->threads, part->threads.items, part->threads.count);
	whole->first = MIN(whole->first, part->first);
	whole->last = MAX(whole->last, part->last);
	whole->has_links |= part->has_links;
	whole->has_open_await |= part->has_open_await;
}

/* Only the waits for other threads, and those in a poll. NULL without --waits. */
static struct waits *load_waits(struct trace *trace)
{
	struct waits *waits = waits_load(trace);

	for (size_t i = 0; waits && i < trace->threads.count; i++) {
		struct thread_waits *thread = &waits->threads[i];
		uint64_t off = 0;
		size_t kept = 0;

		array_for_each(wait, &thread->list) {
			bool is_meeting = wait_reasons[wait->reason].state == STATE_LOCK &&
					  wait->reason != REASON_LOCK;

			if (!is_meeting && wait->reason != REASON_THREAD &&
			    wait->reason != REASON_POLL)
				continue;
			wait->off_before = off;
			off += wait->off;
			thread->list.items[kept++] = *wait;
		}
		thread->list.count = kept;
	}
	return waits;
}

static void find_idle(struct paths *paths)
{
	AUTO_FREE uint64_t *waited =
		paths->waits ? memory_zeroed(paths->of_node.count, sizeof(*waited)) : NULL;

	for (size_t i = 0; waited && i < paths->of_node.count; i++)
		waited[i] = paths->of_node.items[i].waited;
	idle_find_with(&paths->idle, &paths->tree, paths->trace, waited);
}

void paths_collect(struct paths *paths, struct trace *trace, const struct filter *filter)
{
	struct waits *waits =
		filter->awaits && logical_has_suspensions(trace) ? NULL : load_waits(trace);
	const struct paths blank = { trace, memory_zeroed(trace->functions.count, 1), waits,
				     .is_net = filter->is_net };
	const struct parts_consumer consumer = {
		.new_sum = new_part,
		.add = add_batch,
		.merge = merge_part,
		.count_items = count_nodes,
		.free_sum = free_part,
		.context = &blank,
		.frame_size = sizeof(struct frame),
	};

	for (size_t i = 0; i < trace->functions.count; i++)
		blank.traits[i] = traits_of(trace, i);
	start_sum(paths, &blank);
	parts_add_up(trace, filter, &consumer, paths);
	find_idle(paths);
	waits_free(waits);
	paths->waits = NULL;
}

void paths_free(struct paths *paths)
{
	end_sum(paths);
	idle_free(&paths->idle);
	free(paths->traits);
}
