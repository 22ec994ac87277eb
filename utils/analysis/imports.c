#include "utils/analysis/imports.h"

#include <sys/param.h>

#include "utils/analysis/cpu_clock.h"
#include "utils/format/name.h"
#include "utils/format/prefix.h"

/* NAME_IMPORTER calls this, unless the module is there already. */
#define LOADER "_find_and_load_unlocked"

#define NO_ROW UINT32_MAX

enum role {
	ROLE_LIBRARY,
	ROLE_OWN,
	ROLE_MEANS, /* it imports on its caller's behalf */
	ROLE_IMPORTER,
	ROLE_LOADER,
};

struct amounts {
	uint64_t time;
	uint64_t tracer;
	uint64_t cpu;
	struct heap_sums bytes;
};

/* A frame that may turn out to be an import. */
struct import {
	uint32_t depth;
	uint32_t row;	/* NO_ROW until the module is known */
	uint32_t level; /* how many wanted ones are open, with this */
	bool is_wanted; /* by the filter */
	bool is_real;	/* the module was not there already */
	uint64_t start;
	uint64_t cpu_start;
	struct amounts inner;
	number_array firsts; /* the rows that have this for their importer */
};

struct collector {
	struct stats *stats;
	struct import_findings *findings;
	const struct trace *trace;
	const struct filter *filter;
	const struct waits *waits;
	uint8_t *roles; /* by function */
	ARRAY(struct import) open;
	struct value_reader reader;
	struct cpu_clock clock;
};

static enum role role_of(const struct function *function)
{
	bool is_bootstrap = strcmp(function->module, NAME_IMPORTER_MODULE) == 0;

	if (is_bootstrap && strcmp(function->qualname, NAME_IMPORTER) == 0)
		return ROLE_IMPORTER;
	if (is_bootstrap && strcmp(function->qualname, LOADER) == 0)
		return ROLE_LOADER;
	if (function->is_own)
		return ROLE_OWN;
	return function->is_import || function->kind != FUNCTION_KIND_PYTHON ||
			       strcmp(function->name, "importlib.import_module") == 0
		       ? ROLE_MEANS
		       : ROLE_LIBRARY;
}

/* The first release also called code from a string a body. */
static bool is_body(const struct function *function)
{
	return function->qualname[0] == '<' && strcmp(function->qualname, NAME_BODY) == 0 &&
	       *function->module && strcmp(function->module, NAME_MAIN_MODULE) != 0 &&
	       (function->file[0] != '<' || text_starts_with(function->file, "<frozen "));
}

static bool runs_python_2(const struct thread *thread)
{
	return thread->process && thread->process->python && thread->process->python[0] == '2';
}

static uint64_t read_cpu(struct collector *collector, const struct walk_event *event)
{
	return collector->waits
		       ? cpu_clock_read(&collector->clock, event->time, collector->filter->is_net)
		       : 0;
}

static void name(struct collector *collector, struct import *import, const char *module,
		 size_t size)
{
	import->row = stats_row_named(collector->stats, module, size);
	collector->stats->rows.items[import->row].open += import->is_wanted;
}

static void begin(struct collector *collector, const struct walk_batch *batch,
		  const struct walk_event *event, bool is_by_own)
{
	const struct filter *filter = collector->filter;
	const struct values *values = walk_values(batch, event);
	uint32_t level = collector->open.count ? array_last(&collector->open)->level : 0;
	bool is_wanted = !(event->flags & (WALK_INHERITED | WALK_RESUME)) &&
			 (is_by_own || !filter->own_code) &&
			 (!filter->depth || level < filter->depth);
	struct import *import = array_add(&collector->open);

	*import = (struct import){ .depth = event->depth,
				   .row = NO_ROW,
				   .level = level + is_wanted,
				   .is_wanted = is_wanted,
				   .start = event->time,
				   .cpu_start = read_cpu(collector, event) };
	if (!values)
		return;
	values_read(&collector->reader, &values->arguments, "");

	const struct value *first = collector->reader.values.items;

	if (collector->reader.values.count && first->tag == VALUE_STR)
		name(collector, import, first->raw, first->raw_size);
}

/* A frame's item in the walk says whether an import that it makes is the project's. */
static void enter(struct collector *collector, const struct walk_batch *batch,
		  const struct walk_event *event)
{
	const struct function *function = &collector->trace->functions.items[event->function];
	enum role role = collector->roles[event->function];
	bool *is_own = walk_frame(bool, batch, event), has_body = is_body(function);

	*is_own = role == ROLE_MEANS ? is_own[-1] : role == ROLE_OWN;
	if (role == ROLE_IMPORTER || (has_body && runs_python_2(batch->thread)))
		begin(collector, batch, event, is_own[-1]);
	if ((role != ROLE_LOADER && !has_body) || !collector->open.count)
		return;

	struct import *import = array_last(&collector->open);

	import->is_real = true;
	if (has_body && import->row == NO_ROW)
		name(collector, import, function->module, strlen(function->module));
}

