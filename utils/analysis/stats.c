#include "utils/analysis/stats.h"

#include <sys/param.h>

#include "utils/analysis/heap_rows.h"
#include "utils/analysis/row_sums.h"
#include "utils/analysis/sampled.h"
#include "utils/analysis/sampled_rows.h"
#include "utils/format/name.h"
#include "utils/trace/lanes.h"
#include "utils/trace/places.h"
#include "utils/trace/thread_names.h"

const char *const stats_group_names[] = {
	"function", "module", "package", "kind",   "thread",	    "process", "rank",
	"host",	    "task",   "line",	 "import", "argument:NAME", NULL,
};

const char *const stats_key_names[] = {
	"total",    "self",	 "calls",	   "avg",      "max",  "name", "elapsed", "cpu",
	"self-cpu", "allocated", "self-allocated", "retained", "peak", NULL,
};

uint32_t stats_row_named(struct stats *stats, const char *name, size_t length)
{
	uint32_t index = intern_add(&stats->names, name, length);

	array_at(&stats->rows, index)->name = stats->names.keys.items[index].bytes;
	return index;
}

static uint32_t row_of_function(struct stats *stats, const struct function *function)
{
	/* An extension's class that names no module claims to be in builtins. */
	bool by_package = stats->group == STATS_BY_PACKAGE ||
			  strcmp(function->module, NAME_BUILTINS_MODULE) == 0;
	const char *name = by_package ? function->package : function->module;

	if (stats->group == STATS_BY_FUNCTION) {
		*array_add(&stats->rows) = (struct stats_row){ .name = function_shown(function),
							       .function = function };
		return (uint32_t)stats->rows.count - 1;
	}
	if (stats->group == STATS_BY_KIND)
		name = function_kind_name(function->kind);
	name = *name ? name : "<no module>";
	return stats_row_named(stats, name, strlen(name));
}

static char *name_of_thread(enum stats_group group, const struct thread *thread)
{
	if (group == STATS_BY_HOST)
		return memory_string(*thread_host(thread) ? thread_host(thread) : "<no host>");
	if (group == STATS_BY_RANK)
		return thread_has_rank(thread) ? memory_format("%u", thread->process->rank)
					       : memory_string("<no rank>");
	return memory_string(
		actor_label(group == STATS_BY_PROCESS ? &thread->of_process : &thread->of_thread)
			.text);
}

static uint32_t row_of_thread(struct stats *stats, const struct thread *thread)
{
	AUTO_FREE char *name = name_of_thread(stats->group, thread);

	return stats_row_named(stats, name, strlen(name));
}

/* A line may be in several functions, as a lambda's is. Two files may have one short name. */
static uint32_t row_of_site(struct stats *stats, const struct call_site *site, bool own_code)
{
	if (!site->line || (own_code && !site->is_own)) {
		const char *rest = site->line ? "<outside the project>" : "<no line>";

		return stats_row_named(stats, rest, strlen(rest));
	}

	AUTO_FREE char *name = memory_format("%s:%u", site->file, site->line);
	uint32_t index = stats_row_named(stats, name, strlen(name));
	struct stats_row *row = &stats->rows.items[index];

	row->name += site->short_file - site->file;
	row->site = row->site ? row->site : site;
	return index;
}

/* Returns the row of each site, malloc'd. */
static uint32_t *add_line_rows(struct stats *stats, const struct trace *trace, bool own_code)
{
	uint32_t *places = memory_zeroed(trace->sites.count, sizeof(*places));

	for (size_t i = 0; i < trace->sites.count; i++)
		places[i] = row_of_site(stats, &trace->sites.items[i], own_code);
	return places;
}

/*
 * Returns the row of each function, or of each thread and then of each sampled one, malloc'd. Lanes
 * follow the named rows.
 */
static uint32_t *add_rows(struct stats *stats, const struct trace *trace)
{
	bool by_thread = stats_are_by_thread(stats->group);
	size_t count = by_thread ? trace->threads.count : trace->functions.count;
	size_t sampled = by_thread && trace->sampled ? trace->sampled->threads.count : 0;
	uint32_t *places = memory_zeroed(count + sampled, sizeof(*places));

	for (size_t i = 0; i < count; i++)
		places[i] = by_thread ? row_of_thread(stats, &trace->threads.items[i])
				      : row_of_function(stats, &trace->functions.items[i]);
	for (size_t i = 0; i < sampled; i++)
		places[count + i] = row_of_thread(stats, &trace->sampled->threads.items[i].thread);
	if (stats->group == STATS_BY_LANE)
		array_for_each(lane, &trace->lanes)
			*array_add(&stats->rows) =
				(struct stats_row){ .name = lane->name, .lane = lane };
	return places;
}

static uint64_t less(uint64_t time, uint64_t part)
{
	return time > part ? time - part : 0;
}

