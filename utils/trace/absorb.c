#include "utils/trace/absorb.h"

#include <sys/param.h>
#include <unistd.h>

#include "utils/base/map.h"
#include "utils/format/name.h"
#include "utils/trace/functions.h"
#include "utils/trace/limits.h"
#include "utils/trace/logical.h"
#include "utils/trace/processes.h"

/* What the first says of the run stands for all. Each flag then says what holds for any or all. */
static void take_description(struct trace *whole, const struct trace *part)
{
	if (!whole->recordings.count) {
		whole->format = part->format;
		whole->version = part->version;
		whole->command = part->command;
		whole->options = part->options;
		whole->cwd = part->cwd;
		whole->project = part->project;
		whole->host = part->host;
		whole->system = part->system;
		whole->cores = part->cores;
		whole->pid = part->pid;
		whole->additions = part->additions;
		whole->has_weights = whole->weights_are_timed = true;
		whole->corrects_names = whole->has_end = whole->stack_sampling.has_kernel = true;
	}
	whole->has_weights &= part->has_weights;
	whole->weights_are_timed &= part->weights_are_timed;
	whole->corrects_names &= part->corrects_names;
	whole->additions &= part->additions;
	whole->has_end &= part->has_end;
	whole->stack_sampling.has_kernel &=
		part->stack_sampling.has_kernel || !part->stack_sampling.period;
	whole->cores = MIN(whole->cores, part->cores);

	whole->is_cut |= part->is_cut;
	whole->is_snapshot |= part->is_snapshot;
	whole->has_stand_ins |= part->has_stand_ins;
	whole->has_values |= part->has_values;
	whole->is_in_process |= part->is_in_process;
	whole->is_attached |= part->is_attached;
	whole->is_live |= part->is_live;
	whole->status = whole->status ? whole->status : part->status;
	whole->runs_dropped_by =
		whole->runs_dropped_by ? whole->runs_dropped_by : part->runs_dropped_by;
	whole->threshold = MAX(whole->threshold, part->threshold);
	whole->stack_sampling.period =
		MAX(whole->stack_sampling.period, part->stack_sampling.period);
	whole->sampling.period = MAX(whole->sampling.period, part->sampling.period);
	whole->sampling.longest_miss =
		MAX(whole->sampling.longest_miss, part->sampling.longest_miss);
	whole->sampling.time += part->sampling.time;
	whole->sampling.misses += part->sampling.misses;
	whole->unchecked_events += part->unchecked_events;
}

static void take_lists(struct absorber *absorber, struct trace *part)
{
	struct trace *whole = absorber->whole;

	array_for_each(glob, &part->harness) {
		bool is_known = whole->harness.count == LIMIT_HARNESS_PATTERNS;

		array_for_each(known, &whole->harness)
			is_known |= *known == *glob;
		if (!is_known)
			*array_add(&whole->harness) = *glob;
	}
	array_for_each(patching, &part->patchings) {
		if (intern_add_new(&absorber->patched_paths, &patching->path, sizeof(char *))) {
			*array_add(&whole->patchings) = *patching;
			patching->refusals.items = NULL;
		}
	}
	array_append(&whole->snapshots, part->snapshots.items, part->snapshots.count);
}

/* The project and the packages may be in other folders on another host. */
static const char *short_file(struct trace *whole, const struct trace *part, const char *file)
{
	return intern_string(&whole->strings, functions_shorten_path(file, part->project));
}

/* As within one trace, the best of the public names counts. The package follows from that. */
static void take_public_name(struct function *merged, const struct function *function)
{
	if (!function->public_name ||
	    (merged->public_name &&
	     name_compare_aliases(function->public_name, merged->public_name) >= 0))
		return;
	merged->public_name = function->public_name;
	merged->shows_public_name = function->shows_public_name;
	merged->package = function->package;
}