/* `import a.b` imports a.b again if a does so. That counts as one import, by the outer importer. */
static void count(struct collector *collector, const struct import *import,
		  const struct walk_event *event, struct amounts whole, bool is_unnamed)
{
	struct stats_row *row = &collector->stats->rows.items[import->row];
	struct walk_event exit = *event;
	uint64_t self_cpu = whole.cpu - MIN(whole.cpu, import->inner.cpu);
	struct heap_sums self_bytes = heap_sums_without(&whole.bytes, &import->inner.bytes);
	bool is_outermost = row->open == 1;

	exit.self = event->duration - MIN(event->duration, import->inner.time);
	exit.self_tracer = event->tracer - MIN(event->tracer, import->inner.tracer);
	exit.flags |= is_outermost ? 0 : WALK_CUT_START;
	if (is_unnamed) {
		exit.duration = exit.self;
		exit.tracer = exit.self_tracer;
		whole.cpu = self_cpu;
		whole.bytes = self_bytes;
		collector->findings->unnamed++;
	}
	counts_add_exit(&row->counts, &exit, is_outermost);
	row->self_cpu += self_cpu;
	heap_sums_add(&row->bytes.self, &self_bytes);
	if (!is_outermost)
		return;
	row->cpu += whole.cpu;
	heap_sums_add(&row->bytes.total, &whole.bytes);
	row->failures += (event->flags & WALK_RAISED) != 0;
	if (!(event->flags & WALK_NOT_A_CALL))
		histogram_add(&row->durations, exit.duration);
	if (!row->is_seen && !is_unnamed && collector->open.count)
		*array_add(&array_last(&collector->open)->firsts) = import->row;
	row->is_seen = true;
	collector->stats->first = MIN(collector->stats->first, import->start);
	collector->stats->last = MAX(collector->stats->last, event->time);
}

static void leave(struct collector *collector, const struct walk_batch *batch,
		  const struct walk_event *event)
{
	struct import import = collector->open.items[--collector->open.count];
	struct amounts whole = { event->duration, event->tracer,
				 read_cpu(collector, event) - import.cpu_start,
				 walk_heap(batch, event).total };
	bool is_unnamed = import.row == NO_ROW, counts = import.is_real && import.is_wanted;

	if (is_unnamed)
		name(collector, &import, IMPORTS_UNNAMED, strlen(IMPORTS_UNNAMED));
	if (counts)
		count(collector, &import, event, whole, is_unnamed);

	struct stats_row *rows = collector->stats->rows.items;

	rows[import.row].open -= import.is_wanted;
	array_for_each(first, &import.firsts)
		rows[*first].importer = rows[import.row].name;
	free(import.firsts.items);
	if (!collector->open.count)
		return;

	struct amounts *outer = &array_last(&collector->open)->inner;

	outer->time += counts ? whole.time : import.inner.time;
	outer->tracer += counts ? whole.tracer : import.inner.tracer;
	outer->cpu += counts ? whole.cpu : import.inner.cpu;
	heap_sums_add(&outer->bytes, counts ? &whole.bytes : &import.inner.bytes);
}

static void add_batch(struct collector *collector, const struct walk_batch *batch)
{
	collector->findings->has_python_2 |= runs_python_2(batch->thread);
	if (collector->waits)
		cpu_clock_follow(&collector->clock, collector->waits, batch->thread);
	walk_for_each(event, batch) {
		if (!(event->flags & WALK_EXIT))
			enter(collector, batch, event);
		else if (collector->open.count &&
			 array_last(&collector->open)->depth == event->depth)
			leave(collector, batch, event);
	}
}

void imports_collect(struct stats *stats, struct import_findings *findings, struct trace *trace,
		     const struct filter *filter, const struct waits *waits)
{
	struct collector collector = { stats, findings,
				       trace, filter,
				       waits, .roles = memory_zeroed(trace->functions.count, 1) };
	struct filter of_frames = *filter;

	*findings = (struct import_findings){ 0 };
	*stats = (struct stats){ .group = STATS_BY_IMPORT,
				 .first = UINT64_MAX,
				 .has_cpu = waits != NULL,
				 .has_bytes = trace->heap != NULL,
				 .is_net = filter->is_net };
	for (size_t i = 0; i < trace->functions.count; i++)
		collector.roles[i] = (uint8_t)role_of(&trace->functions.items[i]);
	of_frames.all_frames = true;
	of_frames.own_code = false;
	of_frames.depth = 0;

	struct walk *walk = walk_new(trace, &of_frames, WALK_BY_THREAD);

	walk_keep_imports(walk);
	walk_keep_heap(walk);
	walk_keep_frames(walk, sizeof(bool));
	for (struct walk_batch batch; walk_next(walk, &batch);)
		add_batch(&collector, &batch);
	walk_end(walk, &trace->gaps);
	stats_finish(stats);
	value_reader_free(&collector.reader);
	free(collector.open.items);
	free(collector.roles);
}