/* Drops the rows that were not seen, and works out the rest. */
void stats_finish(struct stats *stats)
{
	size_t kept = 0;

	array_for_each(row, &stats->rows) {
		struct histogram *durations = &row->durations;

		if (!row->is_seen)
			continue;
		row->suspended = less(less(row->last, row->first), row->total);
		if (stats->is_net) {
			row->suspended = less(row->suspended, row->tracer);
			row->self_cpu = MIN(less(row->self_cpu, row->self_tracer), row->self);
			row->cpu = MAX(MIN(less(row->cpu, row->tracer), row->total), row->self_cpu);
		}
		row->cpu += row->sampled_cpu;
		row->self_cpu += row->sampled_self_cpu;
		row->min = durations->min;
		row->median = histogram_percentile(durations, 50);
		row->p99 = histogram_percentile(durations, 99);
		row->max = durations->max;
		row->average = durations->count ? durations->sum / durations->count : 0;
		row->elapsed = row->total;
		row->max_elapsed = row->max;
		row->place = (uint32_t)(row - stats->rows.items);
		histogram_free(durations);
		stats->total += row->self;
		stats->tracer += row->self_tracer;
		stats->rows.items[kept++] = *row;
	}
	stats->rows.count = kept;
	stats->wall = stats->last > stats->first ? stats->last - stats->first : 0;
}

static void collect(struct stats *stats, struct trace *trace, const struct filter *filter,
		    enum stats_group group, const struct waits *waits, bool with_bytes)
{
	if (group == STATS_BY_LANE)
		lanes_load(trace);
	if (stats_are_by_thread(group))
		thread_names_load(trace);
	*stats = (struct stats){ .group = group,
				 .has_cpu = waits != NULL,
				 .is_net = filter->is_net };

	uint32_t *places = group == STATS_BY_LINE ? add_line_rows(stats, trace, filter->own_code)
						  : add_rows(stats, trace);

	row_sums_collect(stats, trace, filter, places, waits);
	if (trace->sampled && stats_take_samples(group))
		sampled_rows_add(stats, trace, filter, places, waits != NULL);
	if (with_bytes)
		heap_rows_add(stats, trace, filter, places);
	stats_finish(stats);
	if (stats_are_by_thread(group) || group == STATS_BY_LINE)
		free(places);
	else
		stats->places = places;
}

void stats_collect(struct stats *stats, struct trace *trace, const struct filter *filter,
		   enum stats_group group, const struct waits *waits)
{
	collect(stats, trace, filter, group, waits, false);
}

void stats_collect_with_bytes(struct stats *stats, struct trace *trace, const struct filter *filter,
			      enum stats_group group, const struct waits *waits)
{
	collect(stats, trace, filter, group, waits, trace->heap != NULL);
}

static uint64_t value_of(const struct stats_row *row, enum stats_key key)
{
	const uint64_t values[] = {
		[STATS_TOTAL] = row->total,
		[STATS_SELF] = row->self,
		[STATS_CALLS] = row->calls,
		[STATS_AVERAGE] = row->average,
		[STATS_MAX] = row->max,
		[STATS_NAME] = 0,
		[STATS_CPU] = row->cpu,
		[STATS_SELF_CPU] = row->self_cpu,
		[STATS_ELAPSED] = row->elapsed,
		[STATS_ALLOCATED] = row->bytes.total.allocated,
		[STATS_SELF_ALLOCATED] = row->bytes.self.allocated,
		[STATS_RETAINED] = row->bytes.self.retained,
		[STATS_AT_PEAK] = row->bytes.self.at_peak,
	};

	return values[key];
}

static int compare_rows(const void *left, const void *right, void *key)
{
	const struct stats_row *a = left, *b = right;
	int order = ORDER(value_of(b, *(enum stats_key *)key), value_of(a, *(enum stats_key *)key));

	if (!order)
		order = a->thread || a->site || b->site ? strverscmp(a->name, b->name)
							: strcmp(a->name, b->name);
	return order ? order : ORDER((uintptr_t)a->function, (uintptr_t)b->function);
}

void stats_sort(struct stats *stats, enum stats_key key)
{
	stats->key = key;
	array_sort_with(&stats->rows, compare_rows, &key);
}

void stats_keep_at_peak(struct stats *stats)
{
	size_t kept = 0;

	array_for_each(row, &stats->rows)
		if (row->bytes.self.at_peak)
			stats->rows.items[kept++] = *row;
	stats->rows.count = kept;
}

void stats_free(struct stats *stats)
{
	array_for_each(row, &stats->rows)
		histogram_free(&row->durations);
	free(stats->rows.items);
	intern_free(&stats->names);
	free(stats->places);
	suspensions_free(&stats->suspensions);
}