/* Returns the whole's index for each of the part's functions. Malloc'd. */
static uint32_t *take_functions(struct absorber *absorber, const struct trace *part)
{
	struct trace *whole = absorber->whole;
	uint32_t *indexes = memory_zeroed(part->functions.count, sizeof(*indexes));
	size_t count = part->await_function ? part->await_function : part->functions.count;
	const char *file = NULL, *shortened = NULL;

	for (size_t i = 0; i < count && whole->functions.count < LIMIT_FUNCTIONS; i++) {
		const struct function *function = &part->functions.items[i];

		if (function->file != file)
			shortened = short_file(whole, part, file = function->file);

		const uint64_t key[] = { (uintptr_t)function->module,
					 (uintptr_t)function->qualname,
					 (uintptr_t)shortened,
					 function->line,
					 function->kind,
					 function->variant };

		/* The first two are the same in every trace, but their strings are not its own. */
		indexes[i] = i <= FUNCTION_IMPORT && i < whole->functions.count
				     ? (uint32_t)i
				     : intern_add(&absorber->function_keys, key, sizeof(key));
		if (indexes[i] == whole->functions.count) {
			*array_add(&whole->functions) = *function;
			array_last(&whole->functions)->stand_in = FUNCTION_UNKNOWN;
			array_last(&whole->functions)->named = 0;
		}

		struct function *merged = &whole->functions.items[indexes[i]];

		take_public_name(merged, function);
		merged->is_own |= function->is_own;
		merged->shares_former |= function->shares_former;
		merged->parameters = merged->parameters ? merged->parameters : function->parameters;
	}
	for (size_t i = 0; i < count; i++)
		if (part->functions.items[i].stand_in)
			whole->functions.items[indexes[i]].stand_in =
				indexes[part->functions.items[i].stand_in];
	return indexes;
}

/* Likewise, for its sites. */
static uint32_t *take_sites(struct absorber *absorber, const struct trace *part,
			    const uint32_t *functions)
{
	struct trace *whole = absorber->whole;
	uint32_t *indexes = memory_zeroed(part->sites.count + 1, sizeof(*indexes));

	if (part->sites.count && !whole->sites.count)
		*array_add(&whole->sites) = part->sites.items[0];
	for (size_t i = 1; i < part->sites.count; i++) {
		struct call_site site = part->sites.items[i];

		site.caller = functions[site.caller];

		const uintptr_t key[] = { (uintptr_t)short_file(whole, part, site.file), site.line,
					  site.caller };

		indexes[i] = 1 + intern_add(&absorber->site_keys, key, sizeof(key));
		if (indexes[i] == whole->sites.count)
			*array_add(&whole->sites) = site;
	}
	return indexes;
}

static void take_recording(struct absorber *absorber, struct trace *part)
{
	struct trace *whole = absorber->whole;
	struct recording *recording = part->recording;
	AUTO_FREE uint32_t *functions = take_functions(absorber, part);
	AUTO_FREE uint32_t *sites = take_sites(absorber, part, functions);

	for (size_t id = 0; id < recording->id_count; id++) {
		recording->function_of_id[id] = functions[recording->function_of_id[id]];
		if (recording->site_of_id)
			recording->site_of_id[id] = sites[recording->site_of_id[id]];
	}
	if (whole->recordings.count) {
		const struct recording *last = *array_last(&whole->recordings);

		recording->ids_before = last->ids_before + last->id_count;
	}

	/* --keep-last replaces the file of a live trace, so that one has to stay open. */
	if (recording->events_fd >= 0 && !part->is_live) {
		close(recording->events_fd);
		recording->events_fd = -1;
		recording->is_shelved = true;
	}
	recording->index = (uint32_t)whole->recordings.count;
	recording->process_base = absorber->process_base;
	recording->thread_base = absorber->thread_base;
	*array_add(&whole->recordings) = recording;
	whole->recording = whole->recordings.items[0];
	part->recordings.count = 0;
}

/* 0 stands for none. `next_base` is kept past all the numbers, and past a sleeper's spare one. */
static void renumber(uint32_t *number, uint32_t base, uint32_t *next_base)
{
	if (!*number)
		return;
	*next_base = MAX(*next_base, base + *number % ACTOR_FIRST_SPARE_ID + 1);
	*number += base;
}

static void take_processes(struct absorber *absorber, struct trace *part)
{
	uint32_t base = part->recording->process_base, *next = &absorber->process_base;

	array_for_each(process, &part->processes) {
		const uint64_t key[] = { part->recording->index, process->namespace };

		renumber(&process->number, base, next);
		renumber(&process->actor.number, base, next);
		renumber(&process->forked_from, base, next);
		process->namespace = intern_add(&absorber->namespaces, key, sizeof(key));
	}
	array_for_each(process, &part->processes) {
		*array_add(&absorber->relatives) = process->first->number;
		*array_add(&absorber->relatives) = process->parent ? process->parent->number : 0;
		*array_add(&absorber->whole->processes) = *process;
	}
}

static void take_threads(struct absorber *absorber, struct trace *part)
{
	const struct recording *recording = part->recording;

	array_for_each(thread, &part->threads) {
		renumber(&thread->identity.number, recording->thread_base, &absorber->thread_base);
		renumber(&thread->of_thread.number, recording->thread_base, &absorber->thread_base);
		renumber(&thread->identity.process, recording->process_base,
			 &absorber->process_base);
		renumber(&thread->of_process.number, recording->process_base,
			 &absorber->process_base);
		*array_add(&absorber->whole->threads) = *thread;
	}
	part->threads.count = 0;
}

static void take_gaps(struct absorber *absorber, struct trace *part)
{
	array_for_each(gap, &part->gaps) {
		AUTO_FREE char *reason = memory_format("%s: %s", part->directory, gap->reason);

		renumber(&gap->process.number, part->recording->process_base,
			 &absorber->process_base);
		gaps_put(&absorber->whole->gaps,
			 (struct gap){ reason, gap->process, gap->requested, gap->is_of_samples });
	}
}

static bool has_room(const struct absorber *absorber, const struct trace *part)
{
	uint32_t highest = part->processes.count ? array_last(&part->processes)->number : 0;

	return absorber->whole->threads.count + part->threads.count <= LIMIT_THREADS &&
	       MAX(absorber->process_base, absorber->thread_base) < ACTOR_FIRST_SPARE_ID &&
	       highest < ACTOR_FIRST_SPARE_ID;
}

void absorber_add(struct absorber *absorber, struct trace *part)
{
	if (!has_room(absorber, part)) {
		gaps_add(&absorber->whole->gaps, NULL,
			 "%s is not read, as there would be too many threads or processes",
			 part->directory);
		return;
	}
	take_description(absorber->whole, part);
	take_lists(absorber, part);
	take_recording(absorber, part);
	take_processes(absorber, part);
	take_threads(absorber, part);
	take_gaps(absorber, part);
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread *a = left, *b = right;
	int order = ORDER(recording_time(a->recording, a->first),
			  recording_time(b->recording, b->first));

	order = order ? order : ORDER(a->recording->index, b->recording->index);
	order = order ? order : ORDER(a->first, b->first);
	return order ? order : ORDER(a->identity.number, b->identity.number);
}

/* The processes have stopped moving. */
static void link_processes(const struct absorber *absorber)
{
	struct trace *whole = absorber->whole;
	const uint32_t *relatives = absorber->relatives.items;

	array_for_each(process, &whole->processes) {
		process->first = processes_find(whole, *relatives++);
		process->parent = process->parent ? processes_find(whole, *relatives) : NULL;
		relatives++;
	}
	array_for_each(thread, &whole->threads)
		if (thread->process)
			thread->process = processes_find(whole, thread->identity.process);
}

void absorber_finish(struct absorber *absorber)
{
	struct trace *whole = absorber->whole;

	link_processes(absorber);
	array_sort(&whole->threads, compare_threads);
	actors_share_out_ids(whole);
	trace_give_gaps_their_actors(whole);
	logical_add_function(whole);
	whole->cores *= whole->alignment.hosts;
	intern_free(&absorber->function_keys);
	intern_free(&absorber->site_keys);
	intern_free(&absorber->namespaces);
	intern_free(&absorber->patched_paths);
	free(absorber->relatives.items);
}
